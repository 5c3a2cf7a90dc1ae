package ranking

import (
	"context"

	"viewcount/views"
)

func (r *Rankings) readHidden(ctx context.Context, service string) (map[handle]bool, error) {
	set := map[handle]bool{}
	for from := ""; ; {
		entries, err := r.store.ListEntries(ctx, views.HiddenSet(service), from, "", pageSize)
		for _, e := range entries {
			if from = e.Key + "\x00"; views.IsHidden(e.Value) {
				set[r.handle(e.Key)] = true
			}
		}
		if err != nil || len(entries) < pageSize {
			return set, err
		}
	}
}
