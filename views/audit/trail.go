// Package audit keeps the record of admins' writes, in the store and in the log. A record is stored only
// once its write is certain to count, and before it does.
package audit

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"viewcount/internal/ground/memo"
	"viewcount/views"
)

// A service's trail is one collection, so that one call stores all of a record's entries. The prefixes of
// its keys are a stored format, in which "k" is taken.
const (
	byTime    = "t" // id: a Record
	byContent = "c" // content, NUL, id: the same
	files     = "f" // file, NUL, actor: an import's Record
	chunks    = "i" // file, NUL, index: a chunk
	reverted  = "r" // id: the id of the record that reverts it
	byName    = "s" // a statement's name: its Record
	byEnd     = "e" // a statement's end, the latest first: the same
)

// A Trail stores and lists records. It checks no access, and is safe for concurrent use.
type Trail struct {
	store   views.Collections
	log     *slog.Logger
	server  uint64
	serial  atomic.Uint32
	imports *memo.Cache[[2]string, Record] // the record at a service's key, once it is stored
}

// New returns the trail of a store.
func New(store views.Collections, log *slog.Logger) *Trail {
	return &Trail{store: store, log: log, server: rand.Uint64(), imports: memo.New(memo.Options[[2]string, Record]{MaximumSize: 1000})}
}

// NewID returns an id that no other record has. Later ids sort first.
func (t *Trail) NewID(at time.Time) string {
	return fmt.Sprintf("%016x%08x%016x", ^uint64(at.UnixNano()), ^t.serial.Add(1), t.server)
}

// IsID reports whether text has the form of a record's id.
func IsID(text string) bool {
	id, err := hex.DecodeString(text)
	return err == nil && len(id) == 20
}

// Put stores a record and logs it. It is safe to repeat.
func (t *Trail) Put(ctx context.Context, service string, r Record) error {
	err := t.store.PutEntries(ctx, views.Trail(service), Entries(r))
	if err == nil {
		t.Log(service, r)
	}
	return err
}

// Log writes a record to the log.
func (t *Trail) Log(service string, r Record) {
	t.log.LogAttrs(context.Background(), slog.LevelInfo, "correction", r.attrs(service)...)
}

// Entries returns those that list a record.
func Entries(r Record) []views.Entry {
	value := Encode(r)
	entries := []views.Entry{{Key: byTime + r.ID, Value: value}}
	if r.Key.Content != "" {
		entries = append(entries, views.Entry{Key: byContent + r.Key.Content + "\x00" + r.ID, Value: value})
	}
	if r.Target.Content != "" && r.Target.Content != r.Key.Content {
		entries = append(entries, views.Entry{Key: byContent + r.Target.Content + "\x00" + r.ID, Value: value})
	}
	if r.Reverts != "" {
		entries = append(entries, views.Entry{Key: reverted + r.Reverts, Value: []byte(r.ID)})
	}
	if r.Kind == Closing {
		entries = append(entries, views.Entry{Key: byName + r.Statement.Name, Value: value}, views.Entry{Key: fmt.Sprintf("%s%016x", byEnd, ^uint64(r.To.Unix())), Value: value})
	}
	return entries
}

// List returns up to limit records of a service, or of one content unless that is "". They are newest
// first, and start after the record whose id is after.
func (t *Trail) List(ctx context.Context, service, content, after string, limit int) ([]Record, error) {
	prefix := byTime
	if content != "" {
		prefix = byContent + content + "\x00"
	}
	records, err := t.list(ctx, service, prefix, after, limit)
	if err != nil {
		return nil, err
	}
	return records, cmp.Or(t.sizeImports(ctx, service, records), t.findReverts(ctx, service, records))
}

// Get returns the record that has an id, or nil.
func (t *Trail) Get(ctx context.Context, service, id string) (*Record, error) {
	records := make([]Record, 1)
	if err := t.get(ctx, service, byTime+id, &records[0]); err != nil || records[0].ID == "" {
		return nil, err
	}
	return &records[0], t.findReverts(ctx, service, records)
}

// Statement returns the record of the closing that has a name, or nil.
func (t *Trail) Statement(ctx context.Context, service, name string) (r *Record, err error) {
	err = t.get(ctx, service, byName+name, &r)
	return r, err
}

// Statements returns the records of up to limit closings, the latest span first.
func (t *Trail) Statements(ctx context.Context, service string, limit int) ([]Record, error) {
	return t.list(ctx, service, byEnd, "", limit)
}

func (t *Trail) findReverts(ctx context.Context, service string, records []Record) error {
	keys := make([]string, len(records))
	for i, r := range records {
		keys[i] = reverted + r.ID
	}
	ids, err := t.store.GetEntries(ctx, views.Trail(service), keys)
	for i, id := range ids {
		records[i].RevertedBy = string(id)
	}
	return err
}

func (t *Trail) list(ctx context.Context, service, prefix, after string, limit int) ([]Record, error) {
	entries, err := t.store.ListEntries(ctx, views.Trail(service), prefix+after+"\x00", prefix+"\xff", limit)
	if err != nil {
		return nil, err
	}
	records := make([]Record, len(entries))
	for i, e := range entries {
		if err := Decode(e.Value, &records[i]); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Each visits all of a service's records, newest first. It leaves out the sizes of imports.
func (t *Trail) Each(ctx context.Context, service string, visit func(Record)) error {
	return views.EachEntry(ctx, t.store, views.Trail(service), byTime, byTime+"\xff", 1000, func(e views.Entry) error {
		var r Record
		err := Decode(e.Value, &r)
		visit(r)
		return err
	})
}

// Encode returns JSON to store.
func Encode(value any) []byte {
	text, _ := json.Marshal(value) // only a time outside the years 0 to 9999 can fail, and none is admitted
	return text
}

// Decode reads stored JSON, and leaves into as it is if there is none.
func Decode(value []byte, into any) error {
	if value == nil {
		return nil
	}
	if err := json.Unmarshal(value, into); err != nil {
		return &views.Error{Code: views.Unavailable, Message: "a stored correction cannot be read: " + err.Error(), Cause: err}
	}
	return nil
}
