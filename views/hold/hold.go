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

// Pass gives write those of the writes that nothing holds back, and answers the others as Held.
func (g *Gate) Pass(service string, writes []views.Write, write func([]views.Write) []views.Result) []views.Result {
	b := &batch{service: service, writes: writes}
	var results []views.Result
	g.mu.Lock()
	if len(g.holds) > 0 {
		results, b.writes = make([]views.Result, len(writes)), nil
		for i, w := range writes {
			if at := slices.IndexFunc(g.holds, func(h *Hold) bool { return h.service == service && h.stops(w) }); at >= 0 {
				results[i].Held = g.holds[at].ended
			} else {
				b.writes = append(b.writes, w)
			}
		}
	}
	g.batches = append(g.batches, b)
	g.mu.Unlock()
	defer g.leave(b)

	if len(b.writes) == len(writes) {
		return write(writes)
	}
	if len(b.writes) > 0 {
		passed := write(b.writes)
		for i := range results {
			if results[i].Held == nil {
				results[i], passed = passed[0], passed[1:]
			}
		}
	}
	return results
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
