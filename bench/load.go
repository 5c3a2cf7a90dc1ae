package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"viewcount/internal/testkit/apptest"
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
	servers := srv.all()
	group, running := errgroup.WithContext(ctx)
	each := make([]replies, min(connections, cmp.Or(w.mostConnections, connections)))
	for i := range each {
		group.Go(func() error {
			c, err := dial(running, servers[i%len(servers)].addr)
			if err != nil {
				return err
			}
			defer func() { _ = c.Close() }()
			if w.token != "" {
				c.authorize(w.token)
			}
			call := w.open(srv.site, newRand())
			for body := []byte(nil); running.Err() == nil && more(); {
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
			return running.Err()
		})
	}
	if err = group.Wait(); err == nil && w.deferred {
		err = awaitCounted(ctx, servers...)
	}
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

// ask sends a query that must succeed, and decodes its data.
func ask(ctx context.Context, srv *server, query string, data any) error {
	response, err := srv.app.Post(ctx, apptest.Request{Query: query})
	if err != nil {
		return err
	}
	if len(response.Errors) > 0 {
		return fmt.Errorf("%s on %s: %v", query, srv.name, response.Errors)
	}
	return json.Unmarshal(response.Data, data)
}
