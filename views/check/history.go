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
	// The sums are older than the history, so every content with live views would seem to be below it.
	maps.DeleteFunc(dated, func(content string, n int64) bool { return n <= sums[content].views })
	for contents := range slices.Chunk(slices.Sorted(maps.Keys(dated)), contentsPerGroup) {
		totals, err := c.store.Totals(ctx, c.service, contents)
		if err != nil {
			return err
		}
		for i, content := range contents {
			if dated[content] > totals[i] {
				suspects[content] = true
			}
		}
	}
	below, err := c.screen(ctx, slices.Sorted(maps.Keys(suspects)), kept)
	for i := 0; err == nil && i < len(below); i++ {
		err = c.examine(ctx, below[i:i+1], "A correction took views from the count and left them in the history.", func(ctx context.Context) ([]Drift, []views.Delta, error) {
			return c.overhangs(ctx, below[i], kept, takings)
		})
	}
	return err
}

// screen spares most contents a hold, and returns the others. An open write can put an episode below its
// history, but not for two readings with a barrier between them, which all of the contents pass together.
func (c *checker) screen(ctx context.Context, contents []string, kept views.Intervals) ([]string, error) {
	below := map[string][]string{} // episodes, by content
	for i, content := range contents {
		c.Progress("history", i, len(contents))
		var err error
		if below[content], err = c.seemBelow(ctx, content, kept); err != nil {
			return nil, err
		}
	}
	for reading := 1; ; reading++ {
		if contents = slices.DeleteFunc(contents, func(content string) bool { return len(below[content]) == 0 }); len(contents) == 0 || reading == quickReadings {
			return contents, nil
		}
		if _, err := c.jobs.Settle(ctx, c.service, contents); err != nil && views.CodeOf(err) != views.Unavailable {
			return nil, err
		}
		for _, content := range contents {
			again, err := c.seemBelow(ctx, content, kept)
			if err != nil {
				return nil, err
			}
			below[content] = slices.DeleteFunc(below[content], func(episode string) bool {
				_, still := slices.BinarySearch(again, episode)
				return !still
			})
		}
	}
}

// seemBelow returns episodes in order. It reads the history first, so live views seldom raise a suspicion.
func (c *checker) seemBelow(ctx context.Context, content string, kept views.Intervals) ([]string, error) {
	undated := map[string]int64{}
	err := c.store.Sums(ctx, c.service, views.Selection{Grain: views.ByEpisode, Contents: []string{content}}, kept, func(k views.Key, _ int, n int64) { undated[k.Episode] -= n })
	if err == nil {
		err = c.scan(ctx, content, func(count views.Count) { undated[count.Episode] += count.Views })
	}
	maps.DeleteFunc(undated, func(_ string, n int64) bool { return n >= 0 })
	return slices.Sorted(maps.Keys(undated)), err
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
