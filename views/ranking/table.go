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
	where    views.Where
}

func (p part) allTime() bool { return p.to == 0 }

// split cuts a part where other periods and zones are cut too, so that they share its pieces, and so
// that a change or a new day has little read again: into single days while offline views may still
// arrive, and before that into the whole days of each week, all by UTC.
func (p part) split(now time.Time) (parts []part) {
	if p.allTime() {
		return []part{p}
	}
	recent := views.DayOf(now.Add(-access.OfflineAge))
	for end := min(p.to, (views.DayOf(now) + 1).Slot()); p.from < end; p.from = p.to {
		day := p.from.Day()
		next := day + 1
		if p.from == day.Slot() {
			monday := day + 7 - (day+3)%7
			next = max(next, min(monday, recent, end.Day()))
		}
		p.to = min(next.Slot(), end)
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
	lent bool  // a refresh may be reading sums itself, so it is copied before it changes
	size int   // of sums, in bytes
	seen int64 // the last check whose changes are in sums or stale
	// stale holds the contents that changed after they were read.
	stale map[handle]change
}

type change struct {
	content string
	lowered bool
}

// load returns the sums of a part's contents that are in scope. Of those that have only gained views since
// they were read, it reads again the ones that wanted picks.
func (f *refresh) load(p part, wanted func(handle) bool) (sums, error) {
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
	defer func() { p.service.spent.Add(int64(f.now().Sub(start))) }()

	latest, known := p.service.markStale(t, f.handle)
	var contents []string // nil is all
	if known {
		t.seen = latest
		for h, c := range within(f.scope, t.stale) {
			if !f.hidden[h] && (c.lowered || wanted(h)) {
				contents = append(contents, c.content)
			}
		}
	}
	if !known || contents != nil {
		if len(contents) > max(100, len(t.sums)/2) { // one pass then costs less than looking each up
			contents = nil
		}
		found, err := f.read(p, contents)
		if err != nil {
			return nil, err
		}
		if t.replace(contents, found, f.handle); !known {
			f.full, f.fullCost = true, f.fullCost+f.now().Sub(start)
		}
		t.seen = latest
		tables.Set(p, t) // weighs it again
	}
	t.lent = t.lent || f.scope.among == nil
	return within(f.scope, t.sums), nil
}

// replace takes in what was read of some contents, or of all if contents is nil.
func (t *table) replace(contents []string, found collector, handleOf func(string) handle) {
	if contents == nil {
		t.sums, t.stale, t.size = sums{}, map[handle]change{}, 0
	} else if t.lent {
		t.sums = maps.Clone(t.sums)
	}
	for _, content := range contents {
		h := handleOf(content)
		t.size -= t.sums[h].bytes()
		delete(t.sums, h)
		delete(t.stale, h)
	}
	for content, c := range found {
		if s := c.finish(content); s.total != 0 || s.episodes != "" {
			t.sums[handleOf(content)], t.size = s, t.size+s.bytes()
		}
	}
	t.lent = false
	t.bytes.Store(uint32(min(t.size, math.MaxUint32)))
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
		return found, p.where.Sums(f.ctx, f.store, service, views.Selection{Grain: p.grain, Contents: contents}, views.Intervals{p.from, p.to},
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
