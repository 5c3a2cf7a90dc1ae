package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// replies are what became of the requests of a run.
type replies struct {
	// served and refused hold latencies.
	served, refused []time.Duration
	failed          int
	firstFailure    error
}

// add files a verdict, and returns it if the reply was wrong.
func (r *replies) add(verdict error, latency time.Duration) error {
	switch {
	case verdict == nil:
		r.served = append(r.served, latency)
	case errors.Is(verdict, errRefused):
		r.refused = append(r.refused, latency)
	case errors.Is(verdict, errFailed):
		r.failed++
		r.firstFailure = cmp.Or(r.firstFailure, verdict)
	default:
		return verdict
	}
	return nil
}

func (r *replies) merge(o replies) {
	r.served, r.refused = append(r.served, o.served...), append(r.refused, o.refused...)
	r.failed += o.failed
	r.firstFailure = cmp.Or(r.firstFailure, o.firstFailure)
}

// quantile returns 0 for no values.
func quantile[T cmp.Ordered](values []T, q float64) (value T) {
	if len(values) == 0 {
		return value
	}
	slices.Sort(values)
	return values[min(len(values)-1, int(q*float64(len(values))))]
}

// drive keeps one request in flight on each connection for as long as more allows, and then waits
// for every reply, so that the ledger is whole when it returns.
func drive(ctx context.Context, srv *server, w workload, connections int, more func() bool) (all replies, err error) {
	group, ctx := errgroup.WithContext(ctx)
	each := make([]replies, connections)
	for i := range each {
		group.Go(func() error {
			c, err := dial(ctx, srv.addr)
			if err != nil {
				return err
			}
			defer func() { _ = c.Close() }()
			call := w.open(srv.site, newRand())
			for body := []byte(nil); ctx.Err() == nil && more(); {
				body = call.next(body[:0])
				start := time.Now()
				status, reply, err := c.post(body)
				if err != nil {
					return err
				}
				latency := time.Since(start)
				if err := each[i].add(call.check(status, reply), latency); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	err = group.Wait()
	for _, r := range each {
		all.merge(r)
	}
	if err != nil {
		return all, fmt.Errorf("%s on %s: %w", w.name, srv.name, err)
	}
	return all, nil
}

func during(d time.Duration) func() bool {
	end := time.Now().Add(d)
	return func() bool { return time.Until(end) > 0 }
}

// driveExactly sends n requests, all of which must be served.
func driveExactly(ctx context.Context, srv *server, w workload, connections, n int) error {
	var sent atomic.Int64
	got, err := drive(ctx, srv, w, connections, func() bool { return sent.Add(1) <= int64(n) })
	if err == nil && len(got.served) != n {
		return fmt.Errorf("%s on %s: %d of %d requests were served: %w", w.name, srv.name, len(got.served), n, cmp.Or(got.firstFailure, errRefused))
	}
	return err
}

// verify reads every episode back, and fails unless it has the views that were acknowledged.
func verify(ctx context.Context, srv *server) error {
	var next atomic.Int64
	size := srv.site.episodesEach
	everything := workload{name: "the final counts", open: func(s *site, _ *rand.Rand) call {
		return readEpisodes(s, size, func(into []int) { countFrom(int(next.Add(1)-1)*size, into) })
	}}
	return driveExactly(ctx, srv, everything, 8, len(srv.site.contents))
}

// verifyAll verifies each server, and says so.
func verifyAll(ctx context.Context, servers ...*server) error {
	fmt.Println()
	for _, srv := range servers {
		if err := verify(ctx, srv); err != nil {
			return err
		}
		if n := srv.site.unanswered(); n > 0 {
			fmt.Printf("- %s: the final counts match the views acknowledged, give or take %s that got no definite answer.\n", srv.name, whole(n))
		} else {
			fmt.Printf("- %s: all %s final counts equal the views acknowledged.\n", srv.name, whole(len(srv.site.episodes)))
		}
	}
	return nil
}
