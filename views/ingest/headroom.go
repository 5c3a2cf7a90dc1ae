package ingest

import (
	"cmp"
	"context"
	"math"
	"sync"
	"time"

	"viewcount/views"
)

// Counters, and every sum of them, wrap silently at 64 bits. So a service's positive counts must add up
// to less than [views.MaxViews], and so must its positive slots of history, and likewise the negative
// ones. That bounds every sum that anyone can ask for, over any episodes and any times. Floats are exact
// enough, as the limit is half of the way to a wrap.

// headroom holds room for the extraordinary writes that this server has in flight.
type headroom struct {
	mu       sync.Mutex // held through a check, which also bounds the scans to one
	inFlight map[*views.Extent]string
}

// ReserveHeadroom refuses a write that would leave its service too close to wrapping. Call release once
// the store has answered. It costs nothing for ordinary numbers, and a scan of the service for others.
func (in *Ingester) ReserveHeadroom(ctx context.Context, service string, w views.Write) (release func(), err error) {
	var size views.Extent
	for _, d := range w.Deltas {
		size.Add(float64(d.By))
	}
	if size.Up+size.Down < views.OrdinaryViews {
		return func() {}, nil
	}
	h := &in.headroom
	h.mu.Lock()
	defer h.mu.Unlock()
	var others views.Extent
	for other, of := range h.inFlight {
		if of == service {
			others = others.Plus(*other)
		}
	}
	if err := in.fits(ctx, service, w.Deltas, views.Extent{}, others); err != nil {
		if w.Idempotency == nil {
			return nil, err
		}
		// The store will answer a resend, and count nothing.
		if outcome, recallErr := in.store.Recall(ctx, service, w); outcome == "" {
			return nil, cmp.Or(recallErr, err)
		}
		return func() {}, nil
	}
	if h.inFlight == nil {
		h.inFlight = map[*views.Extent]string{}
	}
	h.inFlight[&size] = service
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.inFlight, &size)
	}, nil
}

// Fits refuses what an importer is about to add to a service, as its chunks would be refused.
func (in *Ingester) Fits(ctx context.Context, g views.Growth) (bool, error) {
	terms, err := in.ImportTerms(ctx)
	if err = cmp.Or(in.opts.Policy.CheckService(g.Service), err); err != nil {
		return false, err
	}
	deltas, err := deltasOf(g.Rows, terms)
	if err == nil {
		in.headroom.mu.Lock()
		defer in.headroom.mu.Unlock()
		err = in.fits(ctx, g.Service, deltas, g.Rest, views.Extent{})
	}
	return err == nil, err
}

// fits weighs deltas, and a rest of which only the size is known. What is in flight may be stored already.
func (in *Ingester) fits(ctx context.Context, service string, deltas []views.Delta, rest, inFlight views.Extent) error {
	counts, history, tagged := newLedger(), newLedger(), newLedger()
	for _, d := range deltas {
		counts.changes[cell{Key: d.Key}] += float64(d.By)
		if d.Slot != views.Undated {
			history.changes[cell{d.Key, d.Slot, ""}] += float64(d.By)
			if d.Tags != "" {
				tagged.changes[cell{d.Key, d.Slot, d.Tags}] += float64(d.By)
			}
		}
	}
	if err := in.readLedgers(ctx, service, counts, history, tagged); err != nil {
		return err
	}
	for i, l := range []*ledger{counts, history, tagged} {
		growth := l.growth().Plus(rest)
		after := l.stored.Plus(growth)
		if reach := overreach(after, growth); reach != 0 {
			return views.Errorf(views.BadInput, "the %s of service %q would add up to %.4g, which leaves too little headroom in 64 bits; the limit is ±%.4g",
				[]string{"counts", "history", "tagged history"}[i], service, reach, float64(views.MaxViews))
		}
		if overreach(after.Plus(inFlight), growth) != 0 {
			return views.Errorf(views.Unavailable, "another very large write to this service is under way, and nothing was written; send it again")
		}
	}
	return nil
}

// overreach returns the sum that is past the limit and growing, or 0. A write that mends a store passes.
func overreach(after, growth views.Extent) float64 {
	switch {
	case growth.Up > 0 && after.Up >= views.MaxViews:
		return after.Up
	case growth.Down > 0 && after.Down >= views.MaxViews:
		return -after.Down
	}
	return 0
}

func (in *Ingester) readLedgers(ctx context.Context, service string, counts, history, tagged *ledger) error {
	const page = 10_000
	for after := (views.Key{}); ; {
		stored, err := in.store.Scan(ctx, service, "", after, page)
		if err != nil {
			return err
		}
		for _, c := range stored {
			after = c.Key
			counts.see(cell{Key: c.Key}, c.Views)
		}
		if len(stored) < page || after == (views.Key{}) {
			break
		}
	}
	end := views.SlotOf(in.opts.Now().Add(time.Hour)).Hour() + 1
	slots := views.EachSlot(in.opts.Retention.First().Slot(), end.Slot(0))
	if err := in.store.TaggedSums(ctx, service, views.Selection{Grain: views.ByEpisode}, slots, func(k views.Key, tags views.Tags, i int, n int64) {
		tagged.see(cell{k, slots[i], tags}, n)
	}); err != nil {
		return err
	}
	return in.store.History(ctx, service, views.Span{}, in.opts.Retention.First().Hour(), end, func(k views.Key, h views.Hour, quarters views.Quarters) {
		for q, n := range quarters {
			history.see(cell{k, h.Slot(q), ""}, n)
		}
	})
}

// A cell is one counter: an episode's count, or a slot of its history.
type cell struct {
	views.Key
	slot views.Slot
	tags views.Tags
}

// A ledger sums stored counters, and remembers those that a write changes.
type ledger struct {
	stored          views.Extent
	changes, before map[cell]float64
}

func newLedger() *ledger { return &ledger{changes: map[cell]float64{}, before: map[cell]float64{}} }

func (l *ledger) see(c cell, n int64) {
	l.stored.Add(float64(n))
	if _, changed := l.changes[c]; changed {
		l.before[c] += float64(n)
	}
}

// growth is how far the changes move each of the two sums, which may be back towards 0.
func (l *ledger) growth() (g views.Extent) {
	for c, by := range l.changes {
		was := l.before[c]
		g.Up += math.Max(was+by, 0) - math.Max(was, 0)
		g.Down += math.Max(-was-by, 0) - math.Max(-was, 0)
	}
	return g
}
