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
type lookup struct {
	loaders *Loaders
	runs    []run
	thunk   dataloader.Thunk[[]int64] // set when it leaves the queue
	once    sync.Once
	answer[[]int64]
}

// A run is neighbouring keys that one read can answer.
type run struct {
	source
	keys []views.Key
}

// A source is the counts of a service's episodes, or the totals of its contents.
type source struct {
	service string
	totals  bool
}

// enqueue adds a lookup of n keys to the queue.
func (l *Loaders) enqueue(n int, key func(i int) (service string, key views.Key)) *lookup {
	look, keys, start := &lookup{loaders: l}, make([]views.Key, n), 0
	for i := range keys {
		var service string
		service, keys[i] = key(i)
		if from := (source{service, keys[i].Episode == ""}); i == 0 || from != look.runs[len(look.runs)-1].source {
			look.runs, start = append(look.runs, run{source: from}), i
		}
		look.runs[len(look.runs)-1].keys = keys[start : i+1 : i+1]
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = append(l.queue, look)
	return look
}

// await sends whatever is queued, and returns the lookup's values.
func (look *lookup) await() ([]int64, error) {
	look.once.Do(func() {
		l := look.loaders
		l.held.Wait()
		l.mu.Lock()
		if look.thunk == nil {
			l.send()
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
func (look *lookup) at(i int) (*int64, error) {
	values, err := look.await()
	if err != nil {
		return nil, err
	}
	return &values[i], nil
}

// send gives the dataloader a capacity of exactly the queue's lookups, so the last of them sends the batch
// and its timer never runs out.
func (l *Loaders) send() {
	loader := dataloader.NewBatchedLoader(l.batch,
		dataloader.WithBatchCapacity[*lookup, []int64](len(l.queue)),
		dataloader.WithInputCapacity[*lookup, []int64](len(l.queue)),
		dataloader.WithWait[*lookup, []int64](time.Hour),
		dataloader.WithCache(&dataloader.NoCache[*lookup, []int64]{}))
	for _, look := range l.queue {
		look.thunk = loader.Load(l.ctx, look)
	}
	l.queue = nil
}

// batch makes one read for each source, and deals the values back out in the order asked.
func (l *Loaders) batch(ctx context.Context, lookups []*lookup) []*dataloader.Result[[]int64] {
	read := l.domain.Reader.Counts
	if l.recent {
		read = l.domain.Reader.RecentCounts
	}
	index := map[source]int{}
	var reads []run
	for _, look := range lookups {
		for _, r := range look.runs {
			if i, ok := index[r.source]; ok {
				reads[i].keys = append(reads[i].keys, r.keys...)
			} else {
				index[r.source] = len(reads)
				reads = append(reads, r)
			}
		}
	}
	answers := make([]answer[[]int64], len(reads))
	_ = batch.Each(len(reads), readsAtOnce, func(i int) error {
		if answers[i].err = views.ErrTooSlow; ctx.Err() == nil {
			answers[i].value, answers[i].err = read(ctx, reads[i].service, reads[i].keys)
		}
		return nil // the errors are in the answers
	})

	results := make([]*dataloader.Result[[]int64], len(lookups))
	for i, look := range lookups {
		results[i] = &dataloader.Result[[]int64]{}
		for _, r := range look.runs {
			a := &answers[index[r.source]]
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
