package reader

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"viewcount/views"
)

// An episodeHour names an episode by its place in a page.
type episodeHour struct {
	hour  views.Hour
	place int32
	tags  views.Tags
}

// nameTags emits the names of the tags that are declared, or that the services' history has. It comes before
// any row, since a file's columns do.
func (e *export) nameTags(ctx context.Context, services []string) error {
	names, seen := map[string]bool{}, map[views.Tags]bool{}
	for _, d := range e.policy.Tags() {
		names[d.Name] = true
	}
	for _, service := range services {
		// Days are far cheaper to read than slots, and miss only a tag whose views cancel out in each.
		first, end := e.kept()
		days := views.Intervals{first}
		for day := first.Day() + 1; day <= end.Day()+1; day++ {
			days = append(days, day.Slot())
		}
		if err := e.scans.Do(ctx, func() error {
			return e.store.TaggedSums(ctx, service, views.Selection{Grain: views.ByService}, days, func(_ views.Key, tags views.Tags, _ int, _ int64) { seen[tags] = true })
		}); err != nil {
			return err
		}
	}
	for tags := range seen {
		for name := range tags.All() {
			names[name] = true
		}
	}
	if e.tagged = len(names) > 0; !e.tagged {
		return nil
	}
	return e.emit(views.Frame{Service: services[0], TagNames: slices.Sorted(maps.Keys(names))})
}

// addHistory adds a row for each slot and combination of tags of a page's episodes, hour by hour, and then an undated row for each
// remainder. So an episode's rows still add up to its total. A span has only its slots.
func (e *export) addHistory(ctx context.Context, page []views.Count) error {
	first, err := e.retention.Advance(ctx)
	if err != nil {
		return err
	}
	slots := views.Intervals{first.Slot(), (views.SlotOf(e.now().Add(views.ClockSkew)).Hour() + 1).Slot(0)}
	if e.span != nil {
		slots = e.span.slots.Clamp(slots[0], slots[1])
	}
	start, end := slots.Hours()
	// A store yields in any order, so a stretch is held to be sorted. It is a day for a full page.
	stretch := views.Hour(24 * (exportPage / len(page)))
	for from := start; from < end; from += stretch {
		hours, err := e.readHours(ctx, page, from, min(from+stretch, end))
		if err != nil {
			return err
		}
		for _, at := range slices.SortedFunc(maps.Keys(hours), func(a, b episodeHour) int {
			return cmp.Or(cmp.Compare(a.hour, b.hour), cmp.Compare(a.place, b.place), cmp.Compare(a.tags, b.tags))
		}) {
			tags := at.tags
			if tags != "" {
				tags = views.JoinTags(e.policy.Tags().Spell(tags))
			}
			for q, n := range hours[at] {
				if slot := at.hour.Slot(q); n == 0 || slot < slots[0] || slot >= slots[1] {
					continue
				}
				page[at.place].Views -= n
				if err := e.add(views.Row{Key: page[at.place].Key, Views: n, At: at.hour.Slot(q).Time().Unix(), Tags: tags}); err != nil {
					return err
				}
			}
		}
	}
	if e.span != nil {
		return nil
	}
	return e.addCounts(ctx, slices.DeleteFunc(page, func(c views.Count) bool { return c.Views == 0 }))
}

func (e *export) readHours(ctx context.Context, page []views.Count, from, to views.Hour) (map[episodeHour]views.Quarters, error) {
	hours := map[episodeHour]views.Quarters{}
	span := views.Span{Low: page[len(page)-1].Key, High: page[0].Key}
	add := func(k views.Key, tags views.Tags, slot views.Slot, n int64) {
		// The page lacks an episode that is out of scope, or was first viewed since the scan.
		if i, ok := slices.BinarySearchFunc(page, k, func(c views.Count, k views.Key) int { return k.Compare(c.Key) }); ok {
			at := episodeHour{slot.Hour(), int32(i), tags}
			quarters := hours[at]
			quarters[slot.Quarter()] += n
			hours[at] = quarters
		}
	}
	return hours, e.scans.Do(ctx, func() error {
		// The whole is read last, so a view that arrives in between cannot take the untagged below 0.
		if e.tagged {
			slots := views.EachSlot(from.Slot(0), to.Slot(0))
			if err := e.store.TaggedSums(ctx, e.frame.Service, views.Selection{Grain: views.ByEpisode, Span: span}, slots, func(k views.Key, tags views.Tags, i int, n int64) {
				add(k, tags, slots[i], n)
				add(k, "", slots[i], -n)
			}); err != nil {
				return err
			}
		}
		return e.store.History(ctx, e.frame.Service, span, from, to, func(k views.Key, hour views.Hour, quarters views.Quarters) {
			for q, n := range quarters {
				if n != 0 {
					add(k, "", hour.Slot(q), n)
				}
			}
		})
	})
}
