// Package reader reads counts, listings and history, within bounds on what runs at once.
package reader

import (
	"context"
	"time"

	"viewcount/internal/ground/batch"
	"viewcount/internal/ground/memo"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/catalogue"
	"viewcount/views/job"
)

// A Store is what a [Reader] reads.
type Store interface {
	views.HistoryReader
	views.Catalogue
	Counts(ctx context.Context, service string, keys []views.Key) ([]int64, error)
	Totals(ctx context.Context, service string, contents []string) ([]int64, error)
	KeepsTotals() bool
	ServiceTotal(ctx context.Context, service string) (int64, error)
	GetEntries(ctx context.Context, c views.Collection, keys []string) ([][]byte, error)
}

// Options are a [Reader]'s settings and collaborators.
type Options struct {
	Jobs       *job.Engine
	Catalogue  *catalogue.Catalogue
	Policy     *access.Policy
	Retention  *views.Retention
	ShareReads bool // merge concurrent reads, which pays when the store is across a network
	// MaxStaleness is how old [Reader.RecentCounts] may be.
	MaxStaleness time.Duration
	Now          func() time.Time
}

// A Reader reads a store. It is safe for concurrent use.
type Reader struct {
	ctx       context.Context // the server's own
	store     Store
	jobs      *job.Engine
	catalogue *catalogue.Catalogue
	policy    *access.Policy
	retention *views.Retention
	now       func() time.Time

	counts *recent
	scans  batch.Limiter
	zones  views.Zones

	indexes      *memo.Cache[indexName, *index]
	largeIndexes batch.Limiter
	cleared      *memo.Cache[serviceKey, time.Time] // when each was found to have no history
}

// New returns a reader whose shared reads run under ctx.
func New(ctx context.Context, store Store, opts Options) *Reader {
	return &Reader{
		ctx: ctx, store: store, jobs: opts.Jobs, catalogue: opts.Catalogue, policy: opts.Policy, retention: opts.Retention, now: opts.Now,
		counts: newRecent(opts, newSharedReads(ctx, store, opts.ShareReads)),
		scans:  batch.NewLimiter(16, 1024),
		zones:  views.NewZones(),

		indexes: newIndexes(), largeIndexes: batch.NewLimiter(2, 1024), cleared: newCleared(),
	}
}

// Close waits for the shared reads that are running. End their context first.
func (r *Reader) Close() { r.counts.store.batches.Close() }

// Counts returns the count of each key, in order. The keys are all episodes, or all contents with no
// episode id, and must have been checked.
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

// Totals is [Reader.Counts] for the ids of contents.
func (r *Reader) Totals(ctx context.Context, service string, contents []string) ([]int64, error) {
	keys := make([]views.Key, len(contents))
	for i, content := range contents {
		keys[i].Content = content
	}
	return r.Counts(ctx, service, keys)
}

// ServiceTotal returns the sum over a service's contents.
func (r *Reader) ServiceTotal(ctx context.Context, service string) (int64, error) {
	return limited(ctx, r.scans, func() (int64, error) { return r.store.ServiceTotal(ctx, service) })
}

// Scan is [views.Catalogue.Scan]. The ids must have been checked.
func (r *Reader) Scan(ctx context.Context, service, content string, after views.Key, limit int) ([]views.Count, error) {
	return limited(ctx, r.scans, func() ([]views.Count, error) { return r.store.Scan(ctx, service, content, after, limit) })
}

// limited runs read when the limiter has room for ctx's caller.
func limited[T any](ctx context.Context, limiter batch.Limiter, read func() (T, error)) (value T, err error) {
	err = limiter.Do(ctx, func() (err error) {
		value, err = read()
		return err
	})
	return value, err
}

func contentsOf(keys []views.Key) []string {
	contents := make([]string, len(keys))
	for i, key := range keys {
		contents[i] = key.Content
	}
	return contents
}
