// Package hold keeps one server's writes away from the contents that a job is reading.
package hold

import (
	"slices"
	"sync"
	"time"

	"viewcount/views"
)

// A Gate stands before a store's writes. Its zero value is open, and it is safe for concurrent use.
type Gate struct {
	mu      sync.Mutex
	holds   []*Hold
	batches []*batch // at the store
}

type batch struct {
	service string
	writes  []views.Write
	awaited []*Hold
}

// A Hold keeps back the writes to some contents.
type Hold struct {
	gate     *Gate
	service  string
	contents map[string]bool
	running  int // batches that were at the store when it began
	drained  chan struct{}
	ended    chan struct{}
}

func (h *Hold) stops(w views.Write) bool {
	return slices.ContainsFunc(w.Deltas, func(d views.Delta) bool { return h.contents[d.Content] })
}

// Enter returns a result for each write: Held for those that must wait, and zero for those that may go on.
// Call leave once those have their answers.
func (g *Gate) Enter(service string, writes []views.Write) (results []views.Result, leave func()) {
	b, results := &batch{service: service, writes: writes}, make([]views.Result, len(writes))
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, h := range g.holds {
		for i, w := range writes {
			if h.service == service && h.stops(w) {
				results[i].Held = h.ended
			}
		}
	}
	g.batches = append(g.batches, b)
	return results, func() { g.leave(b) }
}

func (g *Gate) leave(b *batch) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.batches = slices.DeleteFunc(g.batches, func(other *batch) bool { return other == b })
	for _, h := range b.awaited {
		if h.running--; h.running == 0 {
			close(h.drained)
		}
	}
}

// Hold keeps back new writes to the contents until it is ended, or d has passed.
func (g *Gate) Hold(service string, contents []string, d time.Duration) *Hold {
	h := &Hold{gate: g, service: service, contents: map[string]bool{}, drained: make(chan struct{}), ended: make(chan struct{})}
	for _, content := range contents {
		h.contents[content] = true
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.holds = append(g.holds, h)
	for _, b := range g.batches {
		if b.service == service && slices.ContainsFunc(b.writes, h.stops) {
			b.awaited = append(b.awaited, h)
			h.running++
		}
	}
	if h.running == 0 {
		close(h.drained)
	}
	time.AfterFunc(d, func() { h.End() })
	return h
}

// Drained closes once the writes to the contents that were under way have their answers.
func (h *Hold) Drained() <-chan struct{} { return h.drained }

// Ended closes once writes go on.
func (h *Hold) Ended() <-chan struct{} { return h.ended }

// End lets writes go on, and reports whether they had been held until now.
func (h *Hold) End() (held bool) {
	g := h.gate
	g.mu.Lock()
	defer g.mu.Unlock()
	if held = slices.Contains(g.holds, h); held {
		g.holds = slices.DeleteFunc(g.holds, func(other *Hold) bool { return other == h })
		close(h.ended)
	}
	return held
}
