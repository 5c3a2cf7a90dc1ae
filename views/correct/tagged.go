package correct

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"viewcount/views"
	"viewcount/views/job"
)

// Untagged views are the whole less the tagged, and no store reads both in one step. A view that arrived
// between the two reads would be taken under the wrong tags, and leave a slice below 0 for good.

// taggedDays returns the days in which the selection has tagged views, in order.
func (t *taking) taggedDays(ctx context.Context, slots views.Intervals) ([]views.Day, error) {
	days := map[views.Day]bool{}
	err := t.Store.TaggedSums(ctx, t.service, episodesOf(t.plan.Record.Key), slots, func(_ views.Key, _ views.Tags, i int, _ int64) {
		days[slots[i].Day()] = true
	})
	return slices.Sorted(maps.Keys(days)), err
}

// takeUntagged takes slots that had no tagged view a moment ago, and has the plan read again if one has come since.
func (t *taking) takeUntagged(ctx context.Context, slots views.Intervals) (err error) {
	r := t.plan.Record
	if r.Where != "" {
		return nil
	}
	var parts []views.Delta // a store may yield a quarter hour in several
	readErr := t.Store.Sums(ctx, t.service, episodesOf(r.Key), slots, func(k views.Key, i int, n int64) {
		if d := (views.Delta{Key: k, By: n, Slot: slots[i]}); r.Above != nil {
			parts = append(parts, d)
		} else if err == nil {
			err = t.add(ctx, d)
		}
	})
	if err = cmp.Or(err, readErr, t.addAimed(ctx, parts)); err != nil {
		return err
	}
	days, err := t.taggedDays(ctx, slots)
	if days != nil && err == nil {
		return job.ErrReadAgain
	}
	return err
}

// takeTagged takes one day's slots by combination. The content stands still only if its tagged views do not.
func (t *taking) takeTagged(ctx context.Context, slots views.Intervals) error {
	of := episodesOf(t.plan.Record.Key)
	var tagged, whole []views.Delta
	readTagged := func(ctx context.Context) (found []views.Delta, err error) {
		err = t.Store.TaggedSums(ctx, t.service, of, slots, func(k views.Key, tags views.Tags, i int, n int64) {
			found = append(found, views.Delta{Key: k, By: n, Slot: slots[i], Tags: tags})
		})
		return views.Combine(found, views.AsIs), err
	}
	readBoth := func(ctx context.Context) (err error) {
		if tagged, err = readTagged(ctx); err != nil {
			return err
		}
		whole = nil
		return t.Store.Sums(ctx, t.service, of, slots, func(k views.Key, i int, n int64) {
			whole = append(whole, views.Delta{Key: k, By: n, Slot: slots[i]})
		})
	}
	// Views are certain to be arriving in the latest slots, where a second look could miss one that is half written.
	moving := slots[len(slots)-1] >= views.SlotOf(t.Jobs.Now())
	if !moving {
		err := readBoth(ctx)
		again, againErr := readTagged(ctx)
		if err = cmp.Or(err, againErr); err != nil {
			return err
		}
		moving = !slices.Equal(tagged, again)
	}
	if moving {
		if err := t.Jobs.ReadStill(ctx, t.service, of, readBoth); err != nil {
			return err
		}
	}
	for _, d := range tagged {
		whole = append(whole, d, views.Delta{Key: d.Key, By: -d.By, Slot: d.Slot})
	}
	return t.addAimed(ctx, whole)
}
