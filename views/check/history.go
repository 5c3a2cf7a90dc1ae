package check

import (
	"context"
	"maps"
	"slices"

	"viewcount/views"
	"viewcount/views/audit"
	"viewcount/views/correct"
)

// checkHistory looks for episodes whose history holds more than their count. A correction of format 2 could
// take a view from the count, as an undated one, while the view's history was still on its way.
func (c *checker) checkHistory(ctx context.Context, sums map[string]sum) error {
	kept, err := c.jobs.Retention.Kept(ctx)
	if err != nil || c.jobs.Retention.First() == 0 { // no server has run
		return err
	}
	// Each key has its latest such correction that took undated views. Later ones have a Turn.
	takings, suspects := map[views.Key]audit.Record{}, map[string]bool{}
	err = c.jobs.Trail.Each(ctx, c.service, func(r audit.Record) {
		if _, later := takings[r.Key]; !later && r.Turn == 0 && r.TakesUndated() {
			takings[r.Key], suspects[r.Key.Content] = r, true
		}
	})
	if err != nil {
		return err
	}
	dated := map[string]int64{}
	if err := c.store.Sums(ctx, c.service, views.Selection{Grain: views.ByContent}, kept, func(k views.Key, _ int, n int64) { dated[k.Content] += n }); err != nil {
		return err
	}
	for content, n := range dated {
		if n > sums[content].views {
			suspects[content] = true
		}
	}
	for i, content := range slices.Sorted(maps.Keys(suspects)) {
		c.Progress("history", i, len(suspects))
		below, err := c.seemsBelow(ctx, content, kept)
		if below && err == nil {
			err = c.examine(ctx, []string{content}, "A correction took views from the count and left them in the history.", func(ctx context.Context) ([]Drift, []views.Delta, error) {
				return c.overhangs(ctx, content, kept, takings)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// seemsBelow spares most contents a hold. It reads the history first, so live views seldom raise a suspicion.
func (c *checker) seemsBelow(ctx context.Context, content string, kept views.Intervals) (bool, error) {
	undated := map[views.Key]int64{}
	err := c.store.Sums(ctx, c.service, views.Selection{Grain: views.ByEpisode, Contents: []string{content}}, kept, func(k views.Key, _ int, n int64) { undated[k] -= n })
	if err == nil {
		err = c.scan(ctx, content, func(count views.Count) { undated[count.Key] += count.Views })
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(undated)), func(n int64) bool { return n < 0 }), err
}

// overhangs gives each count back what its history still holds, as if the correction had left those views
// whole. Where a move gave them to its target, the target gives them up.
func (c *checker) overhangs(ctx context.Context, content string, kept views.Intervals, takings map[views.Key]audit.Record) (drifts []Drift, mends []views.Delta, err error) {
	owed := map[views.Key]int64{} // by targets
	err = correct.EachUndated(ctx, c.jobs, c.store, c.service, views.Key{Content: content}, kept, func(d views.Delta) error {
		if d.By > 0 {
			return nil
		}
		cause, ofContent := takings[d.Key], takings[views.Key{Content: content}]
		if ofContent.At.After(cause.At) {
			cause = ofContent
		}
		drifts = append(drifts, Drift{Service: c.service, Key: d.Key, Missing: -d.By, Unexplained: cause.Kind == ""})
		if cause.Kind != "" {
			mends = append(mends, views.Delta{Key: d.Key, By: -d.By})
		}
		if cause.Kind == audit.Move {
			owed[cause.Target] -= d.By
		}
		return nil
	})
	for target, n := range owed {
		if err == nil {
			err = correct.EachUndated(ctx, c.jobs, c.store, c.service, target, kept, func(d views.Delta) error {
				mends = slices.Insert(mends, 0, views.Delta{Key: target, By: -max(min(n, d.By), 0)})
				return nil
			})
		}
	}
	return drifts, mends, err
}
