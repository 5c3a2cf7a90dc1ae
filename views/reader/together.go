package reader

import (
	"context"
	"slices"

	"viewcount/views"
)

// contentsPerSum keeps a large group from holding its place among the reads for long.
const contentsPerSum = 2000

// together adds up the views of some contents, which hold no repeats, in each interval.
func (r *Reader) together(ctx context.Context, service string, contents []string, where views.Where, in views.Intervals) ([]int64, error) {
	sums := make([]int64, len(in)-1)
	for chunk := range slices.Chunk(contents, contentsPerSum) {
		if err := r.sums(ctx, service, views.Selection{Grain: views.ByContent, Contents: chunk}, where, in, func(_ views.Key, i int, n int64) { sums[i] += n }); err != nil {
			return nil, err
		}
	}
	return sums, nil
}

func (r *Reader) days(in views.Intervals) int {
	from, to := in.Clamp(r.kept()).Days()
	return int(to - from)
}

// Days returns how many days' rows the span reads of each content.
func (s *Span) Days() int { return s.reader.days(s.slots) }

// Days returns how many days' rows the chart reads of each content.
func (ch *Chart) Days() int { return ch.reader.days(ch.bounds) }

// ReadTogether returns the sum over some contents, which hold no repeats.
func (s *Span) ReadTogether(ctx context.Context, service string, contents []string) (int64, error) {
	sums, err := s.reader.together(ctx, service, contents, s.where, s.slots)
	if err != nil {
		return 0, err
	}
	return sums[0], nil
}

// ReadTogether returns the history of some contents, which hold no repeats, as one.
func (ch *Chart) ReadTogether(ctx context.Context, service string, contents []string) ([]views.Interval, error) {
	sums, err := ch.reader.together(ctx, service, contents, ch.where, ch.bounds)
	intervals := make([]views.Interval, len(sums))
	for i, n := range sums {
		intervals[i] = views.Interval{Start: ch.starts[i], Views: n}
	}
	return intervals, err
}
