package correct_test

import (
	"fmt"
	"testing"
	"time"

	"viewcount/internal/testkit/storetest"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
	"viewcount/views/correct"
	"viewcount/views/job"
)

const kr, us views.Tags = "country=kr", "country=us"

// A cell is one counter of history.
type cell struct {
	views.Key
	slot views.Slot
	tags views.Tags
}

// cells returns all of the service's history that is kept and is not 0.
func (s *server) cells() map[cell]int64 {
	ctx, found := s.t.Context(), map[cell]int64{}
	add := func(c cell, n int64) {
		if found[c] += n; found[c] == 0 {
			delete(found, c)
		}
	}
	of, slots := views.Selection{Grain: views.ByEpisode}, views.EachSlot(must(s.Retention.Advance(ctx)).Slot(), views.SlotOf(s.world.now())+1)
	storetest.Equal(s.t, "reading", []error{
		s.store.Sums(ctx, s.service, of, slots, func(k views.Key, i int, n int64) { add(cell{k, slots[i], ""}, n) }),
		s.store.TaggedSums(ctx, s.service, of, slots, func(k views.Key, tags views.Tags, i int, n int64) {
			add(cell{k, slots[i], tags}, n)
			add(cell{k, slots[i], ""}, -n)
		}),
	}, []error{nil, nil})
	return found
}

func (s *server) write(deltas ...views.Delta) {
	s.t.Helper()
	storetest.Equal(s.t, "counting", s.Ingester.Apply(s.service, views.Write{Deltas: deltas, Now: s.world.now()}).Outcome, views.Counted)
}

func (s *server) revert(id, key string) (audit.Record, error) {
	return s.Corrector.Revert(s.t.Context(), admin, correct.Reversal{Service: s.service, ID: id, Reason: "why", IdempotencyKey: key})
}

func aims(t *testing.T, w *world) {
	s := w.start(t, w.open(t), "aims")
	tagged, plain := views.SlotOf(w.now().Add(-day)), views.SlotOf(w.now().Add(-5*day))
	s.write(views.Delta{Key: a1, By: 100},
		views.Delta{Key: a1, By: 900, Slot: tagged, Tags: us}, views.Delta{Key: a1, By: 30, Slot: tagged, Tags: kr}, views.Delta{Key: a1, By: 5, Slot: tagged},
		views.Delta{Key: a1, By: 70, Slot: plain}, views.Delta{Key: a1, By: 10, Slot: plain + 1}, views.Delta{Key: a2, By: 51, Slot: plain})
	before := s.cells()
	for i, c := range []struct {
		where string
		above *int64
		left  [6]int64
	}{
		{"", new(int64(60)), [6]int64{28, 27, 5, 60, 10, 51}},
		{"", new(int64(100)), [6]int64{65, 30, 5, 70, 10, 51}},
		{"", new(int64(0)), [6]int64{}},
		{"", new(int64(1000)), [6]int64{900, 30, 5, 70, 10, 51}},
		{"country=US", nil, [6]int64{0, 30, 5, 70, 10, 51}},
		{"country=US,country=KR", new(int64(20)), [6]int64{10, 10, 5, 70, 10, 51}},
	} {
		req := correct.Clearing{Service: s.service, Content: "a", Where: storetest.Tags(c.where), Above: c.above, DryRun: true, Reason: "why", IdempotencyKey: fmt.Sprint(i)}
		tried := must(s.Corrector.Clear(admin, req))
		storetest.Equal(t, "after a dry run", []any{tried.ID, s.cells(), len(s.trail())}, []any{"", before, 2 * i})
		req.DryRun = false
		done, got := must(s.Corrector.Clear(admin, req)), s.cells()
		storetest.Equal(t, fmt.Sprint("what case ", i, " leaves"), [6]int64{
			got[cell{a1, tagged, us}], got[cell{a1, tagged, kr}], got[cell{a1, tagged, ""}], got[cell{a1, plain, ""}], got[cell{a1, plain + 1, ""}], got[cell{a2, plain, ""}],
		}, c.left)
		held := s.holdings(allA)[0]
		storetest.Equal(t, "the sizes, and the undated views", []int64{tried.Views, done.Views, held[0] - held[1]}, []int64{held[0] - 1166, held[0] - 1166, 100})

		undone := must(s.revert(done.ID, fmt.Sprint("undo", i)))
		storetest.Equal(t, "reverted", []any{undone.Views, s.cells(), must(s.Corrector.Clear(admin, req)).RevertedBy}, []any{-done.Views, before, undone.ID})
		req.Above = new(int64(7))
		_, err := s.Corrector.Clear(admin, req)
		wantError(t, err, views.BadInput, "used with other arguments")
	}
}

