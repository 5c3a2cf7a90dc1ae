package embedded

import (
	"bytes"
	"encoding/binary"

	"viewcount/views"
)

// The stored layout. A key is a table's letter, then numbers as four big-endian bytes and ids each
// ended by NUL. Whatever expires has its time first, so that one range deletion removes it.
const (
	countTable       = 'c' // service, content, episode: a varint
	totalTable       = 't' // service, content: a varint
	viewerTable      = 'v' // hour of expiry, hash: the window's end in Unix milliseconds, as a varint
	datedViewerTable = 'w' // day of expiry, hash: the same
	idempotencyTable = 'k' // day of expiry or forever, hash: the payload's hash, and perhaps repeatMark
	entryTable       = 'r' // day or 0, service, collection, key: the entry's value
	serviceTable     = 'a' // service: a varint
	episodeDayTable  = 'e' // day, service, content, episode: daySlots
	contentDayTable  = 'd' // day, service, content or "" for them all: daySlots
	episodeTagTable  = 'f' // day, service, content, episode, tags: daySlots
	contentTagTable  = 'g' // day, service, content or "" for them all, tags: daySlots
	removalTable     = 'x' // day or 0, service, content or "" for them all: daySlots, whose first counts removals

	formatKey = "mformat"
	secretKey = "msecret"
	limitKey  = "mlimit" // the retention limit, a day as a varint
	clockKey  = "mclock" // the time that the store believes, in Unix seconds as a varint

	forever views.Day = 1<<31 - 1
)

type key []byte

func in(table byte) key { return append(make(key, 0, 128), table) }

func (k key) id(id string) key         { return append(append(k, id...), 0) }
func (k key) episode(e views.Key) key  { return k.id(e.Content).id(e.Episode) }
func (k key) hour(hour views.Hour) key { return binary.BigEndian.AppendUint32(k, uint32(hour)) }
func (k key) day(day views.Day) key    { return binary.BigEndian.AppendUint32(k, uint32(day)) }
func (k key) hash(hash views.Hash) key { return append(k, hash[:]...) }

// end returns the first key after all that start with k, which must end with an id.
func (k key) end() key { return append(k[:len(k)-1:len(k)-1], 1) }

// episodeOf reads the two ids that end a key.
func episodeOf(rest []byte) views.Key {
	ids, n := string(rest[:len(rest)-1]), bytes.IndexByte(rest, 0)
	return views.Key{Content: ids[:n], Episode: ids[n+1:]}
}

// number reads a varint, and nothing as 0.
func number(value []byte) int64 {
	n, _ := binary.Varint(value)
	return n
}

// idOf reads the id that starts rest, and returns what follows it.
func idOf(rest []byte) (string, []byte) {
	id, rest, _ := bytes.Cut(rest, []byte{0})
	return string(id), rest
}
