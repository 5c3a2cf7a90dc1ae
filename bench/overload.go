package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const overloadFactor = 10

// overload offers ten times what a server can serve, at a pace that does not wait for its replies.
func (l *lab) overload(ctx context.Context) error {
	window := 3 * l.Duration
	fmt.Printf("\nCapacity is the rate at %d connections. Requests then fall due at %d times that for %s, on %s open connections. "+
		"`offered` is what the load could send, given its share of the cores and the connections left idle, and `goodput` what was served in that time.\n",
		l.Connections[0], overloadFactor, window, whole(l.OverloadConnections))
	heading("store", "workload", "capacity/s", "offered", "goodput", "target", "served p50 ms", "served p99 ms",
		"refused", "refusal p50 ms", "refusal p99 ms", "target", "failed", "server MB")
	var last []*server
	for _, kind := range l.kinds() {
		var srv *server
		for _, w := range l.chosen(totals(), keyed(), hot()) {
			// A new server, so that its peak is this workload's.
			if srv != nil {
				if err := srv.app.Stop(); err != nil {
					return err
				}
			}
			var err error
			if srv, err = l.serveShared(ctx, kind); err != nil {
				return err
			}
			if err := l.overloadOne(ctx, srv, w, window); err != nil {
				return err
			}
		}
		if srv != nil {
			last = append(last, srv)
		}
	}
	return verifyAll(ctx, last...)
}

func (l *lab) overloadOne(ctx context.Context, srv *server, w workload, window time.Duration) error {
	if err := l.warmUp(ctx, srv, w, l.Connections[0]); err != nil {
		return err
	}
	capacity, err := measure(ctx, srv, w, l.Connections[0], l.Duration)
	if err != nil {
		return err
	}
	o := &offer{srv: srv, w: w, due: make(chan time.Time)}
	if err := o.run(ctx, l.OverloadConnections, overloadFactor*capacity.rate, window); err != nil {
		return fmt.Errorf("%s on %s: %w", w.name, srv.name, err)
	}
	used, err := usageOf(srv.pid)
	if err != nil {
		return err
	}
	if o.firstFailure != nil {
		log.Printf("%s on %s: the first failure was %v", w.name, srv.name, o.firstFailure)
	}
	ofCapacity := func(n int) float64 { return float64(n) / window.Seconds() / capacity.rate }
	refusals := []any{"", "", "none refused"}
	if p99 := quantile(o.refused, 0.99).Seconds(); p99 > 0 {
		refusals = []any{millis(quantile(o.refused, 0.5).Seconds()), millis(p99), atMost(p99*1000, 100, " ms")}
	}
	goodput := ofCapacity(o.servedInTime)
	line(slices.Concat([]any{
		srv.name, w.name, whole(capacity.rate), times(ofCapacity(o.sent)), times(goodput), atLeast(goodput, 0.8, "×"),
		millis(quantile(o.served, 0.5).Seconds()), millis(quantile(o.served, 0.99).Seconds()), whole(len(o.refused)),
	}, refusals, []any{whole(o.failed), whole(used.peak)})...)
	return nil
}

// An offer is an open loop: requests fall due by the clock. One that finds no idle connection is not sent.
type offer struct {
	srv *server
	w   workload
	end time.Time
	due chan time.Time

	mu sync.Mutex
	replies
	sent, servedInTime int
}

// run returns once every request that was sent has its answer.
func (o *offer) run(ctx context.Context, connections int, rate float64, window time.Duration) error {
	group, ctx := errgroup.WithContext(ctx)
	// Connecting inside the window would take the cores from the requests.
	var opening errgroup.Group
	opening.SetLimit(64)
	for range connections {
		opening.Go(func() error {
			c, err := dial(ctx, o.srv.addr)
			if err != nil {
				return err
			}
			// A server soon drops a connection that has never spoken.
			_, _, err = c.post([]byte(`{"query":"{__typename}"}`))
			group.Go(func() error { return o.send(ctx, c) })
			return err
		})
	}
	if err := opening.Wait(); err != nil {
		close(o.due)
		return errors.Join(err, group.Wait())
	}
	start, issued := time.Now(), 0
	o.end = start.Add(window)
	for now := start; now.Before(o.end) && ctx.Err() == nil; now = time.Now() {
		for ; float64(issued) < rate*now.Sub(start).Seconds(); issued++ {
			select {
			case o.due <- now:
			default:
			}
		}
		time.Sleep(time.Millisecond)
	}
	close(o.due)
	return group.Wait()
}

// send serves one connection, and replaces it if the server hangs up.
func (o *offer) send(ctx context.Context, c *conn) error {
	defer func() { _ = c.Close() }()
	call := o.w.open(o.srv.site, newRand())
	var body []byte
	for due := range o.due {
		body = call.next(body[:0])
		status, reply, err := c.post(body)
		verdict := errors.Join(errFailed, err)
		if err == nil {
			verdict = call.check(status, reply)
		}
		if err := o.record(verdict, due); err != nil {
			return err
		}
		if err != nil || c.closing {
			_ = c.Close()
			fresh, err := dial(ctx, o.srv.addr)
			if err != nil {
				return err
			}
			c = fresh
		}
	}
	return nil
}

func (o *offer) record(verdict error, due time.Time) error {
	now := time.Now()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sent++
	if verdict == nil && now.Before(o.end) {
		o.servedInTime++
	}
	return o.add(verdict, now.Sub(due))
}
