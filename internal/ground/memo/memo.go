// Package memo is a bounded cache in memory: otter, compiled once.
//
// Go compiles a generic type again in every package that can reach it through an import's structs, and
// otter takes seconds each time. So it is used with one pair of types, behind an interface.
package memo

import (
	"context"
	"iter"
	"time"

	"github.com/maypok86/otter/v2"
)

// Options bound a cache, by MaximumSize or by MaximumWeight with a Weigher.
type Options[K comparable, V any] struct {
	MaximumSize   int
	MaximumWeight uint64
	Weigher       func(K, V) uint32
	// KeptIdle, if set, drops an entry that nobody has used for that long. The cache then needs Close.
	KeptIdle time.Duration
	// OnDeletion, if set, is given each value that leaves, on another goroutine.
	OnDeletion func(V)
}

// A Cache is safe for concurrent use.
type Cache[K comparable, V any] struct{ entries untyped }

type untyped interface {
	GetIfPresent(key any) (any, bool)
	Get(ctx context.Context, key any, loader otter.Loader[any, any]) (any, error)
	Set(key, value any) (any, bool)
	SetIfAbsent(key, value any) (any, bool)
	Invalidate(key any) (any, bool)
	Values() iter.Seq[any]
	StopAllGoroutines() bool
}

// New returns an empty cache.
func New[K comparable, V any](o Options[K, V]) *Cache[K, V] {
	erased := Options[any, any]{MaximumSize: o.MaximumSize, MaximumWeight: o.MaximumWeight, KeptIdle: o.KeptIdle}
	if o.Weigher != nil {
		erased.Weigher = func(key, value any) uint32 { return o.Weigher(key.(K), as[V](value)) }
	}
	if o.OnDeletion != nil {
		erased.OnDeletion = func(value any) { o.OnDeletion(as[V](value)) }
	}
	return &Cache[K, V]{newUntyped(erased)}
}

//go:noinline
func newUntyped(o Options[any, any]) untyped {
	options := &otter.Options[any, any]{MaximumSize: o.MaximumSize, MaximumWeight: o.MaximumWeight, Weigher: o.Weigher}
	if o.KeptIdle > 0 {
		options.ExpiryCalculator = otter.ExpiryAccessing[any, any](o.KeptIdle)
	}
	if o.OnDeletion != nil {
		options.OnDeletion = func(e otter.DeletionEvent[any, any]) { o.OnDeletion(e.Value) }
	}
	return otter.Must(options)
}

// as gives the zero value for nil.
func as[V any](value any) V {
	v, _ := value.(V)
	return v
}

// GetIfPresent returns the key's value, and whether it has one.
func (c *Cache[K, V]) GetIfPresent(key K) (V, bool) {
	value, ok := c.entries.GetIfPresent(key)
	return as[V](value), ok
}

// Get returns the key's value, or loads it once for all who ask meanwhile. An error is not kept.
func (c *Cache[K, V]) Get(ctx context.Context, key K, load func(context.Context, K) (V, error)) (V, error) {
	value, err := c.entries.Get(ctx, key, otter.LoaderFunc[any, any](func(ctx context.Context, _ any) (any, error) { return load(ctx, key) }))
	return as[V](value), err
}

// Set stores a value, and weighs it.
func (c *Cache[K, V]) Set(key K, value V) { c.entries.Set(key, value) }

// SetIfAbsent returns the value that the key has afterwards, and whether that is the one given.
func (c *Cache[K, V]) SetIfAbsent(key K, value V) (V, bool) {
	held, set := c.entries.SetIfAbsent(key, value)
	return as[V](held), set
}

// Invalidate drops the key's value.
func (c *Cache[K, V]) Invalidate(key K) { c.entries.Invalidate(key) }

// Values yields the values, in no order.
func (c *Cache[K, V]) Values() iter.Seq[V] {
	return func(yield func(V) bool) {
		c.entries.Values()(func(value any) bool { return yield(as[V](value)) })
	}
}

// Close stops the expiry of idle entries.
func (c *Cache[K, V]) Close() { c.entries.StopAllGoroutines() }
