package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

// A plan sizes a run.
type plan struct {
	seed   uint64
	kinds  []string
	shards int
	// paxos has a variant for each round of faults. Without any there is one round, on a node that
	// cannot be broken.
	paxos []string
	// only, if set, names the scenarios to run in place of the rounds.
	only []string

	// Each site has these many.
	views                int64
	unknown              float64
	workers, corrections int
	// fillsJournals has a server killed with all the deferred views that it may hold, and not with a few.
	fillsJournals bool

	phase, outage        time.Duration
	timeout, resendAfter time.Duration
	// linger is the wait between settling and the final check, in which a wrong correction would land.
	linger time.Duration
}

func (p plan) breaksNodes() bool { return len(p.paxos) > 0 }

// A suite is one run against Cassandra.
type suite struct {
	plan
	cluster *cassandratest.Cluster
	// first and last are the releases.
	program, first, last apptest.Program
	logf                 func(format string, args ...any)

	sites    []*site
	textbook textbook
	met      outage
	// round numbers the Paxos variant that a node takes when it starts.
	round int
	// background is the views and late requests that a fault leaves in flight.
	background sync.WaitGroup
}

// eachSite returns a step's work for all sites at once.
func (s *suite) eachSite(work func(context.Context, *site) error) func(context.Context) error {
	return func(ctx context.Context) error {
		var sites errgroup.Group
		for _, at := range s.sites {
			sites.Go(func() error {
				if err := work(ctx, at); err != nil {
					return fmt.Errorf("the %s store: %w", at.kind, err)
				}
				return nil
			})
		}
		return sites.Wait()
	}
}

func (s *suite) run(ctx context.Context) (report, error) {
	start := time.Now()
	ctx, cancel := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	defer func() {
		cancel()
		watchers.Wait()
		s.tearDown()
	}()
	if err := s.setUp(ctx); err != nil {
		return report{}, err
	}
	stops := []func(){s.textbook.start(ctx, s.seed, 4)}
	for _, at := range s.sites {
		watchers.Go(func() { at.fleet.watch(ctx) })
		for _, server := range at.fleet.servers {
			watchers.Go(func() { at.reader.run(ctx, server) })
		}
		stops = append(stops, at.clients.start(ctx, s.seed, s.workers), at.corrector.start(ctx, &at.clients, s.seed, s.phase/8))
		if at.kind != upgraded {
			at.corrector.allowed.Store(true)
		}
	}

	for _, name := range s.schedule() {
		s.logf("%s (so far: %s)", name, s.progress())
		if err := s.scenarios()[name](ctx); err != nil {
			return report{}, fmt.Errorf("%s: %w", name, err)
		}
	}

	s.logf("healed (%s)", s.progress())
	healed := time.Now()
	giveUp := time.AfterFunc(patience, cancel)
	for _, stop := range stops {
		s.background.Go(stop)
	}
	s.background.Wait()
	if !giveUp.Stop() {
		return report{}, fmt.Errorf("clients still had no definite answer %v after healing", patience)
	}
	r, err := s.check(ctx, healed)
	r.took = time.Since(start)
	return r, err
}

func (s *suite) progress() string {
	counts := map[string]int64{}
	for _, at := range s.sites {
		counts["views"] += at.clients.acknowledged()
		counts["unknown outcomes"] += int64(at.fleet.sum(unknownWrites))
	}
	return list(counts)
}

// setUp makes one store after another, since schema changes that meet can leave nodes in disagreement.
func (s *suite) setUp(ctx context.Context) error {
	if s.breaksNodes() {
		if err := s.checkPaxos(ctx); err != nil {
			return err
		}
	}
	for _, kind := range s.kinds {
		at := &site{kind: kind}
		s.sites = append(s.sites, at)
		if err := s.open(ctx, at); err != nil {
			return fmt.Errorf("opening the %s store: %w", kind, err)
		}
	}
	return s.textbook.open(ctx, s.cluster, s.timeout)
}

func (s *suite) tearDown() {
	for _, at := range s.sites {
		for _, server := range at.fleet.servers {
			server.Kill()
		}
	}
	if s.textbook.session != nil {
		s.textbook.session.Close()
	}
}

// check waits for the counts to settle, lingers, and then judges them by plain CQL at ALL.
func (s *suite) check(ctx context.Context, healed time.Time) (report, error) {
	session, err := s.cluster.Config().CreateSession()
	if err != nil {
		return report{}, err
	}
	defer session.Close()
	r := report{plan: s.plan, met: s.met}
	if s.eachSite(func(ctx context.Context, at *site) error {
		return await(ctx, "the counts settle", func() bool {
			if !at.fleet.atMost(ctx, "viewcount_unsettled_writes", 0) || !at.fleet.atMost(ctx, deferredViews, 0) {
				return false
			}
			held, err := at.readStored(ctx, session)
			return err == nil && at.clients.judge(held).broken() == nil
		})
	})(ctx) == nil {
		r.settled = time.Since(healed)
	}
	if err := sleep(ctx, s.linger); err != nil {
		return report{}, err
	}
	for _, at := range s.sites {
		result, err := at.result(ctx, session)
		if err != nil {
			return report{}, fmt.Errorf("reading the %s store: %w", at.kind, err)
		}
		r.sites = append(r.sites, result)
	}
	err = retry(ctx, func() (err error) {
		r.retrying, r.oneShot, err = s.textbook.drift(ctx, session)
		return err
	})
	return r, err
}
