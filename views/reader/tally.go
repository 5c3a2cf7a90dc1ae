package reader

import (
	"cmp"
	"context"
	"slices"
	"time"

	"viewcount/views"
)

// Stored answers a tally, in order. Every read behind an import's checks is made here.
func (r *Reader) Stored(ctx context.Context, t views.Tally) ([]int64, error) {
	err := r.policy.CheckService(t.Service)
	keys, contents := make([]views.Key, len(t.Cells)), make([]string, len(t.Cells))
	for i, c := range t.Cells {
		if keys[i], contents[i] = c.Key, c.Content; t.Of == views.ContentTotal {
			err = cmp.Or(err, views.CheckID("contentId", c.Content))
		} else {
			err = cmp.Or(err, c.Check())
		}
	}
	if err != nil || len(keys) == 0 {
		return nil, err
	}
	distinct := slices.Compact(slices.Sorted(slices.Values(contents)))
	if t.Settled {
		if _, err := r.jobs.Settle(ctx, t.Service, distinct); err != nil {
			return nil, err
		}
	}
	switch t.Of {
	case views.ContentTotal:
		return r.store.Totals(ctx, t.Service, contents)
	case views.SlotViews:
		return r.slotViews(ctx, t)
	case views.UndatedViews:
		return r.undatedViews(ctx, t.Service, keys, distinct)
	default:
		return r.store.Counts(ctx, t.Service, keys)
	}
}

func spanOf(keys []views.Key) views.Span {
	return views.Span{Low: slices.MinFunc(keys, views.Key.Compare), High: slices.MaxFunc(keys, views.Key.Compare)}
}

// slotViews reads, for each day, from the lowest of its keys to the highest.
func (r *Reader) slotViews(ctx context.Context, t views.Tally) ([]int64, error) {
	type cell struct {
		views.Key
		views.Slot
		views.Tags
	}
	places, days := map[cell]int{}, map[views.Day][]views.Key{}
	for i, c := range t.Cells {
		slot := views.SlotOf(time.Unix(c.At, 0))
		places[cell{c.Key, slot, c.Tags}], days[slot.Day()] = i, append(days[slot.Day()], c.Key)
	}
	stored := make([]int64, len(t.Cells))
	for day, keys := range days {
		// The tagged are read first, so that a view between the two reads cannot make the untagged seem too few.
		slots := views.EachSlot(day.Slot(), (day + 1).Slot())
		if err := r.store.TaggedSums(ctx, t.Service, views.Selection{Grain: views.ByEpisode, Span: spanOf(keys)}, slots, func(key views.Key, tags views.Tags, at int, n int64) {
			if i, wanted := places[cell{key, slots[at], tags}]; wanted {
				stored[i] += n
			}
			if i, wanted := places[cell{key, slots[at], ""}]; wanted {
				stored[i] -= n
			}
		}); err != nil {
			return nil, err
		}
		if err := r.store.History(ctx, t.Service, spanOf(keys), day.Hour(), (day + 1).Hour(), func(key views.Key, hour views.Hour, quarters views.Quarters) {
			for q, n := range quarters {
				if i, wanted := places[cell{key, hour.Slot(q), ""}]; wanted {
					stored[i] += n
				}
			}
		}); err != nil {
			return nil, err
		}
	}
	return stored, nil
}

// undatedViews reads the history first, so that a view between the two reads cannot make them seem too few.
func (r *Reader) undatedViews(ctx context.Context, service string, keys []views.Key, contents []string) ([]int64, error) {
	dated := make(map[views.Key]int64, len(keys))
	first, end := r.kept()
	of := views.Selection{Grain: views.ByEpisode, Contents: contents}
	if len(contents) == 1 { // it may have far more episodes than these
		of.Contents, of.Span = nil, spanOf(keys)
	}
	if err := r.sums(ctx, service, of, "", views.Intervals{first, end}, func(key views.Key, _ int, n int64) { dated[key] += n }); err != nil {
		return nil, err
	}
	counts, err := r.store.Counts(ctx, service, keys)
	for i := range counts {
		counts[i] -= dated[keys[i]]
	}
	return counts, err
}
