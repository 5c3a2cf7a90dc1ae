package correct

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"viewcount/views"
	"viewcount/views/audit"
)

// daysPerRead bounds the history that a plan holds in memory.
const daysPerRead = 16

// plan stores the writes of a turn's job, and fills in its size. It negates each quarter hour as it is
// stored, so a view that arrives meanwhile is either taken whole or left whole.
func (c *Corrector) plan(service string, t turn) error {
	r := &t.Job.Record
	if r.Kind != audit.Clear && r.Kind != audit.Move {
		return nil
	}
	first, err := c.Retention.Advance(c.ctx)
	if err != nil {
		return err
	}
	// The hour after this one may hold views from a server whose clock is ahead.
	kept := views.Intervals{first.Slot(), (views.SlotOf(c.Now()).Hour() + 2).Slot(0)}
	from, to := kept[0], kept[1]
	if r.From != nil {
		from = max(from, views.SlotOf(*r.From))
	}
	if r.To != nil {
		to = min(to, views.SlotOf(r.To.Add(-time.Nanosecond))+1)
	}

	dated := map[string]int64{}
	for from < to {
		end := min(to, (from.Day() + daysPerRead).Slot())
		held, err := c.readSlots(service, r.Key, from, end)
		if err != nil {
			return err
		}
		for _, d := range held {
			dated[d.Episode] += d.By
		}
		if err := c.planTaking(service, t, held); err != nil {
			return err
		}
		from = end
	}
	if r.From != nil || r.To != nil {
		return nil
	}
	held, err := c.readUndated(service, r.Key, kept, dated)
	if err != nil {
		return err
	}
	if err := c.planTaking(service, t, held); err != nil || r.Kind != audit.Move {
		return err
	}
	return c.checkTarget(service, *r)
}

// checkTarget refuses a move that would bring its target close to wrapping. A move leaves the service's
// sums as they are, so their limit lets it pass even where an adopted table is past that limit.
func (c *Corrector) checkTarget(service string, r audit.Record) error {
	held, err := c.store.Counts(c.ctx, service, []views.Key{r.Target})
	if err == nil && r.Target.Content != r.Key.Content {
		var total []int64
		total, err = c.store.Totals(c.ctx, service, []string{r.Target.Content})
		held = append(held, total...)
	}
	for _, n := range held {
		after := float64(n) + float64(r.Views)
		if err == nil && r.Views != 0 && (after > 0) == (r.Views > 0) && math.Abs(after) >= views.MaxViews {
			err = views.Errorf(views.BadInput, "the move would take its target to %.4g, which leaves too little headroom in 64 bits; the limit is ±%.4g", after, float64(views.MaxViews))
		}
	}
	return err
}

// readSlots returns what an episode or a content holds in [from, to), in order of time, so that each part
// of the plan touches few days.
func (c *Corrector) readSlots(service string, key views.Key, from, to views.Slot) ([]views.Delta, error) {
	slots := make(views.Intervals, to-from+1)
	for i := range slots {
		slots[i] = from + views.Slot(i)
	}
	var held []views.Delta
	err := c.store.Sums(c.ctx, service, episodesOf(key), slots, func(k views.Key, i int, n int64) {
		held = append(held, views.Delta{Key: k, By: n, Slot: slots[i]})
	})
	held = slices.DeleteFunc(views.Combine(held, views.AsIs), func(d views.Delta) bool { return d.By == 0 })
	slices.SortStableFunc(held, func(a, b views.Delta) int { return cmp.Compare(a.Slot, b.Slot) })
	return held, err
}

func episodesOf(key views.Key) views.Selection {
	of := views.Select(key)
	of.Grain = views.ByEpisode
	return of
}

// planTaking adds to a plan the writes that take these views away, and that a move gives them to its
// target with. A write is atomic within one content. Between two, the views are taken first, so they are
// never counted twice.
func (c *Corrector) planTaking(service string, t turn, held []views.Delta) error {
	r := &t.Job.Record
	var parts [][]views.Delta
	for chunk := range slices.Chunk(held, deltasPerPart/2) {
		var taken, given []views.Delta
		for _, d := range chunk {
			taken = append(taken, views.Delta{Key: d.Key, By: -d.By, Slot: d.Slot})
			if r.Kind == audit.Move {
				given = append(given, views.Delta{Key: r.Target, By: d.By, Slot: d.Slot})
				r.Views += d.By
			} else {
				r.Views -= d.By
			}
		}
		// A clearing can widen the service's sums, as when it takes away negative hours.
		release, err := c.Ingester.ReserveHeadroom(c.ctx, service, views.Write{Deltas: slices.Concat(taken, given)})
		if err != nil {
			return err
		}
		release()
		if given == nil || r.Target.Content == r.Key.Content {
			parts = append(parts, append(taken, given...))
		} else {
			parts = append(parts, taken, given)
		}
	}
	return c.storeParts(service, t, parts)
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
