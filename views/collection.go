package views

import "context"

// Collections keep what is not a count, as entries that every server sees. After an error, a change may
// or may not have been made. A key is changed either by PutEntries or by SwapEntry, and never by both.
type Collections interface {
	// ListEntries returns up to limit entries with keys in [from, to), in ascending byte order.
	// A to of "" is no end.
	ListEntries(ctx context.Context, c Collection, from, to string, limit int) ([]Entry, error)
	// GetEntries returns the value of each key, in order: nil for one that is absent.
	GetEntries(ctx context.Context, c Collection, keys []string) ([][]byte, error)
	// PutEntries stores entries durably, though not as one. The last to write a key wins.
	PutEntries(ctx context.Context, c Collection, entries []Entry) error
	// SwapEntry sets a key's value if it is old now, as one step for all servers. Nil stands for absent.
	SwapEntry(ctx context.Context, c Collection, key string, old, value []byte) (swapped bool, err error)
}

// A Collection is a set of entries. On Cassandra it is one partition, whatever the shards.
type Collection struct {
	// Service and Name hold no NUL. Service is "" for what belongs to none.
	Service, Name string
	// Day, unless it is 0, has the collection deleted along with that day's history.
	Day Day
}

// An Entry has a key of 1 to 4,096 bytes of any kind, and a value of 1 byte to 1 MiB. Storing a nil
// value deletes it.
type Entry struct {
	Key   string
	Value []byte
}

// Trail is the collection that holds the record of a service's corrections and imports.
func Trail(service string) Collection { return Collection{Service: service, Name: "corrections"} }

// EachEntry visits the entries with keys in [from, to), page at a time, until visit fails.
func EachEntry(ctx context.Context, store Collections, c Collection, from, to string, page int, visit func(Entry) error) error {
	for {
		entries, err := store.ListEntries(ctx, c, from, to, page)
		for i := 0; err == nil && i < len(entries); i++ {
			from, err = entries[i].Key+"\x00", visit(entries[i])
		}
		if err != nil || len(entries) < page {
			return err
		}
	}
}
