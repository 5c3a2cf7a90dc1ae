package cassandra

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// Write implements [views.Store].
func (s *Store) Write(ctx context.Context, service string, writes []views.Write) []views.Result {
	if err := s.raiseFormat(ctx, writes); err != nil {
		return slices.Repeat([]views.Result{{Err: views.NotWritten(err)}}, len(writes))
	}
	claiming := tables{s}.Claiming()
	results := s.settler.Write(ctx, service, writes)
	if claiming {
		s.leaveOldMarks(ctx, service, writes, results)
	}
	return results
}

// Recall implements [views.Store].
func (s *Store) Recall(ctx context.Context, service string, w views.Write) (views.Outcome, error) {
	return s.settler.Recall(ctx, service, w)
}

// Follow implements [views.Store].
func (s *Store) Follow(service string, of views.Selection) views.Look {
	return s.settler.Follow(service, of)
}

// Hold implements [views.Store]. It also compares the contents' tallies, which show a write from a server that
// does not obey: one of format 2, or one that was frozen and taken for gone.
func (s *Store) Hold(ctx context.Context, service string, contents []string, d time.Duration, read func(context.Context) error) (bool, error) {
	var before, after map[string]tally
	held, err := s.settler.Hold(ctx, service, contents, d, func(ctx context.Context) (err error) {
		if before, err = s.tallies(ctx, service, contents); err == nil {
			err = read(ctx)
		}
		if err == nil {
			after, err = s.tallies(ctx, service, contents)
		}
		return err
	})
	return held && maps.Equal(before, after), err
}

func (s *Store) tallies(ctx context.Context, service string, contents []string) (map[string]tally, error) {
	var mu sync.Mutex
	found, chunks := map[string]tally{}, byShard(s.layout, service, contents, itself)
	return found, batch.UntilFailure(ctx, len(chunks), statementsAtOnce, func(ctx context.Context, i int) error {
		q := s.db.Read(ctx, `SELECT content_id, views, removals FROM `+s.db.Name(layout.Totals)+` WHERE service_id = ? AND content_id IN ?`, chunks[i].key, chunks[i].items)
		return readTallies(q, func(content string, t tally) {
			mu.Lock()
			defer mu.Unlock()
			found[content] = t
		})
	})
}
