package correct_test

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/internal/testkit/storetest"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
	"viewcount/views/correct"
)

var (
	a1, a2, b1     = views.Key{Content: "a", Episode: "1"}, views.Key{Content: "a", Episode: "2"}, views.Key{Content: "b", Episode: "1"}
	allA, allB     = views.Key{Content: "a"}, views.Key{Content: "b"}
	wholeService   views.Key
	withoutAnyDate time.Time
)

// crashes kills a server before and after each change that a move makes, and has another take over.
func crashes(t *testing.T, w *world) {
	store, heir := w.open(t), w.start(t, w.open(t), "")
	untouched := [][2]int64{{107, 7}, {0, 0}, {107, 7}, {0, 0}, {107, 7}}
	moved := [][2]int64{{0, 0}, {107, 7}, {0, 0}, {107, 7}, {107, 7}}
	resumed := 0
	for moment, survived := 1, false; !survived; moment++ {
		heir.service = fmt.Sprint("crash at ", moment)
		heir.add(a1, 100, withoutAnyDate)
		heir.add(a1, 7, w.now().Add(-day))
		doomed := w.start(t, store, heir.service)
		doomed.store.dieIn(moment)
		_, err := doomed.move(a1, b1, "k")
		doomed.stop()
		survived = err == nil

		if heir.trail() == nil {
			storetest.Equal(t, heir.service+": with no record", heir.holdings(a1, b1, allA, allB, wholeService), untouched)
		}
		storetest.Equal(t, "resuming", heir.Jobs.Resume(), nil)
		if heir.trail() != nil {
			storetest.Equal(t, heir.service+": resumed", heir.holdings(a1, b1, allA, allB, wholeService), moved)
			storetest.Equal(t, "it was said to have done nothing", views.CodeOf(err) == views.Unavailable, false)
			resumed++
		}
		storetest.Equal(t, "the retry's size", must(heir.move(a1, b1, "k")).Views, 107)
		storetest.Equal(t, heir.service+": retried", heir.holdings(a1, b1, allA, allB, wholeService), moved)
		storetest.Equal(t, "the records", heir.trail(), []string{"MOVE 107 by desk"})
	}
	if resumed < 10 {
		t.Errorf("only %d crashes left a correction to finish", resumed)
	}
}

