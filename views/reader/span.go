package reader

import (
	"context"
	"slices"
	"time"

	"viewcount/views"
)

// kept returns the slots [first, end) that may hold history. Earlier ones read as 0, deleted yet or not.
// The hour after this one may hold views from a server whose clock is ahead.
func (r *Reader) kept() (first, end views.Slot) {
	return r.retention.First().Hour().Slot(0), (views.SlotOf(r.now()).Hour() + 2).Slot(0)
}

// HistorySince returns the start of the history that is kept.
func (r *Reader) HistorySince() time.Time { return r.retention.First().Time() }

// HistoryLength returns the longest span that a read of history can cost.
func (r *Reader) HistoryLength() time.Duration {
	first, end := r.kept()
	return end.Time().Sub(first.Time())
}

// sums is [views.HistoryReader.Sums] over what is kept of the intervals, within the caller's share.
func (r *Reader) sums(ctx context.Context, service string, of views.Selection, where views.Where, in views.Intervals, yield func(views.Key, int, int64)) error {
	in = in.Clamp(r.kept())
	if from, to := in.Hours(); from == to {
		return nil
	}
	return r.scans.Do(ctx, func() error { return where.Sums(ctx, r.store, service, of, in, yield) })
}

// fewEpisodes of a content are looked up one by one, without asking whether they are neighbours.
const fewEpisodes = 16

// selections covers keys of one service and one grain in few reads: one for all the contents, or one for
// each content among the episodes. Its cost follows the number of keys, and not the contents' sizes.
func (r *Reader) selections(ctx context.Context, service string, keys []views.Key) (parts []views.Selection, err error) {
	keys = slices.Clone(keys)
	slices.SortFunc(keys, views.Key.Compare)
	keys = slices.Compact(keys)
	switch {
	case keys[0].Content == "":
		return []views.Selection{{Grain: views.ByService}}, nil
	case keys[0].Episode == "":
		return []views.Selection{{Grain: views.ByContent, Contents: contentsOf(keys)}}, nil
	}
	for len(keys) > 0 {
		low, n := keys[0], 0
		part := views.Selection{Grain: views.ByEpisode, Contents: []string{low.Content}}
		for ; n < len(keys) && keys[n].Content == low.Content; n++ {
			part.Episodes = append(part.Episodes, keys[n].Episode)
		}
		if high := keys[n-1]; n > fewEpisodes {
			// One pass costs less than a look-up for each, unless most of what it passes is not wanted.
			below, err := r.Scan(ctx, service, low.Content, high, 2*n)
			if err != nil {
				return nil, err
			}
			if len(below) < 2*n || below[2*n-1].Compare(low) <= 0 {
				part = views.Selection{Grain: views.ByEpisode, Span: views.Span{Low: low, High: high}}
			}
		}
		parts, keys = append(parts, part), keys[n:]
	}
	return parts, nil
}

// A Span is a checked request for the views between two times.
type Span struct {
	reader *Reader
	slots  views.Intervals
	where  views.Where
}

// Where returns the span of only those views that a filter keeps.
func (s Span) Where(where views.Where) *Span { return &Span{s.reader, s.slots, where} }

// NewSpan checks a request for the quarter hours that overlap [from, to).
// Whoever shows its views asks [access.Policy.MaySeeHistory] first.
func (r *Reader) NewSpan(from, to time.Time) (*Span, error) {
	if err := views.CheckRange(from, to); err != nil {
		return nil, err
	}
	return &Span{r, views.Intervals{views.SlotOf(from), views.SlotOf(to.Add(-time.Nanosecond)) + 1}, ""}, nil
}

// Read returns the views of each key, which must have been checked. The keys are all episodes, all
// contents, or the zero key of the whole service.
func (s *Span) Read(ctx context.Context, service string, keys []views.Key) ([]int64, error) {
	parts, err := s.reader.selections(ctx, service, keys)
	if err != nil {
		return nil, err
	}
	return s.read(ctx, service, keys, parts...)
}

// read takes the keys' views from parts that cover them.
func (s *Span) read(ctx context.Context, service string, keys []views.Key, parts ...views.Selection) ([]int64, error) {
	places, sums := make(map[views.Key]int, len(keys)), make([]int64, len(keys))
	for i, key := range keys {
		places[key] = i
	}
	for _, part := range parts {
		if err := s.reader.sums(ctx, service, part, s.where, s.slots, func(key views.Key, _ int, n int64) {
			if i, wanted := places[key]; wanted {
				sums[i] += n
			}
		}); err != nil {
			return nil, err
		}
	}
	for i, key := range keys {
		sums[i] = sums[places[key]] // a key may be repeated
	}
	return sums, nil
}
