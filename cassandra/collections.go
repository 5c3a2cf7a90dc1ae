package cassandra

import (
	"context"
	"sync"

	"github.com/gocql/gocql"

	"viewcount/cassandra/layout"
	"viewcount/views"
)

// bytesPerBatch keeps a batch of entries well under the largest mutation that Cassandra takes.
const bytesPerBatch = 2 << 20

func eachEntry(q *gocql.Query, yield func(views.Entry)) error {
	rows := q.Iter()
	for {
		var e views.Entry
		if !rows.Scan(&e.Key, &e.Value) {
			return rows.Close()
		}
		yield(e)
	}
}

// ListEntries implements [views.Store].
func (s *Store) ListEntries(ctx context.Context, c views.Collection, from, to string, limit int) (entries []views.Entry, err error) {
	if limit == 0 {
		return nil, nil
	}
	cql, args := `SELECT key, value FROM `+s.db.Name(layout.Entries)+` WHERE collection = ?`, []any{layout.CollectionKey(c)}
	if from != "" {
		cql, args = cql+` AND key >= ?`, append(args, from)
	}
	if to != "" {
		cql, args = cql+` AND key < ?`, append(args, to)
	}
	err = eachEntry(s.db.Bookkeeping(ctx, cql+` LIMIT ?`, append(args, min(limit, 1<<31-1))...).PageSize(1000), func(e views.Entry) { entries = append(entries, e) })
	return entries, err
}

// GetEntries implements [views.Store].
func (s *Store) GetEntries(ctx context.Context, c views.Collection, keys []string) ([][]byte, error) {
	var mu sync.Mutex
	byKey := map[string][]byte{}
	err := inChunks(keys, func(chunk []string) error {
		return eachEntry(s.db.Bookkeeping(ctx, `SELECT key, value FROM `+s.db.Name(layout.Entries)+` WHERE collection = ? AND key IN ?`, layout.CollectionKey(c), chunk), func(e views.Entry) {
			mu.Lock()
			defer mu.Unlock()
			byKey[e.Key] = e.Value
		})
	})
	values := make([][]byte, len(keys))
	for i, key := range keys {
		values[i] = byKey[key]
	}
	return values, err
}

// PutEntries implements [views.Store].
func (s *Store) PutEntries(ctx context.Context, c views.Collection, entries []views.Entry) (err error) {
	table, collection := s.db.Name(layout.Entries), layout.CollectionKey(c)
	for err == nil && len(entries) > 0 {
		b := s.db.RepeatableBatch(ctx)
		for size := 0; size < bytesPerBatch && len(entries) > 0; entries = entries[1:] {
			e := entries[0]
			if size += 100 + len(e.Key) + len(e.Value); e.Value == nil {
				b.Query(`DELETE FROM `+table+` WHERE collection = ? AND key = ?`, collection, e.Key)
			} else {
				b.Query(`UPDATE `+table+` SET value = ? WHERE collection = ? AND key = ?`, e.Value, collection, e.Key)
			}
		}
		err = s.db.ExecuteBatch(b)
	}
	return err
}

// SwapEntry implements [views.Store].
func (s *Store) SwapEntry(ctx context.Context, c views.Collection, key string, old, value []byte) (bool, error) {
	// A row that only UPDATE has written goes with its last value.
	return s.db.Transact(ctx, `UPDATE `+s.db.Name(layout.Entries)+` SET value = ? WHERE collection = ? AND key = ? IF value = ?`, value, layout.CollectionKey(c), key, old)
}
