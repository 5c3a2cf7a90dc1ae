package feed

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"viewcount/internal/ground/batch"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/job"
)

// A Server answers the readers of the feed, as far as the token of a context's caller may export.
type Server struct {
	Store     Store
	Jobs      *job.Engine
	Policy    *access.Policy
	Retention *views.Retention
	Reads     batch.Limiter
	Now       func() time.Time
}

func (s *Server) scope(ctx context.Context, service string) (access.Scope, error) {
	caller, _ := access.CallerOf(ctx)
	scope, err := s.Policy.ExportScope(caller, service)
	if err == nil && scope.Episodes != nil { // a tally would tell of the other episodes
		err = views.Errorf(views.Forbidden, "the token is out of scope: it is confined to some episodes, so it exports without --since")
	}
	return scope, err
}

func invalid(id string) bool { return views.CheckID("", id) != nil }

// Site lists one service, or all if that is "".
func (s *Server) Site(ctx context.Context, service string) (site Site, err error) {
	scope, err := s.scope(ctx, service)
	if site.Services = slices.Clone(scope.Services); service != "" {
		site.Services = []string{service}
	} else if site.Services == nil && err == nil {
		site.Services, err = s.Store.Services(ctx)
	}
	if err != nil {
		return Site{}, err
	}
	site.Services = slices.DeleteFunc(site.Services, invalid)
	for _, d := range s.Policy.Tags() {
		site.TagNames = append(site.TagNames, d.Name)
	}
	// A store that a move filled counts its removals afresh.
	move, err := views.MoveOf(ctx, s.Store)
	spellings, _ := json.Marshal(s.Policy.Tags()) // they hold nothing that can fail
	site.Epoch = move + string(spellings)
	return site, err
}

// Outline passes the barrier first.
func (s *Server) Outline(ctx context.Context, service string) (o Outline, err error) {
	scope, err := s.scope(ctx, service)
	if err = cmp.Or(err, views.CheckID("service", service)); err != nil {
		return o, err
	}
	if o.Counted, err = s.Jobs.Settle(ctx, service, scope.Contents); err != nil {
		return o, err
	}
	kept, err := s.Retention.Kept(ctx)
	if err != nil {
		return o, err
	}
	if len(s.Policy.Tags()) > 0 {
		o.TaggedFrom = views.DayOf(s.Now()) - 1
	}
	first, end := kept.Days()
	o.First, o.Days = first, map[views.Day]Tally{}
	if scope.Contents != nil { // the service's tallies are not this caller's to see
		for day := first; day < end; day++ {
			o.Days[day] = Tally{Unknown: true}
		}
		return o, nil
	}
	tallies := tallies{}
	err = s.Reads.Do(ctx, func() error { return tallies.read(ctx, s.Store, service, nil, first, end) })
	for day, all := range tallies {
		o.Days[day] = all[""]
	}
	return o, err
}

// tallies are by day and content.
type tallies map[views.Day]map[string]Tally

func (t tallies) add(day views.Day, content string, n, removals int64) {
	if t[day] == nil {
		t[day] = map[string]Tally{}
	}
	was := t[day][content]
	t[day][content] = Tally{Views: was.Views + n, Removals: was.Removals + removals}
}

// read adds those of the days [first, end), for some contents or else the whole service. Removals are read first:
// if they stand later on, the views can only have risen since they were read.
func (t tallies) read(ctx context.Context, store Store, service string, contents []string, first, end views.Day) error {
	if err := store.Removals(ctx, service, contents, first, end, func(content string, day views.Day, n int64) { t.add(day, content, 0, n) }); err != nil {
		return err
	}
	if first == views.CountsDay {
		totals, err := store.Totals(ctx, service, contents)
		for i, n := range totals {
			t.add(first, contents[i], n, 0)
		}
		return err
	}
	of, days := views.Selection{Grain: views.ByContent, Contents: contents}, views.Intervals{}
	if contents == nil {
		of.Grain = views.ByService
	}
	for day := first; day <= end; day++ {
		days = append(days, day.Slot())
	}
	return store.Sums(ctx, service, of, days, func(k views.Key, i int, n int64) { t.add(first+views.Day(i), k.Content, n, 0) })
}

