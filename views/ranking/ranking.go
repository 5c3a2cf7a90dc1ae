// Package ranking sorts each service's contents and episodes by views, in memory, since no store can
// sort by a counter. It keeps sums for parts of periods, and reads again only what has changed.
package ranking

import (
	"context"
	"hash/maphash"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"viewcount/internal/ground/batch"
	"viewcount/internal/ground/memo"
	"viewcount/internal/ground/telemetry"
	"viewcount/views"
	"viewcount/views/access"
)

// What is kept in memory. Whatever is asked for most stays.
const (
	maxServices          = 4096
	maxServiceTableBytes = 256 << 20
	maxContentTableBytes = 32 << 20
	maxTables            = 8192 // of each kind
	maxKeptEntries       = 300_000
)

// A Store is what rankings read.
type Store interface {
	views.Catalogue
	views.Watchable
	Totals(ctx context.Context, service string, contents []string) ([]int64, error)
	views.Summer
	ListEntries(ctx context.Context, c views.Collection, from, to string, limit int) ([]views.Entry, error)
}

// An Entry is a content, with no episode id, or an episode, and its views in the period.
type Entry struct {
	views.Count
	Rank          int32 // from 1
	PreviousRank  int32 // 0 if it had no views
	PreviousViews int64
}

// A Page is part of a ranking. Its entries are shared between requests, and read-only.
type Page struct {
	// AsOf is at most a minute ago. Every write that was answered before it is included.
	AsOf    time.Time
	Entries []Entry
	// HasPrevious is false unless the period before was asked for, and all of it is still kept.
	HasPrevious bool

	ranks map[handle]int32 // in place of Entries, for everyContent
}

// Rankings are refreshed only while they are asked for. It is safe for concurrent use.
type Rankings struct {
	store     Store
	policy    *access.Policy
	retention *views.Retention
	now       func() time.Time
	zones     views.Zones
	seed      maphash.Seed
	seconds   *prometheus.HistogramVec

	services *memo.Cache[string, *service]
	// The tables of single contents are kept apart, so that made-up ids push out none of a whole service.
	serviceTables, contentTables *memo.Cache[part, *table]
	answers                      *cache[question, Page]
	names                        *cache[struct{}, serviceList]
	// Each kind of work has a queue of its own, so that new questions make no ranking in use late.
	probes, firstOfEpisodes, firstOfOthers, refreshes batch.Limiter
}

// New returns rankings that read the store under ctx.
func New(ctx context.Context, store Store, policy *access.Policy, retention *views.Retention, now func() time.Time, metrics prometheus.Registerer) *Rankings {
	return &Rankings{
		store: store, policy: policy, retention: retention, now: now, zones: views.NewZones(), seed: maphash.MakeSeed(),
		probes: batch.NewLimiter(8, 256), refreshes: batch.NewLimiter(4, 256),
		firstOfEpisodes: batch.NewLimiter(2, 64), firstOfOthers: batch.NewLimiter(4, 256),
		services: memo.New(memo.Options[string, *service]{
			MaximumSize: maxServices, KeptIdle: keptIdle,
			OnDeletion: (*service).close,
		}),
		serviceTables: newTables(maxServiceTableBytes), contentTables: newTables(maxContentTableBytes),
		answers: newCache[question, Page](ctx, now, 5*time.Second, maxKeptEntries, func(q question, p Page) int {
			return min(q.depth+len(p.ranks)/4, maxKeptEntries/4)
		}),
		names: newCache[struct{}, serviceList](ctx, now, 2*time.Second, maxServices, func(struct{}, serviceList) int { return 1 }),
		seconds: promauto.With(metrics).NewHistogramVec(prometheus.HistogramOpts{
			Name: "viewcount_ranking_refresh_seconds", Help: "Time taken to refresh a ranking.", Buckets: telemetry.LatencyBuckets(),
		}, []string{"period", "kind"}),
	}
}

// Close waits for the refreshes that are running. End their context first.
func (r *Rankings) Close() {
	r.answers.close()
	r.names.close()
	for s := range r.services.Values() {
		s.close()
	}
	r.services.Close()
	r.serviceTables.Close()
	r.contentTables.Close()
}

// TopContents ranks the contents that have more than 0 views. Ties are in byte order of their ids.
func (r *Rankings) TopContents(ctx context.Context, req Request) (Page, error) {
	req.Content = ""
	return r.page(ctx, topContents, req)
}

// TopEpisodes ranks episodes likewise.
func (r *Rankings) TopEpisodes(ctx context.Context, req Request) (Page, error) {
	return r.page(ctx, topEpisodes, req)
}

// Trending ranks contents by how far their last 24 hours exceed their usual day. Views and previous
// ranks are those of [views.Last24Hours].
func (r *Rankings) Trending(ctx context.Context, req Request) (Page, error) {
	req.Period, req.TimeZone, req.Content = views.Last24Hours, "UTC", ""
	return r.page(ctx, trending, req)
}

// Ranks returns the rank of each key's content in [Rankings.TopContents], however low, or 0 if it has none.
func (r *Rankings) Ranks(ctx context.Context, req Request, keys []views.Key) ([]int32, error) {
	page, err := r.page(ctx, everyContent, req)
	ranks := make([]int32, len(keys))
	for i, key := range keys {
		ranks[i] = page.ranks[r.handle(key.Content)]
	}
	return ranks, err
}

func (r *Rankings) page(ctx context.Context, kind kind, req Request) (Page, error) {
	q, in, err := r.question(kind, req)
	if err != nil {
		return Page{}, err
	}
	var emptyAsOf time.Time
	if q.service, emptyAsOf, err = r.findService(ctx, req.Service); q.service == nil {
		return Page{AsOf: emptyAsOf, HasPrevious: q.previous}, err
	}
	q.edits = q.service.edits.Load()
	page, err := r.answers.get(ctx, q, func(ctx context.Context, first bool) (page Page, checked time.Time, err error) {
		limiter, in := r.refreshes, in.distinct(r.handle)
		if first && kind == topEpisodes && in.few == nil {
			limiter = r.firstOfEpisodes
		} else if first {
			limiter = r.firstOfOthers
		}
		err = limiter.Do(ctx, func() error {
			page, checked, err = r.answer(ctx, q, in)
			if err == nil && r.now().Sub(checked) > maxAge/2 { // a long read must not leave it stale from the start
				page, checked, err = r.answer(ctx, q, in)
			}
			return err
		})
		return page, checked, err
	})
	n := len(page.Entries)
	page.Entries = slices.Clip(page.Entries[min(n, req.Offset):min(n, req.Offset+req.First)])
	return page, err
}

// Changed has the next ranking of a service include every write so far. It does no I/O.
func (r *Rankings) Changed(service string) {
	if s, ok := r.services.GetIfPresent(service); ok {
		s.edits.Add(1)
	}
}
