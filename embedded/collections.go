package embedded

import (
	"bytes"
	"cmp"
	"context"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/views"
)

func entryKey(c views.Collection, k string) key {
	return append(in(entryTable).day(c.Day).id(c.Service).id(c.Name), k...)
}

// ListEntries implements [views.Store].
func (s *Store) ListEntries(_ context.Context, c views.Collection, from, to string, limit int) (entries []views.Entry, err error) {
	prefix := entryKey(c, "")
	high := prefix.end()
	if to != "" {
		high = entryKey(c, max(from, to))
	}
	err = s.scan(entryKey(c, from), high, func(k, value []byte) bool {
		if len(entries) == limit {
			return false
		}
		entries = append(entries, views.Entry{Key: string(k[len(prefix):]), Value: bytes.Clone(value)})
		return true
	})
	return entries, err
}

// GetEntries implements [views.Store].
func (s *Store) GetEntries(_ context.Context, c views.Collection, keys []string) (values [][]byte, err error) {
	values = make([][]byte, len(keys))
	for i, k := range keys {
		if values[i], err = s.get(entryKey(c, k)); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// PutEntries implements [views.Store].
func (s *Store) PutEntries(ctx context.Context, c views.Collection, entries []views.Entry) error {
	if err := s.Ping(ctx); views.CodeOf(err) != "" {
		return err
	}
	b := s.db.NewBatch()
	defer func() { _ = b.Close() }()
	if err := setEntries(b, c, entries); err != nil {
		return err
	}
	return b.Commit(pebble.Sync)
}

func setEntries(b *pebble.Batch, c views.Collection, entries []views.Entry) (err error) {
	for _, e := range entries {
		if e.Value == nil {
			err = cmp.Or(err, b.Delete(entryKey(c, e.Key), nil))
		} else {
			err = cmp.Or(err, b.Set(entryKey(c, e.Key), e.Value, nil))
		}
	}
	return err
}

// SwapEntry implements [views.Store].
func (s *Store) SwapEntry(ctx context.Context, c views.Collection, k string, old, value []byte) (bool, error) {
	s.swapping.Lock()
	defer s.swapping.Unlock()
	if current, err := s.get(entryKey(c, k)); err != nil || !bytes.Equal(current, old) {
		return false, err
	}
	err := s.PutEntries(ctx, c, []views.Entry{{Key: k, Value: value}})
	return err == nil, err
}
