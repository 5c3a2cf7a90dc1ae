package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"viewcount/internal/testkit/apptest"
)

const (
	adminToken = "admin-token-of-the-fault-suite"
	// The corrected episodes are in one service, and each has as many views, from before any fault.
	correctedService = "webtoon"
	seededViews      = 3
	correctionKinds  = 6
)

// A corrector is an admin who clears, moves and hides, and repeats each call until it has an answer.
// Its episodes share contents with the keyed clients', whose hottest ones it also clears and moves views to.
type corrector struct {
	// allowed is set once the store's format has corrections.
	allowed atomic.Bool
	stock   int
	tried   atomic.Int64 // corrections, whatever their answer
	// leaveOpen, if set, makes a fault of an episode's next write.
	leaveOpen func(context.Context, *rand.Rand, counter) (struck func() bool)

	// These belong to the running corrector until it has stopped.
	made    []correction
	hidden  map[string]bool
	retries int
	aimed   int // at an episode with an open write
	faults  []error
}

type correction struct {
	Reason string
	Views  int64
}

func correctedEpisode(n int) counter {
	return counter{correctedService, fmt.Sprint("keyed-", n%10), fmt.Sprint("corrected-", n, "화")}
}

// seed counts the views of as many episodes as may be corrected.
func (c *corrector) seed(ctx context.Context, clients *clients, seed uint64, episodes int) {
	c.stock, c.hidden = episodes, map[string]bool{}
	rng := newRand(seed, "corrected", 0)
	var views []view
	for n := range episodes * seededViews {
		views = append(views, view{counter: correctedEpisode(n / seededViews)})
	}
	for chunk := range slices.Chunk(views, 30) {
		clients.sendKeyed(ctx, rng, clients.pick(rng), chunk)
	}
}

