package ranking

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"viewcount/views"
)

const (
	// Each check for changes leads to reads. The next waits restFactor times as long as those took, up
	// to maxRest, so that no number of different requests keeps the store reading the same rows.
	restFactor = 50
	maxRest    = 15 * time.Second
)

// A service follows what changes in one service's views.
type service struct {
	id    string
	edits atomic.Int64 // calls of Changed
	spent atomic.Int64 // nanoseconds of reading since the last check

	mu      sync.Mutex
	watcher views.Watcher // nil until the first check
	closed  bool
	last    check
	// days has an entry for each day that is watched, and for views.CountsDay and views.LoweredDay.
	days map[views.Day]*watchedDay
}

// A check is what was learnt by asking the store for changes.
type check struct {
	number int64 // from 1
	at     time.Time
	edits  int64
	hidden map[handle]bool
	// daysBack is the most that any ranking has needed, since each day that is watched has a cost.
	daysBack views.Day
}

// A watchedDay holds the number of the last check that found each content changed.
type watchedDay struct {
	contents map[string]int64
	since    int64 // every change after this check is in contents
	last     int64 // the last check that found any
	lastAt   time.Time
}

// checkService asks the store what has changed, unless it did so lately.
func (r *Rankings) checkService(ctx context.Context, s *service, daysBack views.Day) (check, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := check{number: s.last.number + 1, at: r.now(), edits: s.edits.Load(), daysBack: max(daysBack, s.last.daysBack)}
	rest := min(time.Duration(s.spent.Load())*restFactor, maxRest)
	if c.edits == s.last.edits && c.daysBack == s.last.daysBack && c.at.Before(s.last.at.Add(rest)) {
		return s.last, nil
	}
	if s.watcher == nil {
		if s.watcher = r.store.Watch(s.id); s.closed { // it was pushed out of memory while this request waited
			defer s.stopWatching()
		}
	}
	var err error
	if c.hidden, err = r.readHidden(ctx, s.id); err != nil {
		return c, err
	}
	first := max(views.DayOf(c.at)-c.daysBack, r.retention.First())
	changes, err := s.watcher.Changes(ctx, first)
	if err != nil {
		return c, err
	}
	s.note(c, first, changes)
	s.spent.Store(int64(r.now().Sub(c.at)))
	return c, nil
}

func (s *service) note(c check, first views.Day, changes views.Changes) {
	days := map[views.Day]*watchedDay{}
	watch := func(day views.Day) {
		d := s.days[day]
		if d == nil || changes.All {
			days[day] = &watchedDay{since: c.number}
			return
		}
		if days[day] = d; d.contents != nil && c.at.Sub(d.lastAt) > 2*keptIdle { // every table that is still kept has seen them
			d.contents, d.since = nil, d.last
		}
		for _, content := range changes.Contents[day] {
			if d.contents == nil {
				d.contents = map[string]int64{}
			}
			d.contents[content], d.last, d.lastAt = c.number, c.number, c.at
		}
	}
	watch(views.CountsDay)
	watch(views.LoweredDay)
	for day := first; day <= views.DayOf(c.at); day++ {
		watch(day)
	}
	s.last, s.days = c, days
}

// markStale adds to t.stale what has changed since t last looked, and returns the latest check. It
// returns false if anything may have.
func (s *service) markStale(t *table, handleOf func(string) handle) (latest int64, known bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known = true
	mark := func(day views.Day) {
		d := s.days[day]
		if known = known && d != nil && t.seen >= d.since; !known || d.last <= t.seen {
			return
		}
		contents := d.contents
		if t.content != "" {
			contents = map[string]int64{t.content: contents[t.content]}
		}
		for content, number := range contents {
			if number > t.seen {
				h := handleOf(content)
				t.stale[h] = change{content, t.stale[h].lowered || day == views.LoweredDay}
			}
		}
	}
	if t.allTime() {
		mark(views.CountsDay)
	}
	for day := t.from.Day(); day.Slot() < t.to; day++ {
		mark(day)
	}
	if t.grain == views.ByEpisode && t.content == "" {
		mark(views.LoweredDay)
	}
	return s.last.number, known
}

func (s *service) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.stopWatching()
}

func (s *service) stopWatching() {
	if s.watcher != nil {
		s.watcher.Close()
	}
	// Cached keys may point here for a while, so it keeps nothing large.
	s.watcher, s.days = nil, nil
	s.last.hidden, s.last.at = nil, time.Time{}
}
