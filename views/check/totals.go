package check

import (
	"context"
	"maps"
	"slices"

	"viewcount/internal/ground/batch"
	"viewcount/views"
)

const (
	page = 10_000
	// A group of contents is read while it takes no views, so it is bounded in both.
	contentsPerGroup, episodesPerGroup = 500, 20_000
	// quickReadings is how often a content that differs is read again before its views are held back for it.
	quickReadings = 3
)

// A sum is that of a content's episodes.
type sum struct {
	views    int64
	episodes int
}

// checkTotals returns each content's sum, as it first read it.
func (c *checker) checkTotals(ctx context.Context) (map[string]sum, error) {
	sums, totals := map[string]sum{}, map[string]int64{}
	err := c.scan(ctx, "", func(count views.Count) {
		sums[count.Content] = sum{sums[count.Content].views + count.Views, sums[count.Content].episodes + 1}
	})
	delete(sums, "") // another program's row, which no id can name
	for after, more := "", true; more && err == nil; {
		var listed []views.Count
		listed, err = c.store.Contents(ctx, c.service, "", after, page)
		for _, total := range listed {
			after, totals[total.Content] = total.Content, total.Views
			sums[after] = sum{sums[after].views, sums[after].episodes} // a total without episodes is compared too
		}
		more = len(listed) == page
	}
	if err != nil {
		return nil, err
	}
	c.Contents += len(sums)

	suspects := slices.DeleteFunc(slices.Sorted(maps.Keys(sums)), func(content string) bool {
		total, listed := totals[content]
		return listed && total == sums[content].views
	})
	for done := 0; done < len(suspects); {
		c.Progress("totals", done, len(suspects))
		end := done
		for episodes := 0; end < min(len(suspects), done+contentsPerGroup) && episodes < episodesPerGroup; end++ {
			episodes += sums[suspects[end]].episodes
		}
		if err := c.checkGroup(ctx, slices.Clone(suspects[done:end]), totals); err != nil {
			return nil, err
		}
		done = end
	}
	if shortfall, err := c.store.Shortfall(ctx, c.service); shortfall == 0 || err != nil {
		return sums, err
	}
	return sums, c.examine(ctx, []string{}, "The service's total differed from the sum of its contents.", func(ctx context.Context) ([]Drift, []views.Delta, error) {
		// An earlier mend may be counted twice for a moment.
		var shortfall int64
		err := c.jobs.Read(ctx, c.service, views.Selection{Contents: []string{""}}, func(ctx context.Context) (err error) {
			shortfall, err = c.store.Shortfall(ctx, c.service)
			return err
		})
		if shortfall == 0 {
			return nil, nil, err
		}
		return []Drift{{Service: c.service, Missing: shortfall}}, []views.Delta{{By: shortfall}}, err
	})
}

func (c *checker) scan(ctx context.Context, content string, yield func(views.Count)) error {
	for after := (views.Key{}); ; {
		counts, err := c.store.Scan(ctx, c.service, content, after, page)
		for _, count := range counts {
			after = count.Key
			yield(count)
		}
		if err != nil || len(counts) < page || after == (views.Key{}) {
			return err
		}
	}
}

// differences returns the mend of each content whose total is not its sum, or has no row yet.
func (c *checker) differences(ctx context.Context, contents []string, listed map[string]int64) ([]views.Delta, error) {
	totals, err := c.store.Totals(ctx, c.service, contents)
	if err != nil {
		return nil, err
	}
	mends := make([]views.Delta, len(contents))
	err = batch.Each(len(contents), 16, func(i int) error {
		mends[i] = views.Delta{Key: views.Key{Content: contents[i]}, By: -totals[i]}
		return c.scan(ctx, contents[i], func(count views.Count) { mends[i].By += count.Views })
	})
	return slices.DeleteFunc(mends, func(d views.Delta) bool {
		_, hasRow := listed[d.Content]
		return d.By == 0 && hasRow
	}), err
}

func (c *checker) checkGroup(ctx context.Context, contents []string, listed map[string]int64) error {
	// Most differ only by the views that came between the two reads. One that differs by the same twice
	// has drifted, and more readings would only cost.
	var last []views.Delta
	for range quickReadings {
		mends, err := c.differences(ctx, contents, listed)
		if len(mends) == 0 || err != nil {
			return err
		}
		if slices.Equal(mends, last) {
			break
		}
		last, contents = mends, contents[:0]
		for _, d := range mends {
			contents = append(contents, d.Content)
		}
	}
	return c.examine(ctx, contents, "Running totals differed from the sums of their episodes.", func(ctx context.Context) (drifts []Drift, mends []views.Delta, err error) {
		err = c.jobs.ReadStill(ctx, c.service, views.Selection{Contents: contents}, func(ctx context.Context) (err error) {
			mends, err = c.differences(ctx, contents, listed)
			return err
		})
		for _, d := range mends {
			if d.By != 0 {
				drifts = append(drifts, Drift{Service: c.service, Key: d.Key, Missing: d.By})
			}
		}
		return drifts, append([]views.Delta(nil), mends...), err
	})
}
