package reader

import (
	"context"
	"time"

	"viewcount/views"
)

// A Chart is a checked request for history, which can be read for any episode or content.
type Chart struct {
	reader *Reader
	starts []time.Time
	bounds views.Intervals // one more than starts
	where  views.Where
}

// Where returns the chart of only those views that a filter keeps.
func (ch Chart) Where(where views.Where) *Chart {
	return &Chart{ch.reader, ch.starts, ch.bounds, where}
}

// NewChart checks a request for the whole steps of a time zone that overlap [from, to).
// Whoever shows a chart asks [access.Policy.MaySeeHistory] first.
func (r *Reader) NewChart(from, to time.Time, step views.Step, timeZone string) (*Chart, error) {
	zone, err := r.zones.Load(timeZone)
	if err != nil {
		return nil, err
	}
	times, err := views.Boundaries(from, to, step, zone)
	if err != nil {
		return nil, err
	}
	chart := &Chart{reader: r, starts: times[:len(times)-1], bounds: make([]views.Slot, len(times))}
	for i, t := range times {
		chart.bounds[i] = views.SlotOf(t)
	}
	return chart, nil
}

// Read returns the history of an episode, of a content if key.Episode is "", or of the whole service if
// key is zero. The ids must have been checked.
func (ch *Chart) Read(ctx context.Context, service string, key views.Key) ([]views.Interval, error) {
	intervals := make([]views.Interval, len(ch.starts))
	for i, start := range ch.starts {
		intervals[i].Start = start
	}
	if err := ch.reader.sums(ctx, service, views.Select(key), ch.where, ch.bounds, func(_ views.Key, i int, n int64) { intervals[i].Views += n }); err != nil {
		return nil, err
	}
	return intervals, nil
}
