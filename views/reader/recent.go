package reader

import (
	"context"
	"strings"
	"sync"
	"time"

	"viewcount/internal/ground/batch"
	"viewcount/views"
)

const (
	// recentBytes bounds the memory of counts. When full it is emptied, which costs a hot count one
	// read: it needs as much whenever it grows old.
	recentBytes   = 48 << 20
	bytesPerCount = 200 // beside its ids
)

// recent serves counts that are up to maxAge old. A count's age runs from when its read began, so it
// includes every write that was acknowledged maxAge before it was asked for.
//
// No count goes back but by a correction, provided that whatever shows a newer one tells saw first.
type recent struct {
	maxAge time.Duration
	now    func() time.Time
	store  *sharedReads
	// A large lookup waits for its client's share before it starts a refresh that others would wait for.
	large batch.Limiter

	mu     sync.Mutex
	counts map[serviceKey]*heldCount
	bytes  int
}

// A reading is a value that the store had at some time between began and ended.
type reading struct {
	value        int64
	began, ended time.Time
}

type heldCount struct {
	reading
	since   time.Time // when it got its place
	refresh *refresh  // the latest, while it runs
}

// good reports whether c may be shown. A read that began before c had a place may be below one that
// was shown meanwhile, and that had nowhere to be kept.
func (c *heldCount) good(oldest time.Time) bool {
	return c.began.After(oldest) && !c.began.Before(c.since)
}

// A refresh is one read of counts that were missing or too old.
type refresh struct {
	began time.Time
	done  chan struct{}
	err   error
}

// update keeps the later of two readings. Of two that overlap, that is the higher.
func (c *heldCount) update(r reading) {
	switch {
	case r.began.After(c.ended), r.value == c.value && r.began.After(c.began):
		c.reading = r
	case r.value > c.value && !c.began.After(r.ended):
		c.reading = r
	}
}

func newRecent(opts Options, store *sharedReads) *recent {
	return &recent{maxAge: opts.MaxStaleness, now: opts.Now, store: store, large: batch.NewLimiter(8, 1024)}
}

// fresh reads the store.
func (m *recent) fresh(ctx context.Context, service string, keys []views.Key) ([]int64, error) {
	if m.maxAge == 0 {
		return m.store.read(ctx, service, keys)
	}
	began := m.now()
	values, err := m.store.read(ctx, service, keys)
	if err == nil {
		m.saw(service, began, len(keys), func(i int) views.Count { return views.Count{Key: keys[i], Views: values[i]} })
	}
	return values, err
}

// saw takes in n counts that the store gave after began. One that is not held needs no room: its next read is later.
func (m *recent) saw(service string, began time.Time, n int, count func(i int) views.Count) {
	if m.maxAge == 0 {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	ended := m.now()
	for i := range n {
		c := count(i)
		if held := m.counts[serviceKey{service, c.Key}]; held != nil {
			held.update(reading{c.Views, began, ended})
		}
	}
}

// read asks the store only for what is too old, and is not being read already.
func (m *recent) read(ctx context.Context, service string, keys []views.Key) ([]int64, error) {
	switch {
	case m.maxAge == 0:
		return m.store.read(ctx, service, keys)
	case len(keys) <= m.store.size(keys):
		return m.serve(ctx, service, keys)
	}
	return limited(ctx, m.large, func() ([]int64, error) { return m.serve(ctx, service, keys) })
}

// An awaited count is one of a lookup that a refresh must bring.
type awaited struct {
	place   int
	count   *heldCount
	refresh *refresh
}

func (m *recent) serve(ctx context.Context, service string, keys []views.Key) ([]int64, error) {
	values := make([]int64, len(keys))
	var waits []awaited
	var due []views.Key
	var dueCounts []*heldCount
	var mine *refresh

	m.mu.Lock()
	now := m.now()
	oldest := now.Add(-m.maxAge)
	for i, key := range keys {
		c := m.hold(serviceKey{service, key}, now)
		if c.good(oldest) {
			values[i] = c.value
			continue
		}
		if c.refresh == nil || !c.refresh.began.After(oldest) {
			if mine == nil {
				mine = &refresh{began: now, done: make(chan struct{})}
			}
			c.refresh, due, dueCounts = mine, append(due, key), append(dueCounts, c)
		}
		waits = append(waits, awaited{i, c, c.refresh})
	}
	m.mu.Unlock()
	if waits == nil {
		return values, nil
	}

	if mine != nil {
		m.run(context.WithoutCancel(ctx), mine, service, due, dueCounts) // others may be waiting for it
	}
	for _, w := range waits {
		select {
		case <-w.refresh.done:
			if w.refresh.err != nil {
				return nil, w.refresh.err
			}
		case <-ctx.Done():
			return nil, views.ErrTooSlow
		}
	}
	whole := true
	m.mu.Lock()
	for _, w := range waits {
		values[w.place], whole = w.count.value, whole && w.count.good(oldest)
	}
	m.mu.Unlock()
	if !whole { // a slow read came back with more than a later one: only another can tell which is right
		return m.fresh(ctx, service, keys)
	}
	return values, nil
}

// hold returns a count's place in memory, which it must have before its read begins.
func (m *recent) hold(name serviceKey, now time.Time) *heldCount {
	c := m.counts[name]
	if c == nil {
		if m.counts == nil || m.bytes > recentBytes {
			m.counts, m.bytes = map[serviceKey]*heldCount{}, 0
		}
		c = &heldCount{since: now}
		m.counts[name.clone()] = c
		m.bytes += bytesPerCount + len(name.service) + len(name.Content) + len(name.Episode)
	}
	return c
}

func (m *recent) run(ctx context.Context, r *refresh, service string, keys []views.Key, counts []*heldCount) {
	var values []int64
	r.err = views.ErrTooSlow // should the read panic
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		ended := m.now()
		for i, c := range counts {
			if r.err == nil {
				c.update(reading{values[i], r.began, ended}) // memory may have been emptied of it meanwhile
			}
			if c.refresh == r {
				c.refresh = nil
			}
		}
		close(r.done)
	}()
	values, r.err = m.fresh(ctx, service, keys)
}

// clone copies the ids, which may be parts of a long query's text.
func (k serviceKey) clone() serviceKey {
	all := strings.Join([]string{k.service, k.Content, k.Episode}, "")
	content, episode := len(k.service), len(k.service)+len(k.Content)
	return serviceKey{all[:content], views.Key{Content: all[content:episode], Episode: all[episode:]}}
}
