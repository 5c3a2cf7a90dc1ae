// Package cassandra is the store on Apache Cassandra, which many servers can share. Counts live in
// a plain counter table. Every write carries a receipt, so that one whose answer was lost can be
// settled exactly: docs/guarantees.md tells how. This package does the I/O; layout says what is
// written where, and settle decides.
package cassandra

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gocql/gocql"
	"golang.org/x/sync/singleflight"

	"viewcount/cassandra/layout"
	"viewcount/internal/ground/memo"
	"viewcount/views"
)

// A Store is a [views.Store] on Cassandra.
type Store struct {
	cfg        Config
	session    *gocql.Session
	secret     []byte
	counts     countsTable
	increments increments
	lanes      lanes
	settler    *settler
	// unmarked holds the marks of viewers that could not be stored, so that this server still knows them.
	unmarked *memo.Cache[views.Hash, time.Time]

	state      atomic.Pointer[state]
	stateReads singleflight.Group

	stop context.CancelFunc
	work sync.WaitGroup
}

// Open connects to a store that [Migrate] has prepared, and starts settling the writes left open in it.
func Open(ctx context.Context, cfg Config) (*Store, error) {
	s, err := connectStore(ctx, cfg)
	if err != nil {
		return nil, err
	}
	s.cfg.warnOfFlaws(ctx)
	if !s.state.Load().hasTotals() {
		s.cfg.Log.Info("the store has no running totals, audit log or sketches until `viewcount upgrade` has run")
	}
	ctx, s.stop = context.WithCancel(context.WithoutCancel(ctx))
	s.work.Go(func() { s.settler.run(ctx) })
	s.work.Go(func() { s.followState(ctx) })
	s.work.Go(func() { s.keepSweeping(ctx) })
	return s, nil
}

// connectStore returns a store that does nothing in the background.
func connectStore(ctx context.Context, cfg Config) (*Store, error) {
	if err := cfg.normalize(); err != nil {
		return nil, err
	}
	// The first session has no keyspace, since the driver gives no reason when that is missing.
	session, err := cfg.connect("")
	if err != nil {
		return nil, err
	}
	found, err := cfg.inspectWhole(ctx, session)
	if session.Close(); err != nil {
		return nil, err
	}
	s := &Store{
		cfg: cfg, secret: []byte(found.secret), stop: func() {},
		counts:   newCountsTable(cfg.name(layout.Counts), layout.ShapeOf(found.columns[layout.Counts])),
		unmarked: memo.New(memo.Options[views.Hash, time.Time]{MaximumSize: 100_000}),
	}
	if s.session, err = cfg.connect(cfg.Keyspace); err != nil {
		return nil, err
	}
	s.state.Store(&state{Layout: layout.Layout{Shards: found.shards}})
	if _, err := s.readState(ctx); err != nil {
		s.session.Close()
		return nil, err
	}
	s.increments, s.settler = newIncrements(&cfg, s.counts), newSettler(s)
	return s, nil
}

// Secret implements [views.Store].
func (s *Store) Secret() []byte { return s.secret }

// Ping reads one row at the consistency level of the counts.
func (s *Store) Ping(ctx context.Context) error {
	return s.read(ctx, `SELECT value FROM `+s.cfg.name(layout.Meta)+` WHERE name = 'format'`).Exec()
}

// Close makes a last try at recording the writes that are known to this server alone, and disconnects.
// No other call may be running.
func (s *Store) Close() error {
	s.stop()
	s.work.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), s.cfg.Timeout)
	defer cancel()
	s.settler.recordBacklog(ctx)
	s.session.Close()
	return nil
}

// read is a query at the consistency level of the counts.
func (s *Store) read(ctx context.Context, cql string, args ...any) *gocql.Query {
	return repeatable(s.session.Query(cql, args...).WithContext(ctx))
}

// bookkeeping is a repeatable statement on the store's own records.
func (s *Store) bookkeeping(ctx context.Context, cql string, args ...any) *gocql.Query {
	return s.read(ctx, cql, args...).Consistency(s.cfg.quorum())
}

// transact runs a lightweight transaction once, and reports whether its condition held.
func (s *Store) transact(ctx context.Context, cql string, args ...any) (bool, error) {
	return s.session.Query(cql, args...).WithContext(ctx).Consistency(s.cfg.quorum()).MapScanCAS(map[string]any{})
}

// stage bounds one stage of a write, leaving room for a second node after one that stalls.
func (s *Store) stage(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, s.cfg.Timeout*3/2)
}

// repeatableBatch is for statements that are safe to repeat, which no counter update is.
func (s *Store) repeatableBatch(ctx context.Context) *gocql.Batch {
	return s.session.NewBatch(gocql.UnloggedBatch).WithContext(ctx).RetryPolicy(&gocql.SimpleRetryPolicy{NumRetries: 2})
}
