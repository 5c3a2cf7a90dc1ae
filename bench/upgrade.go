package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"viewcount/internal/testkit/apptest"
)

// upgrade moves a Cassandra store of format 1 to the newest format, under traffic.
func (l *lab) upgrade(ctx context.Context) error {
	d := large(l.Episodes)
	s, err := l.store(ctx, "cassandra", d.at(apptest.Format1))
	if err != nil {
		return err
	}
	s.program = l.program
	delete(l.seeded, s.kind+d.at(apptest.Format1).name)
	srv, err := l.serve(ctx, s)
	if err != nil {
		return err
	}
	for _, w := range []workload{rush(), page()} {
		if err := l.warmUp(ctx, srv, w, l.Connections[0]); err != nil {
			return err
		}
	}

	// There are enough connections that a pause of some seconds stops no view from being sent.
	streams := []*stream{
		{w: rush(), rate: l.ViewRate / 2, connections: int(l.ViewRate * 3)},
		{w: page(), rate: l.ViewRate / 50, connections: 32},
		{w: totals(), rate: 1, connections: 4},
	}
	var took time.Duration
	var over atomic.Bool
	upgraded := make(chan error, 1)
	if err := offer(ctx, srv, func() func() bool {
		go func() {
			start := time.Now()
			_, err := output(l.program.Command(ctx, append([]string{"upgrade"}, s.flags...)...))
			took = time.Since(start)
			time.Sleep(2 * time.Second) // for the server to follow
			over.Store(true)
			upgraded <- err
		}()
		return func() bool { return !over.Load() }
	}, streams...); err != nil {
		return err
	}
	if err := <-upgraded; err != nil {
		return fmt.Errorf("upgrade: %w", err)
	}
	l.say("`viewcount upgrade` took %.0f s for %s episodes in %s contents. The longest view is the longest pause of writes.",
		took.Seconds(), whole(len(s.site.episodes)), whole(len(s.site.contents)))
	l.printStreams(streams...)
	if err := errors.Join(l.verifyAll(ctx, srv), l.flush(ctx, s)); err != nil {
		return err
	}
	l.seeded[s.kind+d.name] = s
	return nil
}
