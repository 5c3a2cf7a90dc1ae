package cassandra

import (
	"cmp"
	"sync"
	"sync/atomic"
)

// each calls do for every index below n, at most limit at a time, and returns the first error by
// index. The caller's goroutine takes part, so a single call costs no other.
func each(n, limit int, do func(i int) error) error {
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

// keysPerQuery stays under ScyllaDB's default limit on the values of an IN.
const keysPerQuery = 100

// inChunks calls read on the items, keysPerQuery at a time and in parallel.
func inChunks[T any](items []T, read func([]T) error) error {
	return each((len(items)+keysPerQuery-1)/keysPerQuery, 8, func(i int) error {
		return read(items[i*keysPerQuery : min(len(items), (i+1)*keysPerQuery)])
	})
}
