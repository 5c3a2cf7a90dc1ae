package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"viewcount/internal/testkit/apptest"
)

// The answers that a view can get, beside an error that no fault excuses.
const (
	counted        = "COUNTED"
	pending        = "PENDING"
	accepted       = "ACCEPTED"
	alreadyApplied = "ALREADY_APPLIED"
	repeatView     = "REPEAT_VIEW"
	unavailable    = "UNAVAILABLE"
	outcomeUnknown = "OUTCOME_UNKNOWN"
	noAnswer       = "no answer"
	noConnection   = "no connection"
)

// A client waits for pause before it sends again, and backs off to maxPause while it has no definite answer.
const pause, maxPause = 100 * time.Millisecond, 2 * time.Second

type view struct {
	counter
	Key    string `json:"idempotencyKey,omitempty"`
	Viewer string `json:"viewerId,omitempty"`
	Tags   []tag  `json:"tags,omitempty"`
	// deferred is the same for all the views of a request.
	deferred bool
}

// clients count views through servers. Those with keys resend until they get a definite answer, and
// those without send once. Viewers tap twice. All share services, so that their views meet in the same batches.
type clients struct {
	servers        []*apptest.Server
	keyed, keyless tally
	// tapped has one view for each viewer.
	tapped tally
	keys   atomic.Int64
	// bulk is the views that were sent only to fill a journal.
	bulk atomic.Int64
	// old is set while a release may be serving. It defers nothing, and can count a viewer twice.
	old atomic.Bool
	// pace is a keyed client's wait between new views.
	pace time.Duration
	// tagged gives views their tags, which the servers must declare.
	tagged bool
	// watch, while set, is told how long each request took.
	watch atomic.Pointer[func(time.Duration)]

	mu      sync.Mutex
	answers map[string]int64
}

// start runs workers with keys and without, and one for viewers. The result stops new views, and waits for the open ones.
func (c *clients) start(ctx context.Context, seed uint64, workers int) (stop func()) {
	fresh, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			for rng := newRand(seed, "keyed", worker); sleep(fresh, c.pace) == nil; {
				c.sendKeyed(ctx, rng, c.pick(rng), c.deferSome(rng, someViews(rng, "keyed")))
			}
		})
		wg.Go(func() {
			for rng := newRand(seed, "keyless", worker); sleep(fresh, pause) == nil; {
				c.sendKeyless(ctx, c.pick(rng), c.deferSome(rng, someViews(rng, "keyless")))
			}
		})
	}
	wg.Go(func() {
		for rng := newRand(seed, "tapped", 0); sleep(fresh, 2*pause) == nil; {
			if !c.old.Load() {
				c.tapTwice(ctx, rng, someViews(rng, "tapped"))
			}
		}
	})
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

// deferSome defers one list in three.
func (c *clients) deferSome(rng *rand.Rand, views []view) []view {
	return setDeferred(views, rng.IntN(3) == 0 && !c.old.Load())
}

func setDeferred(views []view, deferred bool) []view {
	for i := range views {
		views[i].deferred = deferred
	}
	return views
}

// giveKeys gives most views a UUID of version 7, some from a clock that is a year behind or a month ahead.
func (c *clients) giveKeys(rng *rand.Rand, views []view) []view {
	for i := range views {
		n, ms := c.keys.Add(1), time.Now().AddDate(0, []int{0, 0, 0, -12, 1}[rng.IntN(5)], 0).UnixMilli()
		if views[i].Key = fmt.Sprint("key-", n); rng.IntN(4) > 0 {
			views[i].Key = fmt.Sprintf("%08x-%04x-7000-8000-%012x", ms>>16, ms&0xffff, n)
		}
	}
	return views
}

// sendKeyless sends views once, and returns each one's answer.
func (c *clients) sendKeyless(ctx context.Context, server *apptest.Server, views []view) []string {
	answers := c.send(ctx, server, views)
	for i, answer := range answers {
		c.keyless.add(views[i].counter, fateOf(answer))
	}
	return answers
}

// sendKeyed gives the views keys, and insists on them.
func (c *clients) sendKeyed(ctx context.Context, rng *rand.Rand, server *apptest.Server, views []view) {
	c.insist(ctx, rng, server, c.giveKeys(rng, views), func(v view) { c.keyed.add(v.counter, acknowledged) })
}

// tapTwice gives each view a new viewer, and sends it to both servers at once, as a double tap behind a load
// balancer does. Either tap may have a key of its own, and either may be deferred.
func (c *clients) tapTwice(ctx context.Context, rng *rand.Rand, views []view) {
	for i := range views {
		views[i].Viewer = fmt.Sprint("viewer-", c.keys.Add(1))
	}
	var taps sync.WaitGroup
	for i := range 2 {
		tap, own := c.deferSome(rng, slices.Clone(views)), newRand(rng.Uint64(), "tap", i)
		if rng.IntN(2) == 0 {
			c.giveKeys(rng, tap)
		}
		taps.Go(func() { c.insist(ctx, own, c.servers[i%len(c.servers)], tap, func(view) {}) })
	}
	taps.Wait()
	for _, v := range views {
		c.tapped.add(v.counter, acknowledged)
	}
}

// insist sends views, first to server, until each has a definite answer. It resends some that already have one,
// as a client does whose answer was lost on the way. A deferred view may be resent as a direct one.
func (c *clients) insist(ctx context.Context, rng *rand.Rand, server *apptest.Server, views []view, answered func(view)) {
	for wait := pause; ; wait = min(2*wait, maxPause) {
		var again []view
		for i, answer := range c.send(ctx, server, views) {
			if fateOf(answer) != acknowledged || answer == pending && rng.IntN(2) == 0 || rng.IntN(100) == 0 {
				again = append(again, views[i])
			} else {
				answered(views[i])
			}
		}
		if again == nil || sleep(ctx, wait) != nil {
			return
		}
		views, server = setDeferred(again, again[0].deferred && rng.IntN(2) == 0), c.pick(rng)
	}
}

func fateOf(answer string) fate {
	switch answer {
	case counted, pending, accepted, alreadyApplied, repeatView:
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
	args := "views: $views"
	if views[0].deferred {
		args += ", deferred: true"
	}
	watch, start := c.watch.Load(), time.Now()
	response, err := server.Post(ctx, apptest.Request{
		Query:     `mutation($views: [ViewInput!]!) { incrementViews(` + args + `) { outcome } }`,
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

// acknowledged is the size of the run so far.
func (c *clients) acknowledged() int64 {
	return c.keyed.total(acknowledged) + c.keyless.total(acknowledged) + c.tapped.total(acknowledged) - c.bulk.Load()
}

// named has each episode that a client has sent.
func (c *clients) named() map[counter][fates]int64 {
	named := c.keyed.snapshot()
	maps.Copy(named, c.keyless.snapshot())
	maps.Copy(named, c.tapped.snapshot())
	return named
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
