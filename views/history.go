package views

import (
	"context"
	"slices"
	"time"
)

// An Interval is the views of one hour or day.
type Interval struct {
	Start time.Time
	Views int64
}

// A Chart is a checked request for history, which can be read for any episode or content.
type Chart struct {
	counter *Counter
	starts  []time.Time
	bounds  []Slot // one more than starts
}

// Chart checks a request for the whole hours or days of a time zone that overlap [from, to).
func (c *Counter) Chart(role Role, from, to time.Time, step Step, timeZone string) (*Chart, error) {
	if c.opts.PrivateHistory && role == Anonymous {
		return nil, Errorf(Forbidden, "this server keeps history private (--private-history); send its admin token as \"Authorization: Bearer\"")
	}
	zone, err := c.zones.load(timeZone)
	if err != nil {
		return nil, err
	}
	times, err := boundaries(from, to, step, zone)
	if err != nil {
		return nil, err
	}
	chart := &Chart{counter: c, starts: times[:len(times)-1], bounds: make([]Slot, len(times))}
	for i, t := range times {
		chart.bounds[i] = SlotOf(t)
	}
	return chart, nil
}

// Read returns the history of an episode or, if key.Episode is "", of a whole content.
// The ids must have been checked. Expired history reads as 0, deleted yet or not.
func (ch *Chart) Read(ctx context.Context, service string, key Key) ([]Interval, error) {
	c := ch.counter
	intervals := make([]Interval, len(ch.starts))
	for i, start := range ch.starts {
		intervals[i].Start = start
	}
	add := func(hour Hour, quarters Quarters) {
		for q, views := range quarters {
			if after, _ := slices.BinarySearch(ch.bounds, hour.Slot(q)+1); after > 0 && after <= len(intervals) {
				intervals[after-1].Views += views
			}
		}
	}

	// The hour after this one may hold views from a server whose clock is ahead.
	from := max(ch.bounds[0].Hour(), c.firstDay().Hour())
	to := min((ch.bounds[len(intervals)]-1).Hour(), SlotOf(c.now()).Hour()+1) + 1
	if from >= to {
		return intervals, nil
	}
	err := c.scans.pass(ctx, func() error {
		defer c.metrics.timeStore("history", time.Now())
		if key.Episode == "" {
			return c.store.ContentHistory(ctx, service, key.Content, from, to, add)
		}
		return c.store.History(ctx, service, Span{key, key}, from, to, func(_ Key, h Hour, q Quarters) { add(h, q) })
	})
	if err != nil {
		return nil, c.readFailed(err)
	}
	return intervals, nil
}
