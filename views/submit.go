package views

import (
	"errors"
	"time"
)

// A writeQueue keeps apart the writes that need a look-up first, so that plain views never wait for one.
type writeQueue struct {
	service       string
	keyed, viewed bool
}

// batchSize is in deltas. A key costs Cassandra a lightweight transaction, so keyed batches are small.
func (q writeQueue) batchSize() int {
	if q.keyed {
		return 128
	}
	return 1000
}

type queuedWrite struct {
	*Write
	service string
	done    <-chan struct{} // of its batch
	behind  *turn           // the write in flight with the same key or viewer
}

// submit stores one write and returns its result.
func (c *Counter) submit(service string, w *Write) Result {
	w.Result = Result{}
	c.submitAll([]queuedWrite{{service: service, Write: w}})
	return w.Result
}

// submitAll returns once every write has its result. It waits for others' turns only while holding
// none, so two calls cannot wait for each other.
func (c *Counter) submitAll(writes []queuedWrite) {
	for len(writes) > 0 {
		for i := range writes {
			w := &writes[i]
			if w.behind = c.turns.take(w.Write); w.behind != nil {
				continue
			}
			queue := writeQueue{w.service, w.Once != nil, w.Viewer != nil}
			var err error
			if w.done, err = c.writes.join(queue, w.Write, len(w.Deltas), queue.batchSize()); err != nil {
				w.Err = err
				c.turns.end(w.Write)
			}
		}
		for _, w := range writes {
			if w.done != nil {
				<-w.done
			}
		}
		again := writes[:0]
		for _, w := range writes {
			if w.behind != nil && !w.behind.decides(w.Write) {
				again = append(again, w)
			}
		}
		writes = again
	}
}

func (c *Counter) commit(queue writeQueue, writes []*Write) {
	c.metrics.batchSize.Observe(float64(len(writes)))
	start := time.Now()
	c.store.Write(queue.service, writes)
	c.metrics.timeStore("write", start)
	for _, w := range writes {
		if cause := errors.Unwrap(w.Err); cause != nil {
			c.logFailure("a write failed", cause)
		}
		c.turns.end(w)
	}
}
