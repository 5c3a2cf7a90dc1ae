package loaders

import (
	"context"

	"github.com/99designs/gqlgen/graphql"
)

// MarshalList stands in the generated executor for graphql.MarshalSliceConcurrently. A page is read
// whole by its first element, so a goroutine for each would only cost time.
func MarshalList(ctx context.Context, n int, marshal func(ctx context.Context, i int) graphql.Marshaler) graphql.Array {
	list := make(graphql.Array, n)
	elements := make([]struct {
		field graphql.FieldContext
		index int
	}, n)
	for i := range elements {
		e := &elements[i]
		e.index, e.field.Index = i, &e.index
		list[i] = marshal(graphql.WithFieldContext(ctx, &e.field), i)
	}
	return list
}
