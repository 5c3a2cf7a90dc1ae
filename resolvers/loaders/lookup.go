package loaders

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/graph-gophers/dataloader/v7"

	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// A lookup is the keys of one page, and then their values.
type lookup[K any] struct {
	loaders *Loaders
	runs    []run[K]
	thunk   dataloader.Thunk[[]int64] // set when it leaves the queue
	once    sync.Once
	answer[[]int64]
}

// A run is neighbouring keys that share a service.
type run[K any] struct {
	service string
	keys    []K
}

// enqueue adds a lookup of n keys to one of l's queues.
func enqueue[K any](l *Loaders, queue *[]*lookup[K], n int, key func(i int) (service string, key K)) *lookup[K] {
	look, keys, start := &lookup[K]{loaders: l}, make([]K, n), 0
	for i := range keys {
		var service string
		service, keys[i] = key(i)
		if i == 0 || service != look.runs[len(look.runs)-1].service {
			look.runs, start = append(look.runs, run[K]{service: service}), i
		}
		look.runs[len(look.runs)-1].keys = keys[start : i+1 : i+1]
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	*queue = append(*queue, look)
	return look
}

// known returns a lookup that has its answer already.
func known[K any](values []int64, err error) *lookup[K] {
	look := &lookup[K]{answer: answer[[]int64]{values, err}}
	look.once.Do(func() {})
	return look
}

// await sends whatever is queued, and returns the lookup's values.
func (look *lookup[K]) await() ([]int64, error) {
	look.once.Do(func() {
		l := look.loaders
		l.held.Wait()
		l.mu.Lock()
		if look.thunk == nil {
			counts, totals := l.domain.Reader.Counts, l.domain.Reader.Totals
			if l.recent {
				counts, totals = l.domain.Reader.RecentCounts, l.domain.Reader.RecentTotals
			}
			send(l.ctx, l.counts, counts)
			send(l.ctx, l.totals, totals)
			l.counts, l.totals = nil, nil
		}
		l.mu.Unlock()
		look.value, look.err = look.thunk()
		if _, panicked := errors.AsType[*dataloader.PanicErrorWrapper](look.err); panicked {
			look.err = views.Errorf(views.Unavailable, "the server met an internal error, which is in its log")
		}
	})
	return look.value, look.err
}

// at returns one element's value.
func (look *lookup[K]) at(i int) (*int64, error) {
	values, err := look.await()
	if err != nil {
		return nil, err
	}
	return &values[i], nil
}

type readFunc[K any] func(ctx context.Context, service string, keys []K) ([]int64, error)

// send gives the dataloader a capacity of exactly these lookups, so the last of them sends the batch
// and its timer never runs out.
func send[K any](ctx context.Context, lookups []*lookup[K], read readFunc[K]) {
	if len(lookups) == 0 {
		return
	}
	loader := dataloader.NewBatchedLoader(read.batch,
		dataloader.WithBatchCapacity[*lookup[K], []int64](len(lookups)),
		dataloader.WithInputCapacity[*lookup[K], []int64](len(lookups)),
		dataloader.WithWait[*lookup[K], []int64](time.Hour),
		dataloader.WithCache(&dataloader.NoCache[*lookup[K], []int64]{}))
	for _, look := range lookups {
		look.thunk = loader.Load(ctx, look)
	}
}

// batch makes one read for each service, and deals the values back out in the order asked.
func (read readFunc[K]) batch(ctx context.Context, lookups []*lookup[K]) []*dataloader.Result[[]int64] {
	index := map[string]int{}
	var services []run[K]
	for _, l := range lookups {
		for _, r := range l.runs {
			if i, ok := index[r.service]; ok {
				services[i].keys = append(services[i].keys, r.keys...)
			} else {
				index[r.service] = len(services)
				services = append(services, r)
			}
		}
	}
	answers := make([]answer[[]int64], len(services))
	_ = batch.Each(len(services), readsAtOnce, func(i int) error {
		if answers[i].err = views.ErrTooSlow; ctx.Err() == nil {
			answers[i].value, answers[i].err = read(ctx, services[i].service, services[i].keys)
		}
		return nil // the errors are in the answers
	})

	results := make([]*dataloader.Result[[]int64], len(lookups))
	for i, l := range lookups {
		results[i] = &dataloader.Result[[]int64]{}
		for _, r := range l.runs {
			a := &answers[index[r.service]]
			if a.err != nil {
				results[i].Error = a.err
				continue
			}
			n := len(r.keys)
			if results[i].Data == nil {
				results[i].Data = a.value[:n:n]
			} else {
				results[i].Data = append(results[i].Data, a.value[:n]...)
			}
			a.value = a.value[n:]
		}
	}
	return results
}
