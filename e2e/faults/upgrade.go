package main

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"viewcount/internal/testkit/cassandratest"
	"viewcount/internal/testkit/cassandratest/child"
)

// An upgrade is what became of a site's `viewcount migrate` and `viewcount upgrade`.
type upgrade struct {
	deployed, done bool
	// failures counts the runs that gave up by themselves, and were repeated.
	kills, failures int
	failedReads     int64
	took            time.Duration
}

func (u upgrade) String() string {
	if !u.done {
		return "none"
	}
	return fmt.Sprintf("%.0f s: killed %d times, failed %d times; %d reads failed meanwhile", u.took.Seconds(), u.kills, u.failures, u.failedReads)
}

// A killPoint is a statement that no server sends unasked. The command dies once it has run, unanswered.
type killPoint struct {
	name string
	is   func(*cassandratest.Request) bool
}

func setsMeta(name string) func(*cassandratest.Request) bool {
	return func(r *cassandratest.Request) bool { return r.Mentions(`_meta" SET`) && r.Carries(name) }
}

func setsEntry(text string) func(*cassandratest.Request) bool {
	return func(r *cassandratest.Request) bool { return r.Mentions(`_entries" SET`) && r.Carries(text) }
}

// migratePoints and upgradePoints are in the order that each command reaches them.
func migratePoints() []killPoint {
	return []killPoint{
		{"a new table", func(r *cassandratest.Request) bool { return r.Mentions("CREATE TABLE") }},
		{"the mark that it has begun", setsMeta("format")},
		{"the switch of writers", func(r *cassandratest.Request) bool { return r.Mentions("ALTER TABLE") }},
	}
}

func upgradePoints() []killPoint {
	return []killPoint{
		{"the request to hold views back", func(r *cassandratest.Request) bool { return r.Carries(`"holds"`) }},
		{"the plan of a service's totals", setsEntry("correction plans")},
		{"the taking of its turn", setsEntry("correction turns")},
		{"a service's totals", func(r *cassandratest.Request) bool {
			return r.Kind == cassandratest.Batch && r.Mentions(`_totals"`) && !countsViews(r)
		}},
		{"the new format", setsMeta("format")},
	}
}

func countsViews(r *cassandratest.Request) bool {
	return r.Kind == cassandratest.Batch && r.Mentions("episode_id")
}

// deploy migrates under the last release's servers, while their writes are left open, and replaces one of them.
func (s *suite) deploy(ctx context.Context, at *site) error {
	if at.kind != upgraded {
		return nil
	}
	defer s.unsettle(ctx, at)()
	// Every service must have views that its totals lack.
	for rng, n := newRand(s.seed, "deploy", 0), 0; n < 20; n++ {
		at.clients.sendKeyed(ctx, rng, at.clients.pick(rng), someViews(rng, "keyed"))
	}
	if err := s.interrupt(ctx, at, "migrate", migratePoints()); err != nil {
		return err
	}
	at.upgrade.deployed = true
	return s.replace(ctx, at, 1)
}

// upgradeStore replaces the other server, and upgrades while writes are left open.
func (s *suite) upgradeStore(ctx context.Context, at *site) error {
	if at.kind != upgraded {
		return nil
	}
	if err := s.replace(ctx, at, 0); err != nil {
		return err
	}
	defer s.unsettle(ctx, at)()
	if err := s.interrupt(ctx, at, "upgrade", upgradePoints()); err != nil {
		return err
	}
	at.upgrade.done = true
	at.clients.old.Store(false)
	// Not before: a correction raises the format, and the release's server could then not be restarted.
	at.corrector.allowed.Store(true)
	return nil
}

func (s *suite) replace(ctx context.Context, at *site, i int) error {
	server := at.fleet.servers[i]
	at.fleet.kill(ctx, server)
	return retry(ctx, func() error { return server.Replace(ctx, s.program) })
}

// interrupt kills a command at each point in turn, and then lets it finish.
func (s *suite) interrupt(ctx context.Context, at *site, command string, points []killPoint) error {
	start, failedReads := time.Now(), at.reader.failed.Load()
	for _, point := range points {
		if err := s.runUntil(ctx, at, command, &point); err != nil {
			return fmt.Errorf("killing %s after %s: %w", command, point.name, err)
		}
		at.upgrade.kills++
	}
	err := s.runUntil(ctx, at, command, nil)
	at.upgrade.took += time.Since(start)
	at.upgrade.failedReads += at.reader.failed.Load() - failedReads
	return err
}

// unsettle loses or holds some of a site's writes, until the result is called and delivers the held ones.
func (s *suite) unsettle(ctx context.Context, at *site) (heal func()) {
	var mu sync.Mutex
	rng, healed := newRand(s.seed, "unsettle", 0), make(chan struct{})
	remove := s.cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		mu.Lock()
		defer mu.Unlock()
		if !at.owns(r) || !countsViews(r) || rng.Float64() >= writeOdds/2 {
			return cassandratest.Pass
		}
		action := []cassandratest.Action{cassandratest.DropRequest, cassandratest.DropReply, cassandratest.Hold}[rng.IntN(3)]
		if action == cassandratest.Hold {
			s.background.Go(func() {
				<-healed
				_ = r.Deliver(ctx) // Cassandra refuses one of the old format.
			})
		}
		return action
	})
	return func() {
		remove()
		close(healed)
	}
}

// runUntil runs the command until it is killed at the point or, if that is nil, until it has finished.
// As an operator would, it repeats one that fails.
func (s *suite) runUntil(ctx context.Context, at *site, command string, point *killPoint) error {
	var taken atomic.Bool
	caught := make(chan *cassandratest.Request, 1)
	defer s.cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		if point == nil || !at.owns(r) || !point.is(r) || taken.Swap(true) {
			return cassandratest.Pass
		}
		caught <- r
		return cassandratest.DropReply
	})()
	for deadline := time.Now().Add(patience); ; at.upgrade.failures++ {
		var output strings.Builder
		cmd := s.program.Command(ctx, append([]string{command}, at.flags...)...)
		cmd.Stdout, cmd.Stderr = &output, &output
		process, err := child.Start(cmd)
		if err != nil {
			return err
		}
		select {
		case r := <-caught:
			select {
			case <-r.Dropped():
			case <-time.After(s.timeout / 2): // The kill must come before it gives up waiting.
			}
			process.Kill()
			return nil
		case <-process.Done():
		}
		switch err := process.Wait(); {
		case err == nil && point == nil:
			return nil
		case err == nil:
			return fmt.Errorf("it finished without sending that statement:\n%s", &output)
		case ctx.Err() != nil || time.Now().After(deadline):
			return fmt.Errorf("%w:\n%s", err, &output)
		}
		s.logf("%s failed, and runs again: %s", command, &output)
	}
}
