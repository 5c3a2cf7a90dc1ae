package ranking

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"viewcount/views"
)

func TestACacheInUseIsRefreshedBehindItsCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads atomic.Int64
		var down atomic.Bool
		c := newCache[int, time.Time](t.Context(), time.Now, time.Second, 10, func(int, time.Time) int { return 1 })
		read := func(context.Context, bool) (time.Time, time.Time, error) {
			asOf := time.Now()
			reads.Add(1)
			time.Sleep(3 * time.Second)
			if down.Load() {
				return time.Time{}, asOf, views.ErrBusy
			}
			return asOf, asOf, nil
		}
		defer c.close()

		var cold sync.WaitGroup
		for range 100 {
			cold.Go(func() {
				if asOf, err := c.get(t.Context(), 0, read); err != nil || asOf.IsZero() {
					t.Errorf("a cold request got %v, %v", asOf, err)
				}
			})
		}
		if cold.Wait(); reads.Load() != 1 {
			t.Errorf("100 cold requests made %d reads", reads.Load())
		}
		for range 600 {
			time.Sleep(time.Second)
			asked := time.Now()
			if asOf, err := c.get(t.Context(), 0, read); err != nil || time.Since(asOf) > time.Minute || time.Since(asked) != 0 {
				t.Fatalf("got a value %s old after %s, and %v", time.Since(asOf), time.Since(asked), err)
			}
		}
		if n := reads.Load(); n != 16 {
			t.Errorf("ten minutes made %d reads, want one each 40 s", n)
		}

		down.Store(true)
		time.Sleep(2 * time.Minute)
		if _, err := c.get(t.Context(), 0, read); !errors.Is(err, views.ErrBusy) {
			t.Errorf("with the store down and the value too old, got %v", err)
		}
	})
}
