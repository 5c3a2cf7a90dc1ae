// Package overload admits work by the delay that it would meet. It measures two queues: the one for the
// processor, which a request is in before any handler sees it, and each class's own behind the handler.
// docs/overload.md gives the rules.
package overload

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"viewcount/internal/ground/fair"
)

// A Class is a kind of work. A later one is shed first.
type Class int

// The classes.
const (
	Views   Class = iota // mutations and beacons
	Pages                // counts
	Reports              // rankings and history
	classes
)

// yieldFor is how long after a refusal the later classes are refused outright.
const yieldFor = 100 * time.Millisecond

// A Gate is safe for concurrent use. It refuses nothing until a queue has stood for some time.
type Gate struct {
	maxDelay time.Duration
	now      func() time.Time
	cores    func() int

	bulkTurn  chan struct{}
	bulkSteps atomic.Int32 // running

	mu        sync.Mutex
	processor processorQueue
	queues    [classes]workQueue
	refused   [classes]time.Time // when each last found no room
	held      int                // refusals that wait for their turn
	nextTurn  time.Time
}

// New returns a gate that holds the wait of views to maxDelay under overload, or never refuses if that is 0.
// It calls probe, which must not block, to send something through the processor's queue, and is to be told
// of its arrival by [Gate.ProbeArrived].
func New(maxDelay time.Duration, now func() time.Time, probe func()) *Gate {
	return &Gate{
		maxDelay: maxDelay, now: now, cores: func() int { return runtime.GOMAXPROCS(0) },
		bulkTurn: make(chan struct{}, 1), processor: processorQueue{send: probe},
	}
}

// allowance halves from one class to the next.
func (g *Gate) allowance(class Class) time.Duration { return g.maxDelay >> class }

// Admit reports whether a request may go on. It calls classify only under overload.
func (g *Gate) Admit(client fair.Client, classify func() Class) bool {
	if g.maxDelay == 0 {
		return true
	}
	now := g.now()
	g.mu.Lock()
	g.processor.arrive(now, g.maxDelay)
	calm := !g.processor.shedding(now)
	for i := range g.queues {
		calm = calm && !g.queues[i].shedding(now)
	}
	g.mu.Unlock()
	if calm {
		return true
	}

	class := classify()
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, refused := range g.refused[:class] {
		if now.Sub(refused) < yieldFor {
			return false
		}
	}
	switch queue := &g.queues[class]; {
	case queue.shedding(now) && queue.full(client):
		if g.running(class+1) > queue.running { // the queue is mostly later classes', which are to yield first
			g.refused[class] = now
			return true
		}
		queue.noteRefusal(now)
	case g.processor.shedding(now) && g.processor.passIsFull(now, class, g.allowance(class)) && !g.processor.belowFloor(now, class):
		// Where refusing does not shorten the queue, shedding lapses, and capacity is measured again.
		if g.processor.wait(now) < slow*g.maxDelay {
			g.processor.noteRefusal(now)
		}
	default:
		g.processor.admitted[class]++
		return true
	}
	g.refused[class] = now
	return false
}

// running counts the work of a class and all later ones.
func (g *Gate) running(from Class) (n int) {
	for class := from; class < classes; class++ {
		n += g.queues[class].running
	}
	return n
}

// ProbeArrived ends a measurement of the processor's queue.
func (g *Gate) ProbeArrived() {
	now := g.now()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.processor.probeArrived(now, g.maxDelay)
}

// Work is an admitted request that is running.
type Work struct {
	gate     *Gate
	class    Class
	client   fair.Client
	listed   bool // among its queue's clients
	unqueued bool // it began beside little other work and no import, and the processor kept up
	began    time.Time
}

// Begin starts to time admitted work. It should not include a wait for the client, or for the client's share.
func (g *Gate) Begin(client fair.Client, class Class) Work {
	w := Work{gate: g, class: class, client: client, began: g.now()}
	g.mu.Lock()
	defer g.mu.Unlock()
	w.unqueued = g.running(Views) < shortQueue && g.bulkSteps.Load() == 0
	w.listed = g.queues[class].begin(client, w.began)
	return w
}

// End is called once, when the work has its answer. unavailable says that the store did not do it.
func (w Work) End(unavailable bool) {
	g := w.gate
	now := g.now()
	g.mu.Lock()
	defer g.mu.Unlock()
	w.unqueued = w.unqueued && g.bulkSteps.Load() == 0 && g.processor.wait(now) <= g.maxDelay
	g.queues[w.class].end(w, now, unavailable)
}
