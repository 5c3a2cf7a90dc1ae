package storetest

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/correct"
	"viewcount/views/ranking"
)

// Declare reads declarations such as "country=KR,JP". A name that ends with "!" is trusted.
func Declare(t failer, texts ...string) views.DeclaredTags {
	t.Helper()
	var list []views.TagDeclaration
	for _, text := range texts {
		name, values, _ := strings.Cut(text, "=")
		name, trusted := strings.CutSuffix(name, "!")
		list = append(list, views.TagDeclaration{Name: name, Values: strings.Split(values, ","), Trusted: trusted})
	}
	return must(views.DeclareTags(list...))(t)
}

// Tags reads a view's tags, such as "country=KR,access=paid".
func Tags(text string) (list []views.Tag) {
	for name, value := range views.Tags(text).All() {
		list = append(list, views.Tag{Name: name, Value: value})
	}
	return list
}

// Redeclare restarts the site with these declarations.
func (s *Site) Redeclare(texts ...string) {
	s.tags = Declare(s.T, texts...)
	s.Restart()
}

// Slices reads a breakdown of the last 60 days, with "" for the views without the tag. It fails the test
// unless they add up to the span's views.
func (s *Site) Slices(of views.Key, by, where string) map[string]int64 {
	s.T.Helper()
	span := must(s.Reader.NewSpan(s.Now().AddDate(0, 0, -60), s.Now().Add(time.Hour)))(s.T).Where(must(s.tags.Where(Tags(where)))(s.T))
	found, sum := map[string]int64{}, int64(0)
	for _, slice := range must(span.Breakdown(s.T.Context(), s.Service, []views.Key{of}, s.tags.Find(by)))(s.T)[0] {
		if sum += slice.Views; slice.Value == nil {
			slice.Value = new("")
		}
		found[*slice.Value] = slice.Views
	}
	Equal(s.T, "the sum of the slices", sum, must(span.Read(s.T.Context(), s.Service, []views.Key{of}))(s.T)[0])
	return found
}

func (s *Site) tagged(content, episode, tags string, by int64) views.View {
	view := s.View(content, episode)
	view.By, view.Subtract, view.Tags = max(by, -by), by < 0, Tags(tags)
	return view
}

func admin() access.Caller { return access.Caller{Role: access.Admin} }

// randomTags holds every breakdown against a plain list, through views, decrements, clearings and moves.
func randomTags(s *Site) {
	s.Redeclare("country=KR,JP", "access!=free,paid")
	random, now := rand.New(rand.NewPCG(22, 22)), views.SlotOf(s.Now())
	pick := func(list ...string) string { return list[random.IntN(len(list))] }
	episode := func() views.Key { return key(pick("a", "b", "c"), pick("1", "2")) }
	var model []views.Delta
	for round := range 6 {
		var list []views.View
		for range 40 {
			d := views.Delta{Key: episode(), By: random.Int64N(20)*2 - 5, Slot: now - views.Slot(random.IntN(4)*random.IntN(3*views.SlotsPerDay)),
				Tags: views.Tags(pick("", "country=KR", "country=JP,access=paid", "access=free", "country=other,access=paid"))}
			view := s.tagged(d.Content, d.Episode, string(d.Tags), d.By)
			view.At = new(d.Slot.Time())
			list, model = append(list, view), append(model, d)
		}
		Equal(s.T, "the answers", together(1, func(int) []string { return s.Send(list...) }), map[string]int{"COUNTED": 40})

		from, to, start := episode(), key(pick("a", "d"), "3"), now-views.Slot(random.IntN(3*views.SlotsPerDay))
		if round%2 == 0 {
			must(s.Corrector.Move(admin(), correct.Move{Service: s.Service, From: from, To: to, Reason: "r", IdempotencyKey: fmt.Sprint(round)}))(s.T)
		} else {
			must(s.Corrector.Clear(admin(), correct.Clearing{Service: s.Service, Content: from.Content, From: new(start.Time()), Reason: "r", IdempotencyKey: fmt.Sprint(round)}))(s.T)
		}
		for i, d := range model {
			if round%2 == 0 && d.Key == from {
				model[i].Key = to
			} else if round%2 == 1 && d.Content == from.Content && d.Slot >= start {
				model[i].By = 0
			}
		}
		for _, of := range []views.Key{{}, key(from.Content, ""), from, key(to.Content, ""), to} {
			for _, where := range []string{"", "access=paid"} {
				want := map[string]int64{}
				for _, d := range model {
					if selects(views.Select(of), d.Key) && strings.Contains(string(d.Tags), where) {
						want[d.Tags.Value("country")] += d.By
					}
				}
				maps.DeleteFunc(want, func(_ string, n int64) bool { return n == 0 })
				Equal(s.T, fmt.Sprintf("round %d, %v where %q", round, of, where), s.Slices(of, "country", where), want)
			}
		}
	}
}

