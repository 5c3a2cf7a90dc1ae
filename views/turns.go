package views

import "sync"

// turns lets one write at a time reach the store for each idempotency key and each viewer, which
// makes both exact on one server without a lock in the store.
type turns struct {
	mu   sync.Mutex
	held map[Hash]*turn
}

// A turn is a write in flight.
type turn struct {
	once   *Once
	result Result // set before done closes
	done   chan struct{}
}

func (w *Write) hashes() []Hash {
	hashes := make([]Hash, 0, 2)
	if w.Once != nil {
		hashes = append(hashes, w.Once.Key)
	}
	if w.Viewer != nil {
		hashes = append(hashes, w.Viewer.Hash)
	}
	return hashes
}

// take gives w its turn and returns nil, or returns the turn that stands in its way.
func (t *turns) take(w *Write) *turn {
	hashes := w.hashes()
	if len(hashes) == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range hashes {
		if other := t.held[h]; other != nil {
			return other
		}
	}
	if t.held == nil {
		t.held = map[Hash]*turn{}
	}
	mine := &turn{once: w.Once, done: make(chan struct{})}
	for _, h := range hashes {
		t.held[h] = mine
	}
	return nil
}

// end ends the turn of w, which has its result.
func (t *turns) end(w *Write) {
	hashes := w.hashes()
	if len(hashes) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	mine := t.held[hashes[0]]
	for _, h := range hashes {
		delete(t.held, h)
	}
	mine.result = w.Result
	close(mine.done)
}

// decides waits for the turn to end, and answers w if that result implies w's. A crowd of
// duplicates thus costs one trip to the store, or one timeout, and not one each.
func (t *turn) decides(w *Write) bool {
	<-t.done
	code := CodeOf(t.result.Err)
	switch {
	case w.Once != nil && t.once != nil && *w.Once == *t.once:
		if w.Result = t.result; w.Outcome == Counted {
			w.Outcome = AlreadyApplied
		}
	case code == Unavailable || code == OutcomeUnknown:
		w.Err = NotWritten(t.result.Err)
	case w.Once == nil && (t.result.Outcome == Counted || t.result.Outcome == RepeatView):
		w.Outcome = RepeatView
	default:
		return false
	}
	return true
}
