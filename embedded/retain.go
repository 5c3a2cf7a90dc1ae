package embedded

import (
	"context"
	"encoding/binary"
	"errors"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/views"
)

// Retain implements [views.Store]. Once an hour it also deletes the keys and viewers that have expired.
func (s *Store) Retain(ctx context.Context, first views.Day) (views.Day, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	value, err := s.get([]byte(limitKey))
	if err != nil {
		return 0, err
	}
	stored, hour := views.Day(number(value)), views.SlotOf(time.Now()).Hour()
	// On a full disk the deletions wait, so that the server can still start and serve reads.
	if first <= stored && hour == s.swept || s.Ping(ctx) != nil {
		return max(first, stored), nil
	}
	first = max(first, stored)
	b := s.db.NewBatch()
	err = errors.Join(
		b.Set([]byte(limitKey), binary.AppendVarint(nil, int64(first)), nil),
		b.DeleteRange(in(historyTable), in(historyTable).hour(first.Hour()), nil),
		b.DeleteRange(in(seriesTable), in(seriesTable).day(first), nil),
		b.DeleteRange(in(viewerTable), in(viewerTable).hour(hour), nil),
		b.DeleteRange(in(onceTable), in(onceTable).day(hour.Day()), nil),
		b.Commit(pebble.Sync),
		b.Close(),
	)
	if err == nil {
		s.swept = hour
	}
	return first, err
}
