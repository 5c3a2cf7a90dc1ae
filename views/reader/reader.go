// Package reader reads counts, listings and history, within bounds on what runs at once.
package reader

import (
	"context"
	"time"

	"viewcount/internal/ground/batch"
	"viewcount/internal/ground/memo"
	"viewcount/views"
	"viewcount/views/access"
)

// Shared reads are sized in keys. Fewer go together where each total is a sum of its episodes.
const (
	countsPerRead = 400
	sumsPerRead   = 40
)

// Options are a [Reader]'s settings and collaborators.
type Options struct {
	Policy     *access.Policy
	Retention  *views.Retention
	ShareReads bool // merge concurrent reads, which pays when the store is across a network
	// MaxStaleness is how old [Reader.RecentCounts] and [Reader.RecentTotals] may be.
	MaxStaleness time.Duration
	Now          func() time.Time
}

// A Reader reads a store. It is safe for concurrent use.
type Reader struct {
	ctx       context.Context // the server's own
	store     views.Store
	policy    *access.Policy
	retention *views.Retention
	now       func() time.Time

	counts *recent[views.Key]
	totals *recent[string]
	scans  batch.Limiter
	zones  views.Zones

	indexes      *memo.Cache[indexName, *index]
	largeIndexes batch.Limiter
	cleared      *memo.Cache[serviceKey, time.Time] // when each was found to have no history
}

// New returns a reader whose shared reads run under ctx.
func New(ctx context.Context, store views.Store, opts Options) *Reader {
	totalsPerRead := func() int {
		if store.KeepsTotals() {
			return countsPerRead
		}
		return sumsPerRead
	}
	return &Reader{
		ctx: ctx, store: store, policy: opts.Policy, retention: opts.Retention, now: opts.Now,
		counts: newRecent(opts, newSharedReads(ctx, opts.ShareReads, func() int { return countsPerRead }, store.Counts), func(key views.Key) views.Key { return key }),
		totals: newRecent(opts, newSharedReads(ctx, opts.ShareReads, totalsPerRead, store.Totals), func(content string) views.Key { return views.Key{Content: content} }),
		scans:  batch.NewLimiter(16, 1024),
		zones:  views.NewZones(),

		indexes: newIndexes(), largeIndexes: batch.NewLimiter(2, 1024), cleared: newCleared(),
	}
}

// Close waits for the shared reads that are running. End their context first.
func (r *Reader) Close() {
	r.counts.store.batches.Close()
	r.totals.store.batches.Close()
}

// Counts returns the count of each key, in order. The ids must have been checked.
func (r *Reader) Counts(ctx context.Context, service string, keys []views.Key) ([]int64, error) {
	return r.counts.fresh(ctx, service, keys)
}

// RecentCounts is [Reader.Counts], up to MaxStaleness old, and never below a count that the reader gave
// earlier but by a correction.
func (r *Reader) RecentCounts(ctx context.Context, service string, keys []views.Key) ([]int64, error) {
	return r.counts.read(ctx, service, keys)
}

// Now is the reader's clock, for [Reader.SawCount].
func (r *Reader) Now() time.Time { return r.now() }

// SawCount must be told of a count that a write returned, before it is shown. The write started at began.
func (r *Reader) SawCount(service string, began time.Time, count views.Count) {
	r.counts.saw(service, began, 1, func(int) views.Count { return count })
}

// Totals returns the sum over each content's episodes, in order. The ids must have been checked.
func (r *Reader) Totals(ctx context.Context, service string, contents []string) ([]int64, error) {
	return r.totals.fresh(ctx, service, contents)
}

// RecentTotals is to [Reader.Totals] as [Reader.RecentCounts] is to [Reader.Counts].
func (r *Reader) RecentTotals(ctx context.Context, service string, contents []string) ([]int64, error) {
	return r.totals.read(ctx, service, contents)
}

// Scan is [views.Catalogue.Scan]. The ids must have been checked.
func (r *Reader) Scan(ctx context.Context, service, content string, after views.Key, limit int) (counts []views.Count, err error) {
	err = r.scans.Do(ctx, func() (err error) {
		counts, err = r.store.Scan(ctx, service, content, after, limit)
		return err
	})
	return counts, err
}
