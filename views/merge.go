package views

import (
	"sync"
	"time"
)

const (
	// patience is how long a batch in flight holds back the next, so that one stalled node does not
	// stall a whole service.
	patience = 25 * time.Millisecond
	// maxFlights and maxWaiting bound one queue's batches; maxDepth bounds the weight in all queues.
	maxFlights = 8
	maxWaiting = 32
	maxDepth   = 100_000
	// maxWait is the longest that a new batch may expect to wait, at the pace of the last flight.
	maxWait = time.Second
)

var (
	errBusy    = Errorf(Unavailable, "the server has more work waiting than it can take, and did nothing; try again shortly")
	errClosing = Errorf(Unavailable, "the server is shutting down, and did nothing; try again")
)

// A merger joins concurrent items of one queue into batches. An item leaves at once when nothing is
// in flight, and otherwise with all that arrive before the flight ends. It never joins a batch that
// has left, so a shared read is never older than its request.
type merger[Q comparable, T any] struct {
	run     func(Q, []T)
	flights sync.WaitGroup

	mu     sync.Mutex
	queues map[Q]*queue[T]
	weight int
	closed bool
}

type queue[T any] struct {
	waiting []*batch[T]
	flights int
	recent  int           // flights younger than patience
	took    time.Duration // of the last flight
}

type batch[T any] struct {
	items  []T
	weight int
	recent bool
	done   chan struct{}
}

func newMerger[Q comparable, T any](run func(Q, []T)) *merger[Q, T] {
	return &merger[Q, T]{run: run, queues: map[Q]*queue[T]{}}
}

// join adds item to a batch of at most size weight, or of its own if it is heavier. The channel
// closes once the batch has run. A queue that is full, or too slow for its length, refuses at once.
func (m *merger[Q, T]) join(name Q, item T, weight, size int) (<-chan struct{}, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil, errClosing
	}
	if m.weight+weight > maxDepth {
		return nil, errBusy
	}
	q := m.queues[name]
	if q == nil {
		q = &queue[T]{}
		m.queues[name] = q
	}
	if n := len(q.waiting); n == 0 || q.waiting[n-1].weight+weight > size {
		if n == maxWaiting || time.Duration(n)*q.took/maxFlights > maxWait {
			return nil, errBusy
		}
		q.waiting = append(q.waiting, &batch[T]{done: make(chan struct{})})
	}
	b := q.waiting[len(q.waiting)-1]
	b.items = append(b.items, item)
	b.weight += weight
	m.weight += weight
	m.launch(name, q)
	return b.done, nil
}

// next takes the batch that may leave now, if there is one: a full batch gains nothing by waiting.
func (q *queue[T]) next() *batch[T] {
	if len(q.waiting) == 0 || q.flights == maxFlights || q.recent > 0 && len(q.waiting) == 1 {
		return nil
	}
	b := q.waiting[0]
	q.waiting[0], q.waiting = nil, q.waiting[1:]
	q.flights++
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
func (m *merger[Q, T]) launch(name Q, q *queue[T]) {
	if b := q.next(); b != nil {
		m.flights.Go(func() {
			for b != nil {
				b = m.fly(name, q, b)
			}
		})
	}
}

// fly runs b, and returns the batch that this goroutine should run next.
func (m *merger[Q, T]) fly(name Q, q *queue[T], b *batch[T]) *batch[T] {
	slow := time.AfterFunc(patience, func() {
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
	q.flights--
	m.weight -= b.weight
	next := q.next()
	if q.flights == 0 {
		delete(m.queues, name)
	}
	m.mu.Unlock()
	close(b.done)
	return next
}

// depth is the weight that is waiting or in flight.
func (m *merger[Q, T]) depth() float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return float64(m.weight)
}

// close refuses new items and waits for those already taken.
func (m *merger[Q, T]) close() {
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	m.flights.Wait()
}
