package resolvers

import (
	"context"

	"viewcount/internal/ground/memo"
)

// A textCache is bounded by bytes of query text, since one query can be a thousand times another's size.
type textCache[V any] struct {
	cache *memo.Cache[string, V]
}

func newTextCache[V any](size func(string, V) int, bytes uint64) textCache[V] {
	const perEntry = 100
	return textCache[V]{memo.New(memo.Options[string, V]{
		MaximumWeight: bytes,
		Weigher:       func(key string, value V) uint32 { return uint32(size(key, value) + perEntry) },
	})}
}

func (c textCache[V]) Get(_ context.Context, key string) (V, bool) { return c.cache.GetIfPresent(key) }
func (c textCache[V]) Add(_ context.Context, key string, value V)  { c.cache.Set(key, value) }
