package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"viewcount/internal/testkit/cassandratest"
)

const (
	// The chance that a fault strikes a counter write, whoever sent it; a write of bids, a seal or a journal; and
	// any other statement.
	writeOdds, guardOdds, otherOdds = 0.05, 0.02, 0.003
	// minStrikes is how often each fault strikes each site, and each textbook client, at least.
	minStrikes = 2
)

// sender names the site or the textbook client that a request is of, if any, and says whether it is a
// counter write.
func (s *suite) sender(r *cassandratest.Request) (name string, write bool) {
	for _, at := range s.sites {
		if at.owns(r) {
			return at.kind, r.Kind == cassandratest.Batch && !r.Mentions(`_bids"`)
		}
	}
	for _, name := range []string{retrying, oneShot} {
		if r.Mentions(s.textbook.table) && r.Carries(name) {
			return name, true
		}
	}
	return "", false
}

// strike applies an action to random requests for one phase. It passes each to struck, with its number
// among those of its writer.
func (s *suite) strike(ctx context.Context, action cassandratest.Action, struck func(r *cassandratest.Request, n int)) error {
	var mu sync.Mutex
	strikes := map[string]int{}
	rng := newRand(s.seed, "proxy", int(action))
	defer s.cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		writer, write := s.sender(r)
		if writer == "" {
			return cassandratest.Pass
		}
		odds := writeOdds
		if !write {
			writer, odds = "", otherOdds
		}
		if r.Mentions(`_bids" USING`) || r.Mentions(`_seals" SET`) || r.Mentions(`_journal" SET`) {
			odds = guardOdds
		}
		mu.Lock()
		defer mu.Unlock()
		if rng.Float64() >= odds {
			return cassandratest.Pass
		}
		strikes[writer]++
		if struck != nil {
			struck(r, strikes[writer])
		}
		return action
	})()
	if err := sleep(ctx, s.phase); err != nil {
		return err
	}
	return await(ctx, "the fault has struck every writer", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return !slices.ContainsFunc(append([]string{retrying, oneShot}, s.kinds...), func(writer string) bool { return strikes[writer] < minStrikes })
	})
}

func (s *suite) dropReplies(ctx context.Context) error {
	return s.strike(ctx, cassandratest.DropReply, nil)
}

func (s *suite) dropRequests(ctx context.Context) error {
	return s.strike(ctx, cassandratest.DropRequest, nil)
}

// provokeSubtraction delays requests again until a server is seen to subtract one. A short phase may hold only
// one past its resend, whose delivery can fail, or whose server can be killed before its metrics are read.
func (s *suite) provokeSubtraction(ctx context.Context, at *site) error {
	subtracted := func() bool { return at.fleet.sum(settlements("subtracted")) > 0 }
	for try := 0; try < 3 && !subtracted(); try++ {
		if err := s.delayRequests(ctx); err != nil {
			return err
		}
		soon, cancel := context.WithTimeout(ctx, 5*s.resendAfter)
		_ = await(soon, "a late delivery is subtracted", subtracted) // the report fails a run that has none
		cancel()
	}
	return ctx.Err()
}

// delayRequests delivers half of the held requests just after their sender has given up, and half
// after the servers have resent them.
func (s *suite) delayRequests(ctx context.Context) error {
	resent := make(chan struct{})
	defer close(resent)
	if err := s.strike(ctx, cassandratest.Hold, func(r *cassandratest.Request, n int) {
		s.background.Go(func() {
			if n%2 == 0 {
				<-resent
			} else {
				_ = sleep(ctx, s.timeout*5/4)
			}
			_ = r.Deliver(ctx) // One that fails is one more dropped request.
		})
	}); err != nil {
		return err
	}
	recorded := time.Now().Add(s.timeout)
	if err := sleep(ctx, s.timeout+s.resendAfter+time.Second); err != nil {
		return err
	}
	return s.eachSite(func(ctx context.Context, at *site) error {
		return await(ctx, "the held writes are resent", func() bool {
			return at.fleet.atMost(ctx, "viewcount_unsettled_oldest_seconds", time.Since(recorded).Seconds())
		})
	})(ctx)
}
