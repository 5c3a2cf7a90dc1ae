package ranking

import (
	"context"
	"math"
	"strings"
	"time"

	"viewcount/views"
)

// A refresh works out one answer.
type refresh struct {
	*Rankings
	check
	ctx     context.Context
	service *service
	grain   views.Grain
	scope   scope
	where   views.Where

	// These are of the tables that it read for the first time, or after any of their rows may have changed.
	full     bool
	fullCost time.Duration
}

// answer also returns when the store was checked for changes.
func (r *Rankings) answer(ctx context.Context, q question, in scope) (Page, time.Time, error) {
	start := r.now()
	c, err := r.checkService(ctx, q.service, q.daysBack(start))
	if err != nil {
		return Page{}, c.at, err
	}
	f := &refresh{Rankings: r, check: c, ctx: ctx, service: q.service, grain: views.ByContent, scope: in, where: q.where}
	page := Page{AsOf: c.at, HasPrevious: q.previous}
	if q.kind == everyContent {
		page.ranks, err = f.ranks(q)
	} else {
		page.Entries, err = f.entries(q)
	}
	if f.full {
		r.seconds.WithLabelValues(string(q.period), "full").Observe(f.fullCost.Seconds())
	}
	r.seconds.WithLabelValues(string(q.period), "recent").Observe((r.now().Sub(start) - f.fullCost).Seconds())
	return page, c.at, err
}

func (f *refresh) ranks(q question) (map[handle]int32, error) {
	_, from, to := q.slots(f.at)
	top, err := f.top(from, to, math.MaxInt/2)
	ranks := make(map[handle]int32, len(top))
	for i, c := range top {
		ranks[f.handle(c.Content)] = int32(i + 1)
	}
	return ranks, err
}

func (f *refresh) entries(q question) (entries []Entry, err error) {
	before, from, to := q.slots(f.at)
	var top []views.Count
	switch q.kind {
	case topContents, everyContent:
		top, err = f.top(from, to, q.depth)
	case topEpisodes:
		f.grain = views.ByEpisode
		top, err = f.top(from, to, q.depth)
	case trending:
		top, err = f.trending(from, to, q.depth)
	}
	entries = make([]Entry, len(top))
	for i, c := range top {
		c.Episode = strings.Clone(c.Episode) // or it would keep all of its content's rows in memory
		entries[i] = Entry{Count: c, Rank: int32(i + 1)}
	}
	if err != nil || !q.previous || len(entries) == 0 {
		return entries, err
	}
	previous, err := f.period(f.grain, before, from, every)
	if err == nil {
		previous.rankBefore(entries, f.handle)
	}
	return entries, err
}

func every(handle) bool { return true }

// period loads the parts of [from, to). wanted is as for [refresh.load].
func (f *refresh) period(grain views.Grain, from, to views.Slot, wanted func(handle) bool) (period, error) {
	contents := f.scope.few
	if contents == nil {
		contents = []string{""}
	}
	loaded := period{grain: grain, hidden: f.hidden}
	for _, content := range contents {
		for _, p := range (part{f.service, grain, content, from, to, f.where}).split(f.at) {
			s, err := f.load(p, wanted)
			if err != nil {
				return period{}, err
			}
			loaded.parts = append(loaded.parts, s)
		}
	}
	return loaded, nil
}

// top reads episodes again only where they can reach the top. Unless a content was lowered, none of its
// episodes has lost views since it was read, so none has gained more than the content as a whole.
func (f *refresh) top(from, to views.Slot, depth int) ([]views.Count, error) {
	wanted := every
	if f.grain == views.ByEpisode && f.scope.few == nil {
		var behind bool
		episodes, err := f.period(views.ByEpisode, from, to, func(handle) bool { behind = true; return false })
		top := episodes.top(depth)
		if err != nil || !behind {
			return top, err
		}
		contents, err := f.period(views.ByContent, from, to, every)
		if err != nil {
			return nil, err
		}
		wanted = func(h handle) bool {
			var most int64
			for i, part := range episodes.parts {
				most += part[h].best + max(0, contents.parts[i][h].total-part[h].total)
			}
			return most >= floor(top, depth)
		}
	}
	loaded, err := f.period(f.grain, from, to, wanted)
	return loaded.top(depth), err
}
