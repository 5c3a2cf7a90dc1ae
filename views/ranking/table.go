package ranking

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"viewcount/internal/ground/batch"
	"viewcount/internal/ground/memo"
	"viewcount/views"
	"viewcount/views/access"
)

const pageSize = 5000

// A part is some of a service's history, or its all-time counts if from and to are 0.
type part struct {
	service  *service
	grain    views.Grain
	content  string // "" is all
	from, to views.Slot
}

func (p part) allTime() bool { return p.to == 0 }

// split cuts a part where other periods and zones are cut too, so that they share its pieces, and so
// that a change or a new day has little read again: into single days while offline views may still
// arrive, and before that into the whole days of each week, all by UTC.
func (p part) split(c check) (parts []part) {
	if p.allTime() {
		return []part{p}
	}
	recent := views.DayOf(c.at.Add(-access.OfflineAge))
	for end := min(p.to, (views.DayOf(c.at) + 1).Slot()); p.from < end; p.from = p.to {
		day := p.from.Day()
		next := day + 1
		if p.from == day.Slot() {
			monday := day + 7 - (day+3)%7
			next = max(next, min(monday, recent, end.Day()))
		}
		if p.to = min(next.Slot(), end); p.from < c.open {
			p.to = min(p.to, c.open)
		}
		parts = append(parts, p)
	}
	return parts
}

// A table keeps the sums of a part up to date.
type table struct {
	part
	bytes atomic.Uint32

	mu   sync.Mutex
	sums sums
	seen int64 // the last check whose changes are in sums or stale
	// stale holds the contents that changed after they were read: true for those that were lowered.
	stale map[string]bool
	// These are of the last time that it was read whole.
	readAt time.Time
	cost   time.Duration
}

// load returns a part's sums. Of the contents that have only gained views since they were read, it
// reads again those that wanted picks.
func (f *refresh) load(p part, wanted func(content string) bool) (sums, error) {
	tables := f.serviceTables
	if p.content != "" {
		tables = f.contentTables
	}
	t, ok := tables.GetIfPresent(p)
	if !ok {
		t, _ = tables.SetIfAbsent(p, &table{part: p})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	start := f.now()
	latest, known := p.service.markStale(t)
	if f.open != 0 && known {
		// Format 1 tells of no change to counts or to closed hours, so they are read as often as their cost allows.
		known = t.seen == latest || t.readAt.Add(t.cost*costFactor*2/3).After(f.at)
		if known && p.allTime() && t.readAt.Before(f.asOf) {
			f.asOf = t.readAt
		}
	}
	var contents []string // nil is all
	if known {
		t.seen = latest
		for content, lowered := range t.stale {
			if lowered || wanted(content) {
				contents = append(contents, content)
			}
		}
		if contents == nil {
			return t.sums, nil
		}
		if len(contents) > max(100, len(t.sums)/2) { // one pass then costs less than looking each up
			contents = nil
		}
	}

	found, err := f.read(p, contents)
	if err != nil {
		return nil, err
	}
	cost := f.now().Sub(start)
	if p.service.spent.Add(int64(cost)); !known && (p.allTime() || f.open == 0 || p.to <= f.open) {
		f.full, f.fullCost = true, f.fullCost+cost
	}
	if contents == nil {
		t.sums, t.stale, t.seen, t.readAt, t.cost = sums{}, map[string]bool{}, latest, start, cost
	}
	t.sums = maps.Clone(t.sums)
	for _, content := range contents {
		delete(t.sums, content)
		delete(t.stale, content)
	}
	found.addTo(t.sums)
	t.bytes.Store(uint32(min(t.sums.bytes(), math.MaxUint32)))
	tables.Set(p, t) // weighs it again
	return t.sums, nil
}

// newTables returns a map of at most maxTables tables, of this many bytes together.
func newTables(bytes uint32) *memo.Cache[part, *table] {
	return bounded(uint64(bytes), func(_ part, t *table) uint32 { return max(t.bytes.Load(), bytes/maxTables) })
}

// read reads some of a part's contents, or all if contents is nil.
func (f *refresh) read(p part, contents []string) (collector, error) {
	if p.content != "" {
		contents = []string{p.content}
	}
	found, service := collector{}, p.service.id
	switch {
	case !p.allTime():
		return found, f.store.Sums(f.ctx, service, views.Selection{Grain: p.grain, Contents: contents}, views.Intervals{p.from, p.to},
			func(key views.Key, _ int, n int64) { found.add(key, n) })
	case contents == nil && p.grain == views.ByContent:
		return found, eachPage(found.add, func(after views.Key) ([]views.Count, error) {
			return f.store.Contents(f.ctx, service, "", after.Content, pageSize)
		})
	case p.grain == views.ByContent:
		for chunk := range slices.Chunk(contents, 1000) {
			totals, err := f.store.Totals(f.ctx, service, chunk)
			if err != nil {
				return nil, err
			}
			for i, n := range totals {
				found.add(views.Key{Content: chunk[i]}, n)
			}
		}
		return found, nil
	case contents == nil:
		contents = []string{""}
	}
	var adding sync.Mutex
	add := func(key views.Key, n int64) {
		adding.Lock()
		defer adding.Unlock()
		found.add(key, n)
	}
	ctx, cancel := context.WithCancelCause(f.ctx)
	defer cancel(nil)
	_ = batch.Each(len(contents), 4, func(i int) error {
		err := eachPage(add, func(after views.Key) ([]views.Count, error) {
			return f.store.Scan(ctx, service, contents[i], after, pageSize)
		})
		if err != nil {
			cancel(err) // spares the rest a timeout each
		}
		return nil
	})
	return found, context.Cause(ctx)
}

func eachPage(add func(views.Key, int64), read func(after views.Key) ([]views.Count, error)) error {
	for after := (views.Key{}); ; {
		page, err := read(after)
		for _, c := range page {
			add(c.Key, c.Views)
			after = c.Key
		}
		if err != nil || len(page) < pageSize {
			return err
		}
	}
}
