package storetest

import (
	"fmt"
	"slices"
	"time"

	"viewcount/views"
	"viewcount/views/access"
)

// Keyed returns the view with an idempotency key.
func Keyed(view views.View, key string) views.View {
	view.IdempotencyKey = &key
	return view
}

// SeenBy returns the view with a viewer id.
func SeenBy(view views.View, viewer string) views.View {
	view.ViewerID = &viewer
	return view
}

func keys(s *Site) {
	view := Keyed(s.View("c", "1"), "k")
	s.Expect(view, views.Counted)
	s.Expect(view, views.AlreadyApplied)
	s.Restart()
	s.Advance(24 * time.Hour)
	s.Expect(view, views.AlreadyApplied)

	more, less, dated := view, view, view
	more.By, less.Subtract, dated.At = 2, true, new(s.Now().Add(-time.Hour))
	for _, changed := range []views.View{more, less, dated, SeenBy(view, "v"), Keyed(s.View("c", "2"), "k")} {
		s.Expect(changed, views.BadInput)
	}
	Equal(s.T, "the count", s.Count("c", "1"), 1)
	Equal(s.T, "its history", s.Dated("c", "1"), 1)

	Equal(s.T, "the same key from an anonymous caller", s.sendAs(access.Anonymous, view), []string{"COUNTED"})
	elsewhere := view
	elsewhere.Service += "-other"
	s.Expect(elsewhere, views.Counted)

	s.Expect(Keyed(s.View("c", ""), "unused"), views.BadInput)
	Equal(s.T, "one key three times in one call", s.Send(Keyed(less, "unused"), Keyed(less, "unused"), Keyed(more, "unused")),
		[]string{"COUNTED", "ALREADY_APPLIED", "BAD_USER_INPUT"})
	Equal(s.T, "the count at the end", s.Count("c", "1"), 1)
}

func concurrentKeys(s *Site) {
	Equal(s.T, "answers", together(100, func(i int) []string { return s.Send(Keyed(s.View("c", "1"), fmt.Sprint(i%10))) }),
		map[string]int{"COUNTED": 10, "ALREADY_APPLIED": 90})
	Equal(s.T, "the count", s.Count("c", "1"), 10)
}

func permanentKeys(s *Site) {
	now := views.SlotOf(s.Now())
	write := func(recall bool, payload byte) views.Result {
		w := views.Write{Now: s.Now(), Idempotency: &views.Idempotency{Key: views.Hash{1}, Payload: views.Hash{payload}, Permanent: true}}
		w.Deltas = []views.Delta{{Key: key("c", "1"), By: 100}, {Key: key("c", "1"), By: 1, Slot: now}, {Key: key("c", "2"), By: 10, Slot: now - 200}}
		if recall {
			outcome, err := s.Store.Recall(s.T.Context(), s.Service, w)
			return views.Result{Outcome: outcome, Err: err}
		}
		return s.Store.Write(s.T.Context(), s.Service, []views.Write{w})[0]
	}
	Equal(s.T, "recalling an unknown key", write(true, 1), views.Result{})
	Equal(s.T, "the first write", write(false, 1), views.Result{Outcome: views.Counted})
	Equal(s.T, "dated views", s.Dated("c", ""), 11)
	s.Restart()
	s.Advance(45 * 24 * time.Hour)
	Equal(s.T, "recalling it", write(true, 1), views.Result{Outcome: views.AlreadyApplied})
	Equal(s.T, "the second write", write(false, 1), views.Result{Outcome: views.AlreadyApplied})
	Equal(s.T, "another payload", write(false, 2), views.Result{Err: views.ErrKeyReused})
	Equal(s.T, "the count", s.Count("c", "1"), 101)
}

func viewers(s *Site) {
	view := SeenBy(s.View("c", "1"), "reader")
	refused := view
	refused.By = 2
	Equal(s.T, "a refused view", s.sendAs(access.Anonymous, refused), []string{"FORBIDDEN"})
	s.Expect(view, views.Counted)
	s.Expect(view, views.RepeatView)
	s.Expect(SeenBy(s.View("c", "2"), "reader"), views.Counted)
	s.Expect(SeenBy(view, "another"), views.Counted)

	s.Restart()
	s.Advance(Window - time.Second)
	s.Expect(view, views.RepeatView)
	s.Advance(2 * time.Second) // a repeat does not prolong the window
	s.Expect(view, views.Counted)
	s.Expect(view, views.RepeatView)
	Equal(s.T, "the count", s.Count("c", "1"), 3)
}

func concurrentViewers(s *Site) {
	Equal(s.T, "answers", together(200, func(i int) []string {
		view := SeenBy(s.View("c", "1"), fmt.Sprint(i%25))
		return s.Send(view, view)
	}), map[string]int{"COUNTED": 25, "REPEAT_VIEW": 375})
	Equal(s.T, "the count", s.Count("c", "1"), 25)
}

func viewersWithKeys(s *Site) {
	view := SeenBy(s.View("c", "1"), "reader")
	s.Expect(Keyed(view, "first"), views.Counted)
	s.Expect(Keyed(view, "first"), views.AlreadyApplied)
	s.Expect(Keyed(view, "second"), views.RepeatView)
	s.Expect(view, views.RepeatView)
	Equal(s.T, "the count", s.Count("c", "1"), 1)
}

func datedViewers(s *Site) {
	dated := func(ago time.Duration) views.View {
		view := SeenBy(s.View("c", "1"), "reader")
		view.At = new(s.Now().Add(-ago))
		return view
	}
	for _, ago := range []time.Duration{71 * time.Hour, 2 * day, day} {
		s.Expect(dated(ago), views.Counted)
		s.Expect(dated(ago-Window+time.Second), views.RepeatView)
		s.Expect(dated(ago+Window-time.Second), views.RepeatView)
	}
	s.Expect(dated(day-Window), views.Counted)
	s.Expect(SeenBy(s.View("c", "1"), "reader"), views.Counted)
	s.Expect(dated(time.Minute), views.RepeatView)
	Equal(s.T, "the count", s.Count("c", "1"), 5)
}

func datedKeys(s *Site) {
	view := Keyed(s.View("c", "1"), "k")
	view.At = new(s.Now())
	s.Expect(view, views.Counted)
	s.Advance(72 * time.Hour)
	s.Restart()
	s.Expect(view, views.AlreadyApplied)
}

// A keyed write with no deltas records its payload once, and nothing else.
func keysAlone(s *Site) {
	write := func(payload byte) views.Result {
		return s.Store.Write(s.T.Context(), s.Service, []views.Write{{Now: s.Now(), Idempotency: &views.Idempotency{Key: views.Hash{2}, Payload: views.Hash{payload}, Permanent: true}}})[0]
	}
	Equal(s.T, "the answers", []views.Result{write(1), write(1), write(2)}, []views.Result{{Outcome: views.Counted}, {Outcome: views.AlreadyApplied}, {Err: views.ErrKeyReused}})
	Equal(s.T, "a service came of it", slices.Contains(must(s.Store.Services(s.T.Context()))(s.T), s.Service), false)
}
