// Package core wires the domain's parts to one store, and starts and stops them in order.
package core

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"viewcount/internal/ground/batch"
	"viewcount/internal/ground/clock"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
	"viewcount/views/catalogue"
	"viewcount/views/correct"
	"viewcount/views/feed"
	"viewcount/views/ingest"
	"viewcount/views/job"
	"viewcount/views/ranking"
	"viewcount/views/reader"
	"viewcount/views/statement"
	"viewcount/views/unique"
)

// Options are a [Core]'s settings.
type Options struct {
	Access       access.Options
	ViewerWindow time.Duration // how long a viewer's repeats do not count; 0 counts them all
	HistoryDays  int           // days of history kept before today; at least views.MinHistoryDays
	ShareReads   bool          // merge concurrent reads, which pays when the store is across a network
	MaxStaleness time.Duration // how old a query's counts may be
	// UniqueViewers names the time zone for whose days sketches of viewers are kept, or is "" for none.
	UniqueViewers string

	Now     func() time.Time      // defaults to time.Now
	Log     *slog.Logger          // defaults to none
	Metrics prometheus.Registerer // defaults to none
}

// A Core is everything that a transport may ask of the domain.
type Core struct {
	Policy     *access.Policy
	Ingester   *ingest.Ingester
	Reader     *reader.Reader
	Feed       *feed.Server
	Rankings   *ranking.Rankings
	Retention  *views.Retention
	Jobs       *job.Engine
	Corrector  *correct.Corrector
	Viewers    *unique.Viewers
	Catalogue  *catalogue.Catalogue
	Statements *statement.Book

	store views.Store
	stop  context.CancelFunc
	work  sync.WaitGroup
}

// New starts a Core on store. Close the Core before the store.
func New(ctx context.Context, store views.Store, opts Options) (*Core, error) {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	store = observe(store, opts.Log, opts.Metrics)
	c := &Core{Retention: views.NewRetention(store, opts.HistoryDays, opts.Now), store: store}
	if _, err := c.Retention.Advance(ctx); err != nil {
		return nil, fmt.Errorf("reading the retention limit: %w", errors.Unwrap(err))
	}

	var err error
	c.Viewers, err = unique.New(ctx, store, unique.Options{Zone: opts.UniqueViewers, Retention: c.Retention, Now: opts.Now, Log: opts.Log, Metrics: opts.Metrics})
	if err != nil {
		return nil, err
	}
	trail := audit.New(store, opts.Log)
	ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.Catalogue = catalogue.New(ctx, store, opts.Now)
	opts.Access.Catalogue = c.Catalogue
	c.Policy = access.New(opts.Access)
	c.Jobs = job.New(ctx, store, job.Options{
		Retention: c.Retention, Trail: trail, Now: opts.Now, Log: opts.Log,
		Changed: func(service string) { c.Rankings.Changed(service); c.Catalogue.Changed(service) },
	})
	c.Ingester = ingest.New(ctx, store, ingest.Options{
		Policy: c.Policy, Retention: c.Retention, Trail: trail, Viewers: c.Viewers,
		ViewerWindow: opts.ViewerWindow, Now: opts.Now, Metrics: opts.Metrics,
	})
	c.Reader = reader.New(ctx, store, reader.Options{Jobs: c.Jobs, Catalogue: c.Catalogue, Policy: c.Policy, Retention: c.Retention, ShareReads: opts.ShareReads, MaxStaleness: opts.MaxStaleness, Now: opts.Now})
	c.Feed = &feed.Server{Store: store, Jobs: c.Jobs, Policy: c.Policy, Retention: c.Retention, Reads: batch.NewLimiter(4, 1024), Now: opts.Now}
	c.Rankings = ranking.New(ctx, store, c.Policy, c.Retention, opts.Now, opts.Metrics)
	c.Corrector = &correct.Corrector{Store: store, Jobs: c.Jobs, Policy: c.Policy, Ingester: c.Ingester}
	c.Statements = statement.New(ctx, store, c.Jobs, c.Policy, c.Catalogue)
	c.work.Go(c.Jobs.Run)
	c.work.Go(c.Statements.Run)
	c.work.Go(func() { c.Viewers.Run(ctx) })
	c.work.Go(func() { c.maintain(ctx) })
	return c, nil
}

// Close refuses new work, and returns once every write already taken has its answer.
func (c *Core) Close() {
	c.Ingester.Close()
	c.stop()
	c.Reader.Close()
	c.Rankings.Close()
	c.Catalogue.Close()
	c.work.Wait()
	c.Statements.Wait()
	c.Jobs.Close()
	c.Viewers.Close()
}

// Ping reports whether the store can take reads and writes now.
func (c *Core) Ping(ctx context.Context) error { return c.store.Ping(ctx) }

func (c *Core) maintain(ctx context.Context) {
	for clock.Sleep(ctx, time.Minute) == nil {
		_, _ = c.Retention.Advance(ctx) // a failure is logged, and the next round tries again
	}
}
