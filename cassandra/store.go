// Package cassandra is the store on Apache Cassandra, which many servers can share. Counts live in
// a plain counter table. Every write carries a receipt, so that one whose answer was lost can be
// settled exactly: docs/guarantees.md tells how. This package has the CQL of a running server.
package cassandra

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"viewcount/cassandra/admin"
	"viewcount/cassandra/format1"
	"viewcount/cassandra/layout"
	"viewcount/cassandra/session"
	"viewcount/cassandra/settle"
)

// A Config says where the store is and how to reach it.
type Config = session.Config

// A Store is a [views.Store] on Cassandra.
type Store struct {
	db         *session.Session
	layout     layout.Layout
	secret     []byte
	columns    map[layout.Table][]layout.Column // only the old store of a reshard may lack a table
	counts     countsTable
	increments increments
	old        format1.Remains
	settler    *settle.Settler

	fenced    atomic.Bool // the claims' column has its new name
	bidsSince atomic.Pointer[time.Time]
	stored    atomic.Value // the layout.Format, as last read
	upgrading bool         // read the running totals, though they are not yet whole

	stop func()
}

// Open connects to a store that [admin.Migrate] has made, and starts settling the writes left open in it.
// It first migrates one of an earlier format, if that needs it.
func Open(ctx context.Context, cfg Config) (*Store, error) {
	s, err := connect(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if (tables{s}).Claiming() {
		s.db.Log.Warn("keys cost a transaction each, and no view is deferred, until `viewcount upgrade` has run; run it once every server is this version")
	} else if !s.KeepsTotals() {
		s.db.Log.Info("totals are added up from their episodes until `viewcount upgrade` has run")
	}
	s.start(ctx)
	return s, nil
}

// connect returns a store that does nothing in the background.
func connect(ctx context.Context, cfg Config) (*Store, error) {
	found, err := admin.Prepare(ctx, &cfg)
	if err != nil {
		return nil, err
	}
	return connectAsFound(ctx, cfg, found)
}

func connectAsFound(ctx context.Context, cfg Config, found admin.Schema) (_ *Store, err error) {
	s := &Store{
		columns: found.Columns,
		layout:  layout.Layout{Shards: found.Shards}, secret: []byte(found.Secret), stop: func() {},
		counts: newCountsTable(cfg.Name(layout.Counts), layout.ShapeOf(found.Columns[layout.Counts])),
	}
	if s.db, err = cfg.Connect(); err != nil {
		return nil, err
	}
	if s.old, err = format1.Find(ctx, s.db); err == nil {
		err = s.readFormat(ctx)
	}
	if err != nil {
		s.db.Close()
		return nil, err
	}
	s.increments = newIncrements(&cfg, s.counts)
	s.settler = settle.New(tables{s}, settle.Options{
		Layout: s.layout, Timeout: cfg.Timeout, ResendAfter: cfg.ResendAfter, DeferWindow: cfg.DeferWindow,
		Now: s.db.Time, Log: cfg.Log, Metrics: cfg.Metrics,
	})
	return s, nil
}

func (s *Store) start(ctx context.Context) {
	stopSettling := s.settler.Start(ctx)
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var work sync.WaitGroup
	work.Go(func() { s.followFormat(ctx) })
	work.Go(func() { s.keepSweeping(ctx) })
	s.stop = func() {
		cancel()
		work.Wait()
		stopSettling()
	}
}

// Secret implements [views.Store].
func (s *Store) Secret() []byte { return s.secret }

// Ping reads one row at the consistency level of the counts.
func (s *Store) Ping(ctx context.Context) error {
	return s.db.Read(ctx, `SELECT value FROM `+s.db.Name(layout.Meta)+` WHERE name = 'format'`).Exec()
}

// Close makes a last try at recording the writes that are known to this server alone, and disconnects.
// No other call may be running.
func (s *Store) Close() error {
	s.stop()
	s.db.Close()
	return nil
}
