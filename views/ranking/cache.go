package ranking

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"viewcount/internal/ground/memo"
	"viewcount/views"
	"viewcount/views/access"
)

const (
	maxAge = time.Minute
	// costFactor sets a value's life from the time that it took to read, so that a small site's
	// rankings are nearly live and a large one's take a small share of the store.
	costFactor = 300
	// keptIdle is how long anything stays in memory after it was last asked for.
	keptIdle = time.Hour
)

// bounded returns a map that keeps what is asked for most, so a flood of made-up keys displaces little.
func bounded[K comparable, V any](limit uint64, weigh func(K, V) uint32) *memo.Cache[K, V] {
	return memo.New(memo.Options[K, V]{MaximumWeight: limit, Weigher: weigh, KeptIdle: keptIdle})
}

// A cache holds values that are costly to read, and gives out none older than maxAge. It refreshes one
// in the background once two thirds of its life have passed, if it is asked for. Callers that find
// none share one read and wait for it.
type cache[K comparable, V any] struct {
	minLife time.Duration
	now     func() time.Time
	ctx     context.Context
	entries *memo.Cache[K, *cached[V]]
	weigh   func(K, V) int
	reads   sync.WaitGroup

	mu     sync.Mutex // also guards each entry
	closed bool
}

// A read returns a value and when it was true. first says that the cache has had none for its key.
type read[V any] func(ctx context.Context, first bool) (V, time.Time, error)

type cached[V any] struct {
	value            V
	refresh, expires time.Time
	reading          *reading[V]
	weight           atomic.Uint32
}

type reading[V any] struct {
	value V
	err   error
	done  chan struct{}
}

func newCache[K comparable, V any](ctx context.Context, now func() time.Time, minLife time.Duration, limit uint64, weigh func(K, V) int) *cache[K, V] {
	entries := bounded(limit, func(_ K, e *cached[V]) uint32 { return e.weight.Load() })
	return &cache[K, V]{minLife: minLife, now: now, ctx: ctx, entries: entries, weigh: weigh}
}

func (c *cache[K, V]) get(ctx context.Context, key K, read read[V]) (V, error) {
	for {
		value, wait, own, err := c.find(ctx, key, read)
		if wait == nil {
			return value, err
		}
		select {
		case <-wait.done:
			if own || !errors.Is(wait.err, views.ErrBusy) { // another client's share is not this one's
				return wait.value, wait.err
			}
		case <-ctx.Done():
			return value, views.Errorf(views.Unavailable, "the answer is still being computed; ask again shortly")
		}
	}
}

// find returns a live value, or the reading to wait for and whether this call began it.
func (c *cache[K, V]) find(ctx context.Context, key K, read read[V]) (value V, wait *reading[V], own bool, err error) {
	e, ok := c.entries.GetIfPresent(key)
	if !ok {
		e = &cached[V]{}
		e.weight.Store(uint32(c.weigh(key, value)))
		e, _ = c.entries.SetIfAbsent(key, e)
	}
	now := c.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return value, nil, false, views.ErrClosing
	}
	live := now.Before(e.expires)
	if own = e.reading == nil && (!live || !now.Before(e.refresh)); own {
		// The read outlives the request, and counts against its caller's share.
		readCtx, first := c.ctx, e.expires.IsZero()
		if caller, ok := access.CallerOf(ctx); ok {
			readCtx = access.WithCaller(readCtx, caller)
		}
		e.reading = &reading[V]{done: make(chan struct{})}
		c.reads.Go(func() {
			value, asOf, err := read(readCtx, first)
			if weight := uint32(c.weigh(key, value)); err == nil && e.weight.Swap(weight) != weight {
				c.entries.Set(key, e) // weighs it again
			}
			c.fill(e, now, value, asOf, err)
		})
	}
	if live {
		return e.value, nil, false, nil
	}
	return value, e.reading, own, nil
}

func (c *cache[K, V]) fill(e *cached[V], began time.Time, value V, asOf time.Time, err error) {
	now := c.now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		life, age := max(now.Sub(began)*costFactor, c.minLife), now.Sub(asOf)
		e.value, e.refresh, e.expires = value, now.Add(min(life*2/3, maxAge*2/3-age)), now.Add(min(life, maxAge-age))
	} else {
		e.refresh = now.Add(c.minLife / 10)
	}
	e.reading.value, e.reading.err = value, err
	close(e.reading.done)
	e.reading = nil
}

func (c *cache[K, V]) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.reads.Wait()
	c.entries.Close()
}