// start corrects until the result is called, which waits for the open correction.
func (c *corrector) start(ctx context.Context, clients *clients, seed uint64, every time.Duration) (stop func()) {
	fresh, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for rng, n := newRand(seed, "corrector", 0), 0; n < c.stock && sleep(fresh, every) == nil; {
			if c.allowed.Load() {
				c.correct(ctx, clients, rng, n)
				n = int(c.tried.Add(1))
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

func (c *corrector) correct(ctx context.Context, clients *clients, rng *rand.Rand, n int) {
	e, reason := correctedEpisode(n), fmt.Sprint("correction-", n)
	hot := counter{e.Service, fmt.Sprint("keyed-", rng.IntN(4)), "0화"}
	var call string
	var views *int64 // nil until it is known
	kind, held := n%correctionKinds, int64(seededViews)
	if kind < 2 {
		held += c.addOpenViews(ctx, clients, rng, e)
	} else if kind < 4 { // The correction must wait for the journal.
		clients.sendKeyed(ctx, rng, clients.pick(rng), []view{{counter: e, deferred: true}})
		held++
	}
	switch kind {
	case 0, 2:
		call, views = fmt.Sprintf(`clearViews(contentId: %q, episodeId: %q, idempotencyKey: %q`, e.Content, e.Episode, reason), new(-held)
		clients.keyed.adjust(e, -held)
	case 1, 3:
		call, views = fmt.Sprintf(`moveEpisode(from: {contentId: %q, episodeId: %q}, to: {contentId: %q, episodeId: %q}, idempotencyKey: %q`,
			e.Content, e.Episode, hot.Content, hot.Episode, reason), new(held)
		clients.keyed.adjust(e, -held)
		clients.keyed.adjust(hot, held)
	case 4:
		c.hidden[e.Content] = !c.hidden[e.Content]
		call, views = fmt.Sprintf(`setHidden(contentId: %q, hidden: %t`, e.Content, c.hidden[e.Content]), new(int64(0))
	default:
		// Views keep arriving here, so only the answer can say how many were taken.
		call = fmt.Sprintf(`clearViews(contentId: %q, episodeId: %q, from: %q, to: %q, idempotencyKey: %q`, hot.Content, hot.Episode,
			time.Now().Add(-longestRun).Format(time.RFC3339), time.Now().Format(time.RFC3339), reason)
	}

	request := apptest.Request{Query: fmt.Sprintf(`mutation { it: %s, serviceId: %q, reason: %q) { views } }`, call, e.Service, reason), Token: adminToken}
	// One call in four is repeated after its answer, as if that was lost on the way.
	for range 1 + rng.IntN(4)/3 {
		answer, err := c.insist(ctx, clients, rng, request)
		switch {
		case err != nil:
			c.faults = append(c.faults, fmt.Errorf("%s): %w", call, err))
			return
		case views == nil:
			views = &answer
			clients.keyed.adjust(hot, answer)
		case answer != *views:
			c.faults = append(c.faults, fmt.Errorf("%s) was answered with %d views, not %d", call, answer, *views))
		}
	}
	c.made = append(c.made, correction{reason, *views})
}

// addOpenViews has views acknowledged whose write is not whole. The correction that follows must take them from
// the counts and from the history: its answer, the tally and the sums each show if it does not.
func (c *corrector) addOpenViews(ctx context.Context, clients *clients, rng *rand.Rand, e counter) int64 {
	if c.leaveOpen != nil {
		struck := c.leaveOpen(ctx, rng, e)
		defer func() {
			if struck() {
				c.aimed++
			}
		}()
	}
	views := slices.Repeat([]view{{counter: e}}, 1+rng.IntN(3))
	clients.sendKeyed(ctx, rng, clients.pick(rng), views)
	return int64(len(views))
}

// insist sends a correction to one server after another until it has an answer, and returns its views.
func (c *corrector) insist(ctx context.Context, clients *clients, rng *rand.Rand, request apptest.Request) (int64, error) {
	for ; ; c.retries++ {
		response, err := clients.pick(rng).Post(ctx, request)
		var data struct{ It *correction }
		if err == nil && json.Unmarshal(response.Data, &data) == nil && data.It != nil {
			return data.It.Views, nil
		}
		if answer := answerTo(0, response, err); !slices.Contains([]string{unavailable, outcomeUnknown, noAnswer, noConnection}, answer) {
			return 0, fmt.Errorf("it was answered %s: %+v", answer, response.Errors)
		}
		if err := sleep(ctx, 3*pause); err != nil {
			return 0, err
		}
	}
}

// A review is how the corrections stand on record. Their views are judged with the keyed clients'.
type review struct {
	made, aimed, retries int
	faults               []error
}

// review checks that each correction is on record once, that nothing else is but an upgrade's repairs, and
// that each content is hidden as last asked.
func (c *corrector) review(ctx context.Context, server *apptest.Server, upgraded bool) review {
	r := review{len(c.made), c.aimed, c.retries, c.faults}
	if c.made == nil {
		return r
	}
	contents := []string{}
	for content := range c.hidden {
		contents = append(contents, content)
	}
	var data struct {
		Corrections struct {
			Nodes []struct {
				correction
				Kind string
			}
		}
		Contents []struct {
			ContentID string
			Hidden    bool
		}
	}
	if err := retry(ctx, func() error {
		return ask(ctx, server, apptest.Request{
			Query: `query($service: ID!, $contents: [ID!]!) {
				corrections(serviceId: $service, first: 1000) { nodes { kind reason views } }
				contents(serviceId: $service, contentIds: $contents) { contentId hidden }
			}`,
			Variables: map[string]any{"service": correctedService, "contents": contents}, Token: adminToken,
		}, &data)
	}); err != nil {
		r.faults = append(r.faults, fmt.Errorf("reading the corrections: %w", err))
	}
	records := map[correction]int{}
	for _, record := range data.Corrections.Nodes {
		// An upgrade fills in totals, and changes no count.
		if records[record.correction]++; !slices.Contains(c.made, record.correction) && (!upgraded || record.Kind != "REPAIR" || record.Views != 0) {
			r.faults = append(r.faults, fmt.Errorf("nobody asked for the record %+v", record))
		}
	}
	for _, made := range c.made {
		if records[made] != 1 {
			r.faults = append(r.faults, fmt.Errorf("%s of %d views is on record %d times", made.Reason, made.Views, records[made]))
		}
	}
	for _, content := range data.Contents {
		if content.Hidden != c.hidden[content.ContentID] {
			r.faults = append(r.faults, fmt.Errorf("%s has hidden = %t, against the last call", content.ContentID, content.Hidden))
		}
	}
	return r
}
