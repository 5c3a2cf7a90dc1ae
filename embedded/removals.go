package embedded

import (
	"cmp"
	"context"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/views"
)

// countRemovals notes each content and day that some deltas take views from. A view takes none, and pays nothing.
func countRemovals(b *pebble.Batch, service string, deltas []views.Delta) (err error) {
	lowered := map[contentDay]bool{}
	for _, d := range deltas {
		if d.By >= 0 {
			continue
		}
		for _, day := range [...]views.Day{views.CountsDay, d.Slot.Day()} {
			lowered[contentDay{d.Content, day}], lowered[contentDay{"", day}] = true, true
		}
	}
	for c := range lowered {
		err = cmp.Or(err, b.Merge(in(removalTable).day(c.day).id(service).id(c.content), appendSlot(nil, 0, 1), nil))
	}
	return err
}

// Removals implements [views.Store].
func (s *Store) Removals(ctx context.Context, service string, contents []string, first, end views.Day, yield func(string, views.Day, int64)) error {
	if contents == nil {
		contents = []string{""}
	}
	return eachRow(ctx, s, removalTable, service, first, end, selectionRanges(views.Selection{Contents: contents}), func(day views.Day, rest, value []byte) {
		var slots daySlots
		slots.add(value)
		content, _ := idOf(rest)
		yield(content, day, slots[0])
	})
}
