package ingest

import (
	"sync"

	"viewcount/views"
)

// inFlight lets one write at a time reach the store for each idempotency key and each viewer, so
// that a batch never holds one twice, and the embedded store needs no lock for them.
type inFlight struct {
	mu   sync.Mutex
	held map[views.Hash]*reservation
}

// A reservation is one write's hold on its key and its viewer.
type reservation struct {
	write  views.Write
	result views.Result // set before done closes
	done   chan struct{}
}

func hashesOf(w views.Write) []views.Hash {
	hashes := make([]views.Hash, 0, 2)
	if w.Idempotency != nil {
		hashes = append(hashes, w.Idempotency.Shared())
	}
	if w.Viewer != nil {
		hashes = append(hashes, w.Viewer.Hash)
	}
	return hashes
}

// reserve holds w's key and viewer and returns nil, or returns the reservation that stands in its way.
func (f *inFlight) reserve(w views.Write) *reservation {
	hashes := hashesOf(w)
	if len(hashes) == 0 {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, h := range hashes {
		if other := f.held[h]; other != nil {
			return other
		}
	}
	if f.held == nil {
		f.held = map[views.Hash]*reservation{}
	}
	mine := &reservation{write: w, done: make(chan struct{})}
	for _, h := range hashes {
		f.held[h] = mine
	}
	return nil
}

// release ends w's reservation.
func (f *inFlight) release(w views.Write, result views.Result) {
	hashes := hashesOf(w)
	if len(hashes) == 0 {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	mine := f.held[hashes[0]]
	for _, h := range hashes {
		delete(f.held, h)
	}
	mine.result = result
	close(mine.done)
}

// impliedResult waits for the reservation to end, and returns w's result if that one implies it. A
// crowd of duplicates thus costs one trip to the store, or one timeout, and not one each.
func (r *reservation) impliedResult(w views.Write) (result views.Result, implied bool) {
	<-r.done
	first, code := r.write, views.CodeOf(r.result.Err)
	switch {
	case w.Idempotency != nil && first.Idempotency != nil && *w.Idempotency == *first.Idempotency:
		if result = r.result; result.Outcome == views.Counted {
			result.Outcome = views.AlreadyApplied
		}
	case code == views.Unavailable || code == views.OutcomeUnknown:
		result.Err = views.NotWritten(r.result.Err)
	case w.Idempotency == nil && r.result.Outcome == views.Counted && w.Viewer.Repeats(first.Viewer.Until),
		w.Idempotency == nil && r.result.Outcome == views.RepeatView && w.Viewer.Dated == nil && first.Viewer.Dated == nil:
		result.Outcome = views.RepeatView
	default:
		return result, false
	}
	return result, true
}