func changedTags(s *Site) {
	s.add("c", "1", 1, nil) // before there were any
	s.Redeclare("country=KR,JP", "device=phone")
	keyed := s.tagged("c", "1", "device=Phone,country=jp", 10)
	keyed.IdempotencyKey = new("k")
	s.Expect(keyed, views.Counted)
	s.Expect(s.tagged("c", "1", "country=US", 100), views.Counted)

	s.Redeclare("country=Kr,US")
	s.Expect(s.tagged("c", "1", "country=US", 1000), views.Counted)
	s.Expect(s.tagged("c", "1", "country=JP", 10_000), views.Counted)
	s.Expect(s.tagged("c", "1", "device=phone", 1), views.BadInput)
	Equal(s.T, "by country", s.Slices(key("c", "1"), "country", ""), map[string]int64{"": 1, "jp": 10, "other": 10_100, "US": 1000})
	Equal(s.T, "of a value that was taken out", s.Slices(key("c", ""), "country", "country=JP"), map[string]int64{"jp": 10})

	s.Redeclare("country=KR", "device=phone")
	Equal(s.T, "by a tag that is back", s.Slices(views.Key{}, "device", ""), map[string]int64{"": 11_101, "phone": 10})
	keyed.Tags = Tags("country=jp,device=Phone")
	s.Expect(keyed, views.AlreadyApplied)
	keyed.Tags = Tags("country=KR,device=Phone")
	s.Expect(keyed, views.BadInput)
}

func deferredTags(s *Site) {
	s.Redeclare("country=KR,JP")
	list := []views.View{s.tagged("c", "1", "country=KR", 1), s.tagged("c", "1", "country=JP", 1), s.tagged("c", "1", "country=KR", 1), s.View("c", "1")}
	for i := range list {
		list[i].Deferred = true
	}
	Equal(s.T, "the answers", together(1, func(int) []string { return s.Send(list...) }), map[string]int{"ACCEPTED": 4})
	s.Restart()
	must(s.Jobs.Settle(s.T.Context(), s.Service, nil))(s.T)
	Equal(s.T, "the slices", s.Slices(key("c", "1"), "country", ""), map[string]int64{"": 1, "KR": 2, "JP": 1})
}

// A meddler calls meddle just before the next read of the whole history that covers a slot.
type meddler struct {
	views.Store
	slot   views.Slot
	meddle atomic.Pointer[func()]
}

func (m *meddler) Sums(ctx context.Context, service string, of views.Selection, in views.Intervals, yield func(views.Key, int, int64)) error {
	if m.meddle.Load() != nil && in[0] <= m.slot && m.slot < in[len(in)-1] {
		(*m.meddle.Swap(nil))()
	}
	return m.Store.Sums(ctx, service, of, in, yield)
}

// tagsUnderTraffic has a view arrive between a move's reads of the tagged views and of the whole. Every view
// has a tag, so none may end up without it.
func tagsUnderTraffic(s *Site) {
	m, open := &meddler{}, s.open
	s.open = func(t *testing.T) views.Store { m.Store = open(t); return m }
	s.Redeclare("country=KR")
	for i, tt := range []struct {
		ago    time.Duration
		before int64
	}{{0, 5}, {2 * day, 5}, {2 * day, 0}} {
		from, to := key(fmt.Sprint("from", i), "1"), key(fmt.Sprint("to", i), "1")
		view := s.tagged(from.Content, from.Episode, "country=KR", 1)
		view.At = new(s.Now().Add(-tt.ago))
		for range tt.before {
			s.Expect(view, views.Counted)
		}
		answer := make(chan []string, 1)
		m.slot = views.SlotOf(*view.At)
		m.meddle.Store(new(func() {
			sent := make(chan struct{})
			go func() { answer <- s.Send(view); close(sent) }()
			select {
			case <-sent:
			case <-time.After(300 * time.Millisecond): // it is held back
			}
		}))
		must(s.Corrector.Move(admin(), correct.Move{Service: s.Service, From: from, To: to, Reason: "r", IdempotencyKey: fmt.Sprint(i)}))(s.T)
		Equal(s.T, "the view's answer", <-answer, []string{"COUNTED"})
		left, moved := s.Slices(from, "country", ""), s.Slices(to, "country", "")
		Equal(s.T, fmt.Sprintf("untagged views left and moved, and all tagged, in %+v", tt), []int64{left[""], moved[""], left["KR"] + moved["KR"]}, []int64{0, 0, tt.before + 1})
	}
}

// retaggedRankings gives views a tag, which changes no total, and expects a ranking by it to notice.
func retaggedRankings(s *Site) {
	s.Redeclare("country=KR")
	s.add("a", "1", 5, nil)
	s.Expect(s.tagged("b", "1", "country=KR", 3), views.Counted)
	top := func() (found []views.Count) {
		req := ranking.Request{Service: s.Service, Period: views.Last24Hours, TimeZone: "UTC", First: 10, Where: "country=kr"}
		for _, e := range must(s.Rankings.TopEpisodes(s.T.Context(), req))(s.T).Entries {
			found = append(found, e.Count)
		}
		return found
	}
	Equal(s.T, "before", top(), []views.Count{{Key: key("b", "1"), Views: 3}})
	slot := views.SlotOf(s.Now())
	Equal(s.T, "the write", s.Ingester.Apply(s.Service, views.Write{Now: s.Now(), Deltas: []views.Delta{
		{Key: key("a", "1"), By: -5, Slot: slot}, {Key: key("a", "1"), By: 5, Slot: slot, Tags: "country=kr"},
	}}).Outcome, views.Counted)
	s.Advance(2 * time.Minute)
	Equal(s.T, "after", top(), []views.Count{{Key: key("a", "1"), Views: 5}, {Key: key("b", "1"), Views: 3}})
}