// Page answers a query.
func (s *Server) Page(ctx context.Context, q PageQuery) (page Page, err error) {
	scope, err := s.scope(ctx, q.Service)
	if err = cmp.Or(err, views.CheckID("service", q.Service)); err != nil {
		return page, err
	}
	kept, err := s.Retention.Kept(ctx)
	if err != nil {
		return page, err
	}
	first, end := kept.Days()
	days := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(q.Days))), func(day views.Day) bool { return day < first || day >= end })
	t := tallies{}
	err = s.Reads.Do(ctx, func() error {
		contents, err := s.contents(ctx, scope, q)
		if len(contents) == 0 || err != nil {
			return err
		}
		if len(contents) == PageSize {
			page.Last = contents[PageSize-1]
		}
		if s.Store.KeepsTotals() {
			err = t.read(ctx, s.Store, q.Service, contents, views.CountsDay, views.CountsDay+1)
		} else { // other programs may write to the counts, and leave no tally
			t[views.CountsDay] = map[string]Tally{}
			for _, content := range contents {
				t[views.CountsDay][content] = Tally{Unknown: true}
			}
		}
		for err == nil && len(days) > 0 {
			n := 1 // days that follow each other are read together
			for n < len(days) && days[n] == days[n-1]+1 {
				n++
			}
			err, days = t.read(ctx, s.Store, q.Service, contents, days[0], days[n-1]+1), days[n:]
		}
		return err
	})
	page.Tallies = t
	return page, err
}

func (s *Server) contents(ctx context.Context, scope access.Scope, q PageQuery) (ids []string, err error) {
	if scope.Contents != nil {
		ids = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(scope.Contents))), func(id string) bool { return id <= q.After || invalid(id) })
		return ids[:min(len(ids), PageSize)], nil
	}
	totals, err := s.Store.Contents(ctx, q.Service, "", q.After, PageSize)
	for _, total := range totals {
		ids = append(ids, total.Content)
	}
	return ids, err
}

// Cells answers a query.
func (s *Server) Cells(ctx context.Context, q CellQuery) (cells Cells, err error) {
	scope, err := s.scope(ctx, q.Service)
	if err = cmp.Or(err, views.CheckID("service", q.Service)); err != nil {
		return nil, err
	}
	if len(q.Contents) > PageSize || len(q.Keys) > KeysPerQuery || q.Day < 0 || q.Day > views.DayOf(s.Now().AddDate(100, 0, 0)) {
		return nil, views.Errorf(views.BadInput, "a query names one day, and at most %d contents or %d episodes", PageSize, KeysPerQuery)
	}
	q.Contents = slices.Compact(slices.Sorted(slices.Values(q.Contents)))
	named := slices.Clone(q.Contents)
	for _, key := range q.Keys {
		named, err = append(named, key.Content), cmp.Or(err, key.Check())
	}
	for _, content := range named {
		if err = cmp.Or(err, views.CheckID("contentId", content)); !scope.Covers(q.Service, views.Key{Content: content}) {
			return nil, views.Errorf(views.Forbidden, "the token does not cover the content %q, or no longer does; export again", content)
		}
	}
	if err != nil {
		return nil, err
	}
	err = s.Reads.Do(ctx, func() (err error) {
		cells, err = Read(ctx, s.Store, q)
		return err
	})
	for _, list := range cells {
		for i, c := range list {
			if c.Tags != "" && !q.AsStored {
				list[i].Tags = views.JoinTags(s.Policy.Tags().Spell(c.Tags))
			}
		}
	}
	return cells, err
}