// races sends each of three corrections twice at once, beside live views.
func races(t *testing.T, w *world) {
	one := w.start(t, w.open(t), "races")
	servers := []*server{one, one}
	if w.shared {
		servers[1] = w.start(t, w.open(t), one.service)
	}
	one.add(a1, 1000, withoutAnyDate)
	one.add(a1, 500, w.now().Add(-3*day))
	one.add(a2, 30_000, w.now().Add(-time.Hour))

	var live atomic.Int64
	var traffic, desks sync.WaitGroup
	var done atomic.Bool
	traffic.Go(func() {
		for i := 0; i < 2000 && !done.Load(); i++ {
			for _, r := range servers[i%2].Ingester.Add(access.Caller{}, []views.View{{Service: one.service, Key: a1, By: 1}}) {
				if r.Outcome == views.Counted {
					live.Add(1)
				}
			}
			time.Sleep(time.Millisecond)
		}
	})
	var answers [2][3]audit.Record
	for i, s := range servers {
		for j, send := range []func() (audit.Record, error){
			func() (audit.Record, error) { return s.move(a1, b1, "move") },
			func() (audit.Record, error) { return s.clear(a2, nil, nil, "clear") },
			func() (audit.Record, error) { return s.clear(allA, nil, nil, "clear all") },
		} {
			desks.Go(func() {
				var err error
				for range 20 { // on a slow machine, one may wait too long for its turn
					if answers[i][j], err = send(); views.CodeOf(err) != views.Unavailable && views.CodeOf(err) != views.OutcomeUnknown {
						break
					}
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
	}
	desks.Wait()
	done.Store(true)
	traffic.Wait()

	got := answers[0]
	storetest.Equal(t, "the answers of both sends", fmt.Sprint(answers[1]), fmt.Sprint(got))
	storetest.Equal(t, "records", len(one.trail()), 3)
	left := 31_500 + live.Load() + got[1].Views + got[2].Views - got[0].Views
	storetest.Equal(t, "totals", []int64{one.total(a1), one.total(a2), one.total(allA), one.total(b1), one.total(allB), one.total(wholeService)},
		[]int64{left, 0, left, got[0].Views, got[0].Views, left + got[0].Views})
	now := one.between(a1, w.now(), w.now().Add(time.Second))
	storetest.Equal(t, "the views left in earlier hours", one.between(allA, w.now().Add(-9*day), w.now().Add(-time.Hour).Add(time.Second)), 0)
	if now < 0 || now != left || left > live.Load() {
		t.Errorf("of %d live views, the count has %d left and this hour %d", live.Load(), left, now)
	}
}

func records(t *testing.T, w *world) {
	s := w.start(t, w.open(t), "records")
	send := func(v views.View) string {
		v.Service, v.Key = s.service, a1
		r := s.Ingester.Add(admin, []views.View{v})[0]
		return string(r.Outcome) + string(views.CodeOf(r.Err))
	}
	chunk := func(actor string, index int) string {
		ctx := access.WithCaller(t.Context(), access.Caller{Role: access.Admin, Subject: actor})
		outcome, err := s.Ingester.Import(ctx, views.Chunk{File: "f", Index: index, Service: s.service, Rows: []views.Row{{Key: b1, Views: 20}}})
		return string(outcome) + string(views.CodeOf(err))
	}

	s.store.dieIn(1)
	storetest.Equal(t, "writes that never reach the store", []string{send(views.View{By: 5, Subtract: true}), chunk("x", 0)}, []string{"UNAVAILABLE", "UNAVAILABLE"})
	storetest.Equal(t, "their effect, and their records", fmt.Sprint(s.total(wholeService), s.trail()), "0 []")

	s.service = "more records"
	keyed := views.View{By: 9, IdempotencyKey: new("k"), Reason: new("a backfill")}
	s.store.dieIn(2) // just after the write
	storetest.Equal(t, "a write whose answer is lost", send(keyed), "OUTCOME_UNKNOWN")
	s.store.dieIn(0)
	storetest.Equal(t, "answers",
		[]string{send(keyed), send(views.View{By: 1}), send(views.View{By: 2, Subtract: true}), send(views.View{By: 3, IdempotencyKey: new("k")}), chunk("kim", 0), chunk("kim", 1), chunk("lee", 1)},
		[]string{"ALREADY_APPLIED", "COUNTED", "COUNTED", "BAD_USER_INPUT", "COUNTED", "COUNTED", "ALREADY_APPLIED"})
	storetest.Equal(t, "the records", s.trail(), []string{"IMPORT 40 by kim", "DECREMENT -2 by desk", "INCREMENT 9 by desk"})
	ofA := s.list(new("a"))
	storetest.Equal(t, "one content's", []any{len(ofA), ofA[1].Reason, ofA[1].Key}, []any{2, "a backfill", a1})
	storetest.Equal(t, "the page after its first", must(s.Corrector.List(t.Context(), admin, s.service, new("a"), ofA[0].ID, 5)), ofA[1:])
}

// headroom starts from counts that only an adopted table can hold.
func headroom(t *testing.T, w *world) {
	s := w.start(t, w.open(t), "headroom")
	s.add(a1, math.MaxInt64-10, withoutAnyDate)
	s.add(b1, 5, w.now())
	for _, pair := range [][2]views.Key{{b1, a1}, {b1, a2}, {a1, b1}} {
		_, err := s.move(pair[0], pair[1], "k")
		wantError(t, err, views.BadInput, "too little headroom")
	}
	storetest.Equal(t, "records", s.trail(), nil)
	storetest.Equal(t, "clearing it", must(s.clear(a1, nil, nil, "k")).Views, -(math.MaxInt64 - 10))
	must(s.move(b1, a1, "again"))
	storetest.Equal(t, "what is left", s.holdings(a1, b1, wholeService), [][2]int64{{5, 5}, {0, 0}, {5, 5}})
}

func wantError(t *testing.T, err error, code views.Code, text string) {
	t.Helper()
	if views.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %s %v, want %s with %q", views.CodeOf(err), err, code, text)
	}
}

func TestBadCorrectionsAreRefusedByName(t *testing.T) {
	w := embeddedWorld(t, spring)
	s := w.start(t, w.open(t), "s")
	must(s.clear(a2, nil, nil, "used"))
	s.add(a1, 5, w.now())
	for want, change := range map[string]func(*correct.Clearing){
		"serviceId is empty":         func(c *correct.Clearing) { c.Service = "" },
		"contentId is empty":         func(c *correct.Clearing) { c.Content = "" },
		"episodeId is empty":         func(c *correct.Clearing) { c.Episode = new("") },
		"reason is empty":            func(c *correct.Clearing) { c.Reason = " \n" },
		"reason has 1001 bytes":      func(c *correct.Clearing) { c.Reason = strings.Repeat("x", 1001) },
		"control character U+001B":   func(c *correct.Clearing) { c.Reason = "\x1b[2J" },
		"idempotencyKey is empty":    func(c *correct.Clearing) { c.IdempotencyKey = "" },
		"used with other arguments":  func(c *correct.Clearing) { c.IdempotencyKey = "used" },
		"to must be later than from": func(c *correct.Clearing) { c.From, c.To = &spring, &spring },
		"the years 1970 to 9999":     func(c *correct.Clearing) { c.From = &time.Time{} },
	} {
		req := correct.Clearing{Service: "s", Content: "a", Reason: "why", IdempotencyKey: "k"}
		change(&req)
		_, err := s.Corrector.Clear(admin, req)
		wantError(t, err, views.BadInput, want)
	}
	_, err := s.move(a1, a1, "k")
	wantError(t, err, views.BadInput, "the same episode")
	_, err = s.Corrector.Clear(access.Caller{Role: access.Writer}, correct.Clearing{Service: "s", Content: "a", Reason: "why", IdempotencyKey: "k"})
	wantError(t, err, views.Forbidden, "clearViews needs")
	storetest.Equal(t, "the count and the records", fmt.Sprint(s.total(a1), s.trail()), "5 [CLEAR 0 by desk]")
}

func TestAPlanOfManyParts(t *testing.T) {
	w := embeddedWorld(t, spring)
	s := w.start(t, w.open(t), "s")
	long := views.Key{Content: strings.Repeat("c", views.MaxIDBytes), Episode: strings.Repeat("e", views.MaxIDBytes)}
	target := views.Key{Content: long.Content, Episode: strings.Repeat("f", views.MaxIDBytes)}
	write := views.Write{Now: w.now()}
	for i := range views.Slot(3000) {
		write.Deltas = append(write.Deltas, views.Delta{Key: long, By: 2, Slot: views.SlotOf(w.now()) - i})
	}
	storetest.Equal(t, "counting", s.Ingester.Apply(s.service, write).Err, nil)
	storetest.Equal(t, "moved", must(s.move(long, target, "k")).Views, 6000)
	storetest.Equal(t, "afterwards", s.holdings(long, target), [][2]int64{{0, 0}, {6000, 6000}})
}
