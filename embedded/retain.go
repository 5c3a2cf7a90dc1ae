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
	clock, clockErr := s.get([]byte(clockKey))
	if err = errors.Join(err, clockErr); err != nil {
		return 0, err
	}
	believed := s.believedTime(clock)
	stored, hour := views.Day(number(value)), views.SlotOf(believed).Hour()
	first = max(stored, first-views.Day(s.now().Sub(believed).Round(24*time.Hour)/(24*time.Hour)))
	// On a full disk the deletions wait, so that the server can still start and serve reads.
	if first == stored && hour == s.swept || s.Ping(ctx) != nil {
		return first, nil
	}
	b := s.db.NewBatch()
	err = errors.Join(
		b.Set([]byte(limitKey), binary.AppendVarint(nil, int64(first)), nil),
		b.Set([]byte(clockKey), binary.AppendVarint(nil, max(number(clock), believed.Unix())), nil),
		b.DeleteRange(in(episodeDayTable), in(episodeDayTable).day(first), nil),
		b.DeleteRange(in(contentDayTable), in(contentDayTable).day(first), nil),
		b.DeleteRange(in(episodeTagTable), in(episodeTagTable).day(first), nil),
		b.DeleteRange(in(contentTagTable), in(contentTagTable).day(first), nil),
		b.DeleteRange(in(removalTable).day(1), in(removalTable).day(max(first, 1)), nil),
		b.DeleteRange(in(entryTable).day(1), in(entryTable).day(max(first, 1)), nil),
		b.DeleteRange(in(datedViewerTable), in(datedViewerTable).day(hour.Day()), nil),
		b.DeleteRange(in(viewerTable), in(viewerTable).hour(hour), nil),
		b.DeleteRange(in(idempotencyTable), in(idempotencyTable).day(hour.Day()), nil),
		b.Commit(pebble.Sync),
		b.Close(),
	)
	if err == nil {
		s.swept, s.retained = hour, time.Now()
	}
	return first, err
}

// believedTime is what deletions go by. It follows the clock at no more than twice the time that the store
// has been open, so a clock that jumps ahead destroys nothing, and deletions catch up after a long stop.
func (s *Store) believedTime(stored []byte) time.Time {
	now := s.now()
	if limit := time.Unix(number(stored), 0).Add(2*time.Since(s.retained) + time.Minute); stored != nil && limit.Before(now) {
		return limit
	}
	return now
}
