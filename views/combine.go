package views

import (
	"cmp"
	"slices"
)

// Combine adds up the deltas that project makes alike, so that a store changes each of its counters
// once. It returns a new list, in order of key, then of slot and then of tags.
func Combine(deltas []Delta, project func(Delta) Delta) []Delta {
	list := make([]Delta, len(deltas))
	for i, d := range deltas {
		list[i] = project(d)
	}
	slices.SortFunc(list, func(a, b Delta) int {
		if order := cmp.Or(a.Compare(b.Key), cmp.Compare(a.Slot, b.Slot)); order != 0 {
			return order
		}
		return cmp.Compare(a.Tags, b.Tags)
	})
	sums := list[:0]
	for _, d := range list {
		if last := len(sums) - 1; last >= 0 && sums[last].Key == d.Key && sums[last].Slot == d.Slot && sums[last].Tags == d.Tags {
			sums[last].By += d.By
		} else {
			sums = append(sums, d)
		}
	}
	return sums
}

// AsIs is the projection that keeps every id, slot and tag.
func AsIs(d Delta) Delta { return d }

// WithoutSlot is the projection to all-time counts, which have no tags.
func WithoutSlot(d Delta) Delta { return Delta{Key: d.Key, By: d.By} }

// WithoutEpisode is the projection to whole contents.
func WithoutEpisode(d Delta) Delta { return Delta{Key{Content: d.Content}, d.By, d.Slot, d.Tags} }

// WithoutKey is the projection to the whole service.
func WithoutKey(d Delta) Delta { return Delta{By: d.By, Slot: d.Slot, Tags: d.Tags} }

// SplitTagged returns what combined deltas do to the history of all views, and to that of tagged views.
// Both lists are combined. No history is kept of untagged views: they are the whole less the rest.
func SplitTagged(deltas []Delta) (whole, tagged []Delta) {
	for _, d := range deltas {
		if d.Tags != "" {
			tagged = append(tagged, d)
		}
	}
	if tagged == nil {
		return deltas, nil
	}
	return Combine(deltas, func(d Delta) Delta { return Delta{Key: d.Key, By: d.By, Slot: d.Slot} }), tagged
}
