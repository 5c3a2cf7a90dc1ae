package reader

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"viewcount/views"
)

type totalsFunc struct {
	Store
	read func(context.Context, string, []string) ([]int64, error)
}

func (totalsFunc) KeepsTotals() bool { return true }

func (f totalsFunc) Totals(ctx context.Context, service string, contents []string) ([]int64, error) {
	return f.read(ctx, service, contents)
}

func newTestRecent(t *testing.T, read func(context.Context, string, []string) ([]int64, error)) *recent {
	store := newSharedReads(t.Context(), totalsFunc{read: read}, false)
	t.Cleanup(store.batches.Close)
	return newRecent(Options{MaxStaleness: time.Second, Now: time.Now}, store)
}

func contents(ids ...string) (keys []views.Key) {
	for _, id := range ids {
		keys = append(keys, views.Key{Content: id})
	}
	return keys
}

func TestOneReadRefreshesACountForAllWhoAsk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var keysRead atomic.Int64
		m := newTestRecent(t, func(ctx context.Context, _ string, keys []string) ([]int64, error) {
			keysRead.Add(int64(len(keys)))
			time.Sleep(100 * time.Millisecond)
			return make([]int64, len(keys)), ctx.Err()
		})
		for round := range int64(3) {
			var all sync.WaitGroup
			first, leave := context.WithCancel(t.Context())
			all.Go(func() { _, _ = m.read(first, "s", contents("hot")) })
			synctest.Wait()
			for i := range 200 {
				all.Go(func() {
					if _, err := m.read(t.Context(), "s", contents("hot", fmt.Sprint(i%4), "hot")); err != nil {
						t.Error(err)
					}
				})
			}
			leave()
			all.Wait()
			if got, want := keysRead.Load(), 5*(round+1); got != want {
				t.Errorf("%d keys were read, not %d", got, want)
			}
			time.Sleep(time.Second)
		}
	})
}

// Reads take up to three times the bound, look at the store at any moment of that, and race fresh ones.
func TestRecentCountsAreNeitherTooOldNorGoBack(t *testing.T) {
	for seed := range uint64(60) {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			random, start, corrected := rand.New(rand.NewPCG(seed, 2)), time.Now(), seed%3 == 0
			upTo := func(limits ...time.Duration) time.Duration {
				mu.Lock()
				defer mu.Unlock()
				return time.Duration(random.Int64N(int64(limits[random.IntN(len(limits))])))
			}
			// The count tells its own age: it rises by one each nanosecond or, where it is corrected, falls.
			sign := map[bool]int64{false: 1, true: -1}[corrected]
			m := newTestRecent(t, func(context.Context, string, []string) ([]int64, error) {
				time.Sleep(upTo(time.Millisecond, 300*time.Millisecond, 1500*time.Millisecond))
				value := sign * int64(time.Since(start))
				time.Sleep(upTo(time.Millisecond, 300*time.Millisecond, 1500*time.Millisecond))
				return []int64{value}, nil
			})
			var shown int64
			var all sync.WaitGroup
			for client := range 6 {
				all.Go(func() {
					for range 40 {
						time.Sleep(upTo(time.Second))
						read := m.read
						if client == 0 {
							read = m.fresh
						} else if client == 1 && seed%2 == 0 {
							m.mu.Lock()
							m.counts = nil // as when it is full
							m.mu.Unlock()
						}
						mu.Lock()
						before, asked := shown, time.Since(start)
						mu.Unlock()
						values, _ := read(t.Context(), "s", contents("c"))
						if age := asked - time.Duration(sign*values[0]); age > time.Second || !corrected && values[0] < before {
							t.Errorf("seed %d: got %d, which is %s old, after %d", seed, values[0], age, before)
						}
						mu.Lock()
						shown = max(shown, values[0])
						mu.Unlock()
					}
				})
			}
			all.Wait()
		})
	}
}

func TestRecentCountsTakeBoundedMemory(t *testing.T) {
	m := newTestRecent(t, func(_ context.Context, _ string, keys []string) ([]int64, error) {
		return make([]int64, len(keys)), nil
	})
	long := strings.Repeat("x", 250)
	for i := range 2 * recentBytes / 700 {
		_, err := m.read(t.Context(), long, contents(fmt.Sprint(long, i)))
		if err != nil || len(m.counts) > recentBytes/700 {
			t.Fatalf("%d counts are held: %v", len(m.counts), err)
		}
	}
}