func reverts(t *testing.T, w *world) {
	s, slot := w.start(t, w.open(t), "reverts"), views.SlotOf(w.now().Add(-day))
	s.write(views.Delta{Key: a1, By: 100}, views.Delta{Key: a1, By: 7, Slot: slot, Tags: kr}, views.Delta{Key: a1, By: 3, Slot: slot})
	moved := must(s.move(a1, b1, "move"))
	cleared := must(s.clear(b1, nil, nil, "clear"))
	// The count could bear it, but these are other views.
	s.write(views.Delta{Key: b1, By: 500, Slot: slot, Tags: us})
	_, err := s.revert(moved.ID, "undo move")
	wantError(t, err, views.BadInput, "the quarter hour at "+slot.Time().Format(time.RFC3339))
	s.write(views.Delta{Key: b1, By: 7, Slot: slot, Tags: kr}, views.Delta{Key: b1, By: 3, Slot: slot})
	_, err = s.revert(moved.ID, "undo move")
	wantError(t, err, views.BadInput, `the undated views of episode "1" of "b" below zero, to -100`)

	must(s.revert(cleared.ID, "undo clear"))
	back := must(s.revert(moved.ID, "undo move"))
	storetest.Equal(t, "the record", []any{back.Kind, back.Key, back.Target, back.Views, back.Reverts}, []any{audit.Revert, b1, a1, int64(110), moved.ID})
	storetest.Equal(t, "a repeat", must(s.revert(moved.ID, "undo move")).ID, back.ID)
	want := map[cell]int64{{a1, slot, kr}: 7, {a1, slot, ""}: 3, {b1, slot, us}: 500, {b1, slot, kr}: 7, {b1, slot, ""}: 3}
	storetest.Equal(t, "views that came since stay", []any{s.cells(), s.total(a1), s.total(b1)}, []any{want, int64(110), int64(510)})

	send := func(list ...views.View) string {
		for i := range list {
			list[i].Service, list[i].At = s.service, new(slot.Time())
		}
		storetest.Equal(t, "an admin's write", s.Ingester.Add(admin, list)[0].Outcome, views.Counted)
		return s.list(nil)[0].ID
	}
	for _, subtract := range []bool{false, true} {
		must(s.revert(send(views.View{Key: a1, By: 9, Subtract: subtract, Tags: storetest.Tags("country=KR")}), fmt.Sprint(subtract)))
		storetest.Equal(t, "an admin's write, reverted", s.cells(), want)
	}
	added := send(views.View{Key: a2, By: 5})
	s.add(a2, -1, withoutAnyDate)

	// As an earlier version stored it.
	old := audit.Record{ID: s.Jobs.Trail.NewID(spring), Kind: audit.Clear, Key: a1, Views: -4}
	storetest.Equal(t, "recording", s.Jobs.Trail.Put(t.Context(), s.service, old), nil)
	for why, id := range map[string]string{
		"already been reverted, by " + back.ID:           moved.ID,
		"make the first correction again":                back.ID,
		`the count of episode "2" of "a" below zero, to`: added,
		"a list of replayed views":                       send(views.View{Key: b1, By: 1}, views.View{Key: b1, By: 1}),
		"call setHidden again":                           must(s.Corrector.SetHidden(admin, s.service, "a", true, "why")).ID,
		"deltas were never kept":                         old.ID,
		"has no correction":                              "1234",
	} {
		_, err := s.revert(id, "another key")
		wantError(t, err, views.BadInput, why)
	}
	_, err = s.Corrector.Revert(t.Context(), access.Caller{Role: access.Writer}, correct.Reversal{Service: s.service, ID: added, Reason: "why", IdempotencyKey: "k"})
	wantError(t, err, views.Forbidden, "revertCorrection needs")
}

func TestARevertedMoveOfManyPartsIsNeverCountedTwice(t *testing.T) {
	w := embeddedWorld(t, spring)
	s := w.start(t, w.open(t), "s")
	var deltas []views.Delta
	for i := range views.Slot(1500) {
		deltas = append(deltas, views.Delta{Key: a1, By: 2, Slot: views.SlotOf(w.now()) - i})
	}
	s.write(deltas...)
	moved := must(s.move(a1, b1, "k"))
	w.advance(30 * day) // a third of its history expires
	for moments := 1; ; moments++ {
		s.store.dieIn(moments)
		_, err := s.revert(moved.ID, "undo")
		if total := s.total(wholeService); total > 3000 {
			t.Fatalf("the service has %d views", total)
		}
		if err == nil {
			break
		}
	}
	storetest.Equal(t, "the counts", []int64{s.total(a1), s.total(b1)}, []int64{3000, 0})
}

func TestAPlainClearingsKeyMeansWhatItDid(t *testing.T) {
	w := embeddedWorld(t, spring)
	s := w.start(t, w.open(t), "s")
	first := must(s.Jobs.Do("s", job.Request{Job: job.Keyed(audit.Record{Kind: audit.Clear}, "k", "CLEAR", "a", "1", "", "", "", "")}))
	storetest.Equal(t, "the repeat", must(s.clear(a1, nil, nil, "k")).ID, first.ID)
}
