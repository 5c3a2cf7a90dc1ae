package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"viewcount/internal/testkit/apptest"
)

// The answers that a view can get, beside an error that no fault excuses.
const (
	counted        = "COUNTED"
	pending        = "PENDING"
	alreadyApplied = "ALREADY_APPLIED"
	unavailable    = "UNAVAILABLE"
	outcomeUnknown = "OUTCOME_UNKNOWN"
	noAnswer       = "no answer"
	noConnection   = "no connection"
)

// A client waits for pause before it sends again, and backs off to maxPause while it has no definite answer.
const pause, maxPause = 100 * time.Millisecond, 2 * time.Second

type view struct {
	counter
	Key  string `json:"idempotencyKey,omitempty"`
	Tags []tag  `json:"tags,omitempty"`
}

// clients count views through servers. Those with keys resend until they get a definite answer, and
// the others send once. Both share services, so that their views meet in the same batches.
type clients struct {
	servers        []*apptest.Server
	keyed, keyless tally
	keys           atomic.Int64
	// pace is a keyed client's wait between new views.
	pace time.Duration
	// tagged gives views their tags, which the servers must declare.
	tagged bool
	// watch, while set, is told how long each request took.
	watch atomic.Pointer[func(time.Duration)]

	mu      sync.Mutex
	answers map[string]int64
}

// start runs workers of each kind. The result stops new views, and waits for the open ones.
func (c *clients) start(ctx context.Context, seed uint64, workers int) (stop func()) {
	fresh, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for rng := newRand(seed, "keyed", worker); sleep(fresh, c.pace) == nil; {
				c.sendKeyed(ctx, rng, c.pick(rng), someViews(rng, "keyed"))
			}
		})
		wg.Go(func() {
			for rng := newRand(seed, "keyless", worker); sleep(fresh, pause) == nil; {
				views := someViews(rng, "keyless")
				for i, answer := range c.send(ctx, c.pick(rng), views) {
					c.keyless.add(views[i].counter, fateOf(answer))
				}
			}
		})
	}
	return func() {
		cancel()
		wg.Wait()
	}
}

func (c *clients) pick(rng *rand.Rand) *apptest.Server { return c.servers[rng.IntN(len(c.servers))] }

func someViews(rng *rand.Rand, kind string) []view {
	service := []string{"webtoon", "novel", "video", "웹소설"}[rng.IntN(4)]
	views := make([]view, 1+rng.IntN(8))
	for i := range views {
		views[i].counter = someCounter(rng, service, kind)
	}
	return views
}

// someCounter is hot half of the time, to contend, and otherwise cold, so that few views in doubt
// widen its bounds.
func someCounter(rng *rand.Rand, service, kind string) counter {
	n := rng.IntN([]int{4, 1000}[rng.IntN(2)])
	return counter{service, fmt.Sprint(kind, "-", n%10), fmt.Sprint(n/10, "화")}
}

// sendKeyed gives the views keys and sends them, first to server, until each has a definite answer.
// It resends some that already have one, as a client does whose answer was lost on the way.
func (c *clients) sendKeyed(ctx context.Context, rng *rand.Rand, server *apptest.Server, views []view) {
	for i := range views {
		views[i].Key = fmt.Sprint("key-", c.keys.Add(1))
	}
	for wait := pause; ; wait = min(2*wait, maxPause) {
		var again []view
		for i, answer := range c.send(ctx, server, views) {
			if fateOf(answer) != acknowledged || answer == pending && rng.IntN(2) == 0 || rng.IntN(100) == 0 {
				again = append(again, views[i])
			} else {
				c.keyed.add(views[i].counter, acknowledged)
			}
		}
		if again == nil || sleep(ctx, wait) != nil {
			return
		}
		views, server = again, c.pick(rng)
	}
}

func fateOf(answer string) fate {
	switch answer {
	case counted, pending, alreadyApplied:
		return acknowledged
	case unavailable, noConnection:
		return refused
	default:
		return inDoubt
	}
}

// send sends views once, and returns each one's answer.
func (c *clients) send(ctx context.Context, server *apptest.Server, views []view) []string {
	if c.tagged {
		views = withTags(views)
	}
	watch, start := c.watch.Load(), time.Now()
	response, err := server.Post(ctx, apptest.Request{
		Query:     `mutation($views: [ViewInput!]!) { incrementViews(views: $views) { outcome } }`,
		Variables: map[string]any{"views": views},
	})
	if watch != nil {
		(*watch)(time.Since(start))
	}
	answers := make([]string, len(views))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.answers == nil {
		c.answers = map[string]int64{}
	}
	for i := range answers {
		answers[i] = answerTo(i, response, err)
		c.answers[answers[i]]++
	}
	return answers
}

func answerTo(i int, response apptest.Response, err error) string {
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return noConnection
	}
	if err != nil {
		return noAnswer
	}
	for _, e := range response.Errors {
		if len(e.Path) < 2 || e.Path[1] == float64(i) {
			return e.Extensions.Code
		}
	}
	var data struct{ IncrementViews []struct{ Outcome string } }
	if json.Unmarshal(response.Data, &data) != nil || i >= len(data.IncrementViews) {
		return "a malformed reply"
	}
	return data.IncrementViews[i].Outcome
}

// seen returns how often each answer was given.
func (c *clients) seen() map[string]int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.answers)
}

func (c *clients) acknowledged() int64 {
	return c.keyed.total(acknowledged) + c.keyless.total(acknowledged)
}

// unexpected returns an error for each answer that no fault excuses.
func unexpected(answers map[string]int64) (errs []error) {
	for answer, n := range answers {
		if fateOf(answer) == inDoubt && answer != outcomeUnknown && answer != noAnswer {
			errs = append(errs, fmt.Errorf("%d views were answered %q", n, answer))
		}
	}
	return errs
}
