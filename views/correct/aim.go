package correct

import (
	"context"
	"slices"

	"viewcount/views"
)

// addAimed takes what a clearing's where and above pick of some quarter hours, which it is given whole.
func (t *taking) addAimed(ctx context.Context, found []views.Delta) error {
	r := t.plan.Record
	picks := r.Where.Matcher()
	found = slices.DeleteFunc(views.Combine(found, views.AsIs), func(d views.Delta) bool { return !picks(d.Tags) })
	for len(found) > 0 {
		n := 1
		for n < len(found) && found[n].Key == found[0].Key && found[n].Slot == found[0].Slot {
			n++
		}
		if r.Above != nil {
			keepExcess(found[:n], *r.Above)
		}
		for _, d := range found[:n] {
			if d.By == 0 {
				continue
			}
			if err := t.add(ctx, d); err != nil {
				return err
			}
		}
		found = found[n:]
	}
	return nil
}

// keepExcess leaves of one quarter hour's combinations only their views beyond above, between them. It cuts
// the largest down to one level, since false views tend to share their tags and real ones to differ.
func keepExcess(quarter []views.Delta, above int64) {
	var sum, tallest int64
	for _, d := range quarter {
		sum, tallest = sum+d.By, max(tallest, d.By)
	}
	beyond := func(level int64) (n int64) {
		for _, d := range quarter {
			n += max(d.By, level) - level
		}
		return n
	}
	// The lowest level with no more than the excess beyond it.
	excess, level := max(sum, above)-above, tallest
	for low := int64(0); low < level; {
		if middle := low + (level-low)/2; beyond(middle) <= excess {
			level = middle
		} else {
			low = middle + 1
		}
	}
	odd := excess - beyond(level)
	for i, d := range quarter {
		if quarter[i].By = max(d.By, level) - level; odd > 0 && d.By >= level {
			quarter[i].By, odd = quarter[i].By+1, odd-1
		}
	}
}
