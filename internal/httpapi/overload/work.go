package overload

import (
	"time"

	"viewcount/internal/ground/fair"
)

// window is the least time over which a class's work is averaged.
const window = 50 * time.Millisecond

// A workQueue is the running requests of one class. Under overload it takes as many as, at the rate at
// which they finish, will finish within a quarter more than their usual time, plus their allowance.
type workQueue struct {
	state
	running int
	limit   int
	usual   time.Duration // the mean time of unqueued work, so a distant store is not a slow one
	clients fair.Tally    // of the work begun under overload

	opened              time.Time // the window
	atOpening, finished int
	took                time.Duration
}

// full keeps the last quarter for clients with nothing running, so that one client's flood leaves others room.
func (q *workQueue) full(client fair.Client) bool {
	open := q.limit * 3 / 4
	return q.clients.Full(fair.Room{Open: open, Reserve: q.limit - open, Small: 1}, q.running, client)
}

func (q *workQueue) begin(client fair.Client, now time.Time) (listed bool) {
	q.running++
	if listed = q.shedding(now); listed {
		q.clients.Add(client, 1)
	}
	return listed
}

func (q *workQueue) end(w Work, now time.Time, unavailable bool) {
	if w.listed {
		q.clients.Add(w.client, -1)
	}
	q.running--
	if unavailable {
		// The store's own refusals keep the queue from looking long, and would pass for quick work. They come
		// after parsing and cost more than an answer, so the gate takes over from them at once.
		if q.running > shortQueue {
			q.limit = shortQueue
			q.prolong(now)
		}
		return
	}
	q.finished++
	q.took += now.Sub(w.began)
	if w.unqueued {
		q.usual += (now.Sub(w.began) - q.usual) / 16
	}
	span := now.Sub(q.opened)
	if span < window {
		return
	}
	mean := q.took / time.Duration(q.finished)
	expected := q.usual * 5 / 4
	delay, stand := mean-expected, standFor
	if q.running > longQueue && q.running-q.atOpening > q.finished {
		// Work arrives at over twice the rate at which it ends. What ends now knows nothing of the wait ahead.
		// A shorter queue grows like this whenever the store falters, and drains by itself.
		delay, stand = max(delay, span*time.Duration(q.running)/time.Duration(q.finished)-expected), 0
	}
	if delay > w.gate.maxDelay {
		q.delayed = now
	}
	q.observe(now, isLate(q.running, delay, w.gate.maxDelay), stand)
	q.limit = max(shortQueue, int(float64(q.finished)*float64(expected+w.gate.allowance(w.class))/float64(span)))
	q.opened, q.atOpening, q.finished, q.took = now, q.running, 0, 0
}
