package reader

import (
	"context"

	"viewcount/views"
)

// Hidden says of each key's content whether rankings leave it out. The ids must have been checked.
func (r *Reader) Hidden(ctx context.Context, service string, keys []views.Key) ([]bool, error) {
	hidden := make([]bool, len(keys))
	values, err := limited(ctx, r.scans, func() ([][]byte, error) { return r.store.GetEntries(ctx, views.HiddenSet(service), contentsOf(keys)) })
	for i, value := range values {
		hidden[i] = views.IsHidden(value)
	}
	return hidden, err
}
