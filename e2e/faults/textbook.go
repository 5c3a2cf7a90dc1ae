package main

import (
	"context"
	"errors"
	"sync"

	"github.com/gocql/gocql"
)

// The services of the two textbook clients.
const (
	retrying = "textbook-retrying"
	oneShot  = "textbook-one-shot"
)

// textbook clients send each view straight to Cassandra, as one counter update. They meet the same
// faults as the servers, and show that the suite can see drift.
type textbook struct {
	session           *gocql.Session
	table             string
	retrying, oneShot tally
}

// start runs workers of each kind. The result stops new views, and waits for the open ones.
func (t *textbook) start(ctx context.Context, seed uint64, workers int) (stop func()) {
	fresh, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for rng := newRand(seed, "retrying", worker); sleep(fresh, pause) == nil; {
				c := someCounter(rng, retrying, "content")
				for t.send(ctx, c) != acknowledged {
					if sleep(ctx, pause) != nil {
						return
					}
				}
				t.retrying.add(c, acknowledged)
			}
		})
		wg.Go(func() {
			for rng := newRand(seed, "one-shot", worker); sleep(fresh, pause) == nil; {
				c := someCounter(rng, oneShot, "content")
				t.oneShot.add(c, t.send(ctx, c))
			}
		})
	}
	return func() {
		cancel()
		wg.Wait()
	}
}

func (t *textbook) send(ctx context.Context, c counter) fate {
	err := t.session.Query(`UPDATE `+t.table+` SET view_count = view_count + 1 WHERE service_id = ? AND content_id = ? AND episode_id = ?`,
		c.Service, c.Content, c.Episode).WithContext(ctx).Exec()
	switch {
	case err == nil:
		return acknowledged
	case errors.Is(err, gocql.ErrNoConnections), errors.As(err, new(*gocql.RequestErrUnavailable)):
		return refused
	default:
		return inDoubt
	}
}
