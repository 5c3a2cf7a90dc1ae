package batch

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
)

// Each calls do for every index below n, at most limit at a time, and returns the first error by
// index. An error stops no other call. The caller's goroutine takes part, so one call costs no other.
func Each(n, limit int, do func(i int) error) error {
	if n == 1 {
		return do(0)
	}
	errs := make([]error, n)
	var next atomic.Int64
	work := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			errs[i] = do(i)
		}
	}
	var wg sync.WaitGroup
	for range min(n, limit) - 1 {
		wg.Go(work)
	}
	work()
	wg.Wait()
	return cmp.Or(errs...)
}

// Chunks is [Each] over the items, size at a time.
func Chunks[T any](items []T, size, limit int, do func([]T) error) error {
	return Each((len(items)+size-1)/size, limit, func(i int) error {
		return do(items[i*size : min(len(items), (i+1)*size)])
	})
}

// UntilFailure is [Each] for calls that can be cut short. The first that fails spares the others a timeout each.
func UntilFailure(ctx context.Context, n, limit int, do func(ctx context.Context, i int) error) error {
	if n == 1 {
		return do(ctx, 0)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	_ = Each(n, limit, func(i int) error {
		if ctx.Err() == nil {
			if err := do(ctx, i); err != nil {
				cancel(err)
			}
		}
		return nil
	})
	return context.Cause(ctx)
}
