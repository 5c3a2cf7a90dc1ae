package reader

import (
	"context"

	"viewcount/internal/ground/batch"
	"viewcount/internal/ground/telemetry"
	"viewcount/views"
)

// Shared reads are sized in keys. Fewer go together where each total is a sum of its episodes.
const (
	countsPerRead = 400
	sumsPerRead   = 40
)

// sharedReads answers concurrent lookups of one service from one read, which no single caller can cancel.
type sharedReads struct {
	store   Store
	batches *batch.Merger[queueName, *lookup]
	share   bool // without it, every lookup is made alone and at once
	// A lookup that would fill a read gains nothing by sharing, and a few would fill everyone's queue.
	// It is made alone, within its client's share.
	large batch.Limiter
}

type queueName struct {
	service string
	totals  bool
}

// A lookup is one request's keys, and then their values.
type lookup struct {
	keys   []views.Key
	values []int64
	err    error
	origin telemetry.Origin
}

func newSharedReads(ctx context.Context, store Store, share bool) *sharedReads {
	s := &sharedReads{store: store, share: share, large: batch.NewLimiter(8, 1024)}
	s.batches = batch.NewMerger(func(queue queueName, lookups []*lookup) {
		ctx, end := telemetry.Batch(ctx, "read batch", lookups, func(l *lookup) telemetry.Origin { return l.origin })
		defer end()
		var keys []views.Key
		for _, l := range lookups {
			keys = append(keys, l.keys...)
		}
		values, err := s.alone(ctx, queue.service, keys)
		for _, l := range lookups {
			if l.err = err; err == nil {
				n := len(l.keys)
				l.values, values = values[:n:n], values[n:]
			}
		}
	})
	return s
}

func areContents(keys []views.Key) bool { return len(keys) > 0 && keys[0].Episode == "" }

// size returns how many such keys fill a read.
func (s *sharedReads) size(keys []views.Key) int {
	if areContents(keys) && !s.store.KeepsTotals() {
		return sumsPerRead
	}
	return countsPerRead
}

func (s *sharedReads) alone(ctx context.Context, service string, keys []views.Key) ([]int64, error) {
	if areContents(keys) {
		return s.store.Totals(ctx, service, contentsOf(keys))
	}
	return s.store.Counts(ctx, service, keys)
}

func (s *sharedReads) read(ctx context.Context, service string, keys []views.Key) ([]int64, error) {
	if !s.share {
		return s.alone(ctx, service, keys)
	}
	size := s.size(keys)
	if len(keys) > size {
		return limited(ctx, s.large, func() ([]int64, error) { return s.alone(ctx, service, keys) })
	}
	l := &lookup{keys: keys, origin: telemetry.OriginOf(ctx)}
	done, err := s.batches.Join(queueName{service, areContents(keys)}, l, len(keys), size)
	if err != nil {
		return nil, err
	}
	select {
	case <-done:
		return l.values, l.err
	case <-ctx.Done():
		return nil, views.ErrTooSlow
	}
}
