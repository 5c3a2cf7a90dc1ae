package reader

import (
	"context"

	"viewcount/internal/ground/batch"
	"viewcount/internal/ground/telemetry"
	"viewcount/views"
)

// sharedReads answers concurrent lookups of one service from one read, which no single caller can cancel.
type sharedReads[K comparable] struct {
	batches *batch.Merger[string, *lookup[K]]
	size    func() int // of a read, in keys
	share   bool       // without it, every lookup is made alone and at once

	// A lookup that would fill a read gains nothing by sharing, and a few would fill everyone's queue.
	// It is made alone, within its client's share.
	alone func(context.Context, string, []K) ([]int64, error)
	large batch.Limiter
}

// A lookup is one request's keys, and then their values.
type lookup[K comparable] struct {
	keys   []K
	values []int64
	err    error
	origin telemetry.Origin
}

func newSharedReads[K comparable](ctx context.Context, share bool, size func() int, read func(context.Context, string, []K) ([]int64, error)) *sharedReads[K] {
	return &sharedReads[K]{size: size, share: share, alone: read, large: batch.NewLimiter(8, 1024), batches: batch.NewMerger(func(service string, lookups []*lookup[K]) {
		ctx, end := telemetry.Batch(ctx, "read batch", lookups, func(l *lookup[K]) telemetry.Origin { return l.origin })
		defer end()
		var keys []K
		for _, l := range lookups {
			keys = append(keys, l.keys...)
		}
		values, err := read(ctx, service, keys)
		for _, l := range lookups {
			if l.err = err; err == nil {
				n := len(l.keys)
				l.values, values = values[:n:n], values[n:]
			}
		}
	})}
}

func (s *sharedReads[K]) read(ctx context.Context, service string, keys []K) ([]int64, error) {
	if !s.share {
		return s.alone(ctx, service, keys)
	}
	l := &lookup[K]{keys: keys, origin: telemetry.OriginOf(ctx)}
	size := s.size()
	if len(keys) > size {
		err := s.large.Do(ctx, func() (err error) {
			l.values, err = s.alone(ctx, service, keys)
			return err
		})
		return l.values, err
	}
	done, err := s.batches.Join(service, l, len(keys), size)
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
