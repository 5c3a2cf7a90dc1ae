package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"viewcount/internal/testkit/cassandratest"
)

// marked returns one view that the proxy can tell from all others.
func (s *suite) marked(name string) []view {
	return []view{{counter: counter{"webtoon", "keyed-marked", fmt.Sprint(name, "-in-round-", s.round)}}}
}

// catch applies an action to the first counter batch that carries the view. The result waits for that
// batch, and for the node to answer it if it was let through.
func (s *suite) catch(at *site, v view, action cassandratest.Action) (wait func(context.Context) (*cassandratest.Request, error)) {
	var taken atomic.Bool
	caught := make(chan *cassandratest.Request, 1)
	remove := s.cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		if r.Kind != cassandratest.Batch || !at.owns(r) || !r.Carries(v.Episode) || taken.Swap(true) {
			return cassandratest.Pass
		}
		caught <- r
		return action
	})
	return func(ctx context.Context) (*cassandratest.Request, error) {
		defer remove()
		select {
		case r := <-caught:
			if action == cassandratest.DropReply {
				select {
				case <-r.Dropped():
				case <-time.After(s.timeout / 2): // The kill must come before the server gives up.
				}
			}
			return r, nil
		case <-time.After(patience):
			return nil, fmt.Errorf("no server sent the view %q", v.Episode)
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// leaveOpen loses, or delays past its resend, one half of the episode's next write: its counts or its history.
// The result ends the fault, and reports whether it struck.
func (s *suite) leaveOpen(ctx context.Context, at *site, rng *rand.Rand, e counter) (struck func() bool) {
	half := []string{`_totals"`, `_episode_days"`}[rng.IntN(2)]
	action := []cassandratest.Action{cassandratest.DropRequest, cassandratest.Hold}[rng.IntN(2)]
	delay := time.Duration(rng.Int64N(int64(4 * s.resendAfter)))
	var taken atomic.Bool
	remove := s.cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		if r.Kind != cassandratest.Batch || !r.Mentions(at.table+half) || !r.Carries(e.Episode) || taken.Swap(true) {
			return cassandratest.Pass
		}
		if r.TimeOut(); action == cassandratest.Hold {
			s.background.Go(func() {
				_ = sleep(ctx, delay)
				_ = r.Deliver(ctx) // One that fails is one more dropped request.
			})
		}
		return action
	})
	return func() bool {
		remove()
		return taken.Load()
	}
}

// killMidWrite kills one server after a keyed view has landed, and the other between its claim and
// its count. Whatever else they had in flight dies with them.
func (s *suite) killMidWrite(ctx context.Context, at *site) error {
	for i, action := range []cassandratest.Action{cassandratest.DropReply, cassandratest.DropRequest} {
		server, views := at.fleet.servers[i], s.marked(fmt.Sprint("mid-write-", i))
		wait := s.catch(at, views[0], action)
		s.background.Go(func() { at.clients.sendKeyed(ctx, newRand(s.seed, "mid-write", i), server, views) })
		if _, err := wait(ctx); err != nil {
			return err
		}
		at.fleet.kill(ctx, server)
		if err := sleep(ctx, s.phase/5); err != nil {
			return err
		}
		if err := restart(ctx, server); err != nil {
			return err
		}
	}
	return nil
}

// killMidSettlement kills the server that took a write on, then the other as it resends that write.
// The resend arrives once both are dead, and a third process has to finish.
func (s *suite) killMidSettlement(ctx context.Context, at *site) error {
	first, second, views := at.fleet.servers[0], at.fleet.servers[1], s.marked("mid-settlement")
	episode := views[0].Episode
	heal := s.cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		if r.Kind == cassandratest.Batch && at.owns(r) && r.Carries(episode) {
			return cassandratest.DropRequest
		}
		return cassandratest.Pass
	})
	at.clients.sendKeyed(ctx, newRand(s.seed, "mid-settlement", 0), first, views)
	at.fleet.kill(ctx, first)
	heal()

	resend, err := s.catch(at, views[0], cassandratest.Hold)(ctx)
	if err != nil {
		return err
	}
	at.fleet.kill(ctx, second)
	_ = resend.Deliver(ctx) // If it fails, the third process has to resend as well.
	if err := restart(ctx, first); err != nil {
		return err
	}
	return restart(ctx, second)
}
