package views

import (
	"context"
	"time"
)

// Shared reads are sized in keys. A total reads every episode of its content, so fewer go together.
const (
	countsPerRead = 400
	totalsPerRead = 40
)

// Counts returns the count of each key, in order. The ids must have been checked.
func (c *Counter) Counts(ctx context.Context, service string, keys []Key) ([]int64, error) {
	if c.opts.ShareReads {
		return share(ctx, c.counts, service, keys, countsPerRead)
	}
	return c.readCounts(ctx, service, keys)
}

// Totals returns the sum over each content's episodes, in order. The ids must have been checked.
func (c *Counter) Totals(ctx context.Context, service string, contents []string) ([]int64, error) {
	if c.opts.ShareReads {
		return share(ctx, c.totals, service, contents, totalsPerRead)
	}
	return c.readTotals(ctx, service, contents)
}

// Scan is [Store.Scan]. The ids must have been checked.
func (c *Counter) Scan(ctx context.Context, service, content string, after Key, limit int) (counts []Count, err error) {
	err = c.scans.pass(ctx, func() (err error) {
		defer c.metrics.timeStore("scan", time.Now())
		counts, err = c.store.Scan(ctx, service, content, after, limit)
		return err
	})
	return counts, c.readFailed(err)
}

func (c *Counter) readCounts(ctx context.Context, service string, keys []Key) ([]int64, error) {
	defer c.metrics.timeStore("counts", time.Now())
	counts, err := c.store.Counts(ctx, service, keys)
	return counts, c.readFailed(err)
}

func (c *Counter) readTotals(ctx context.Context, service string, contents []string) ([]int64, error) {
	defer c.metrics.timeStore("totals", time.Now())
	totals, err := c.store.Totals(ctx, service, contents)
	return totals, c.readFailed(err)
}

// A lookup is one request's part of a shared read.
type lookup[K comparable] struct {
	keys   []K
	values []int64
	err    error
}

func share[K comparable](ctx context.Context, m *merger[string, *lookup[K]], service string, keys []K, size int) ([]int64, error) {
	l := &lookup[K]{keys: keys}
	done, err := m.join(service, l, len(keys), size)
	if err != nil {
		return nil, err
	}
	select {
	case <-done:
		return l.values, l.err
	case <-ctx.Done():
		return nil, errTooSlow
	}
}

// sharing answers a batch of lookups from one read, which no single caller can cancel.
func sharing[K comparable](c *Counter, read func(context.Context, string, []K) ([]int64, error)) func(string, []*lookup[K]) {
	return func(service string, lookups []*lookup[K]) {
		var keys []K
		for _, l := range lookups {
			keys = append(keys, l.keys...)
		}
		values, err := read(c.life, service, keys)
		for _, l := range lookups {
			if l.err = err; err == nil {
				n := len(l.keys)
				l.values, values = values[:n:n], values[n:]
			}
		}
	}
}
