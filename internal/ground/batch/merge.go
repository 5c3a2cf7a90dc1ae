// Package batch merges concurrent calls, and bounds those that run at once.
package batch

import (
	"runtime"
	"sync"
	"time"
)

// A Refusal is fit to show a client, which may try again.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// These refuse work that was never begun, or give up waiting for a read.
const (
	ErrBusy    Refusal = "the server has more work waiting than it can take, and did nothing; try again shortly"
	ErrClosing Refusal = "the server is shutting down, and did nothing; try again"
	ErrTooSlow Refusal = "the store did not answer in time; try again"
)

const (
	// stallAfter is how long a batch in flight holds back the next, so that one stalled node does not
	// stall a whole service.
	stallAfter = 25 * time.Millisecond
	// maxRunning and maxWaiting bound one queue's batches; maxDepth bounds the weight in all queues.
	maxRunning = 8
	maxWaiting = 32
	maxDepth   = 100_000
	// maxWait is the longest that a new batch may expect to wait, at the pace of the last batch.
	maxWait = time.Second
)

// A Merger joins concurrent items of one queue into batches. When nothing is in flight an item
// leaves at once, with any that are ready to run, and otherwise with all that arrive before the flight
// ends. It never joins a batch that has left, so a shared read is never older than its request.
type Merger[Q comparable, T any] struct {
	run     func(Q, []T)
	workers sync.WaitGroup

	mu     sync.Mutex
	queues map[Q]*queue[T]
	weight int
	closed bool
}

type queue[T any] struct {
	waiting []*batch[T]
	leaving *batch[T] // launched, and open until its goroutine has had its turn
	running int
	recent  int           // running batches younger than stallAfter
	took    time.Duration // of the last batch
}

type batch[T any] struct {
	items  []T
	weight int
	recent bool
	done   chan struct{}
}

// NewMerger returns a merger that calls run with each batch.
func NewMerger[Q comparable, T any](run func(Q, []T)) *Merger[Q, T] {
	return &Merger[Q, T]{run: run, queues: map[Q]*queue[T]{}}
}

// Join adds item to a batch of at most size weight, or of its own if it is heavier. The channel
// closes once the batch has run. A queue that is full, or too slow for its length, refuses at once.
func (m *Merger[Q, T]) Join(name Q, item T, weight, size int) (<-chan struct{}, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil, ErrClosing
	}
	if m.weight+weight > maxDepth {
		return nil, ErrBusy
	}
	q := m.queues[name]
	if q == nil {
		q = &queue[T]{}
		m.queues[name] = q
	}
	b, n := q.leaving, len(q.waiting)
	if n > 0 {
		b = q.waiting[n-1]
	}
	if b == nil || b.weight+weight > size {
		if n == maxWaiting || time.Duration(n)*q.took/maxRunning > maxWait {
			return nil, ErrBusy
		}
		b = &batch[T]{done: make(chan struct{})}
		q.waiting = append(q.waiting, b)
	}
	b.items = append(b.items, item)
	b.weight += weight
	m.weight += weight
	m.launch(name, q)
	return b.done, nil
}

// next takes the batch that may leave now, if there is one: a full batch gains nothing by waiting.
func (q *queue[T]) next() *batch[T] {
	if len(q.waiting) == 0 || q.running == maxRunning || q.recent > 0 && len(q.waiting) == 1 {
		return nil
	}
	b := q.waiting[0]
	q.waiting[0], q.waiting = nil, q.waiting[1:]
	q.running++
	q.recent++
	b.recent = true
	return b
}

func (q *queue[T]) age(b *batch[T]) {
	if b.recent {
		b.recent = false
		q.recent--
	}
}

// launch is called with m.mu held.
func (m *Merger[Q, T]) launch(name Q, q *queue[T]) {
	if b := q.next(); b != nil {
		q.leaving = b
		m.workers.Go(func() {
			// Go runs a new goroutine first. On one core, each item would then be a batch of its own.
			runtime.Gosched()
			m.mu.Lock()
			q.leaving = nil
			m.mu.Unlock()
			for b != nil {
				b = m.runBatch(name, q, b)
			}
		})
	}
}

// runBatch runs b, and returns the batch that this goroutine should run next.
func (m *Merger[Q, T]) runBatch(name Q, q *queue[T], b *batch[T]) *batch[T] {
	slow := time.AfterFunc(stallAfter, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		q.age(b)
		m.launch(name, q)
	})
	start := time.Now()
	m.run(name, b.items)
	slow.Stop()

	m.mu.Lock()
	q.took = time.Since(start)
	q.age(b)
	q.running--
	m.weight -= b.weight
	next := q.next()
	if q.running == 0 {
		delete(m.queues, name)
	}
	m.mu.Unlock()
	close(b.done)
	return next
}

// Depth is the weight that is waiting or in flight.
func (m *Merger[Q, T]) Depth() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return float64(m.weight)
}

// Close refuses new items and waits for those already taken.
func (m *Merger[Q, T]) Close() {
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	m.workers.Wait()
}
