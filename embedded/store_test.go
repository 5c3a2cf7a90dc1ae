package embedded

import (
	"encoding/binary"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/internal/testkit/storetest"
	"viewcount/views"
	"viewcount/views/check"
)

var quiet = slog.New(slog.DiscardHandler)

func opener(dir string) storetest.Opener {
	return func(t *testing.T) views.Store {
		s, err := Open(dir, quiet)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
}

func TestSuite(t *testing.T) { storetest.Run(t, opener(t.TempDir())) }

func TestLaterFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	site := storetest.NewSite(t, opener(dir))
	storetest.Equal(t, "set", site.Store.(*Store).db.Set([]byte(formatKey), []byte("4"), pebble.Sync), nil)
	site.Stop()
	if _, err := Open(dir, quiet); err == nil || !strings.Contains(err.Error(), `format "4"`) {
		t.Fatalf("got %v, want a refusal that names the format", err)
	}
}

func TestWhatExpiresIsDeleted(t *testing.T) {
	s := opener(t.TempDir())(t).(*Store)
	defer s.Close()
	write := func(id byte, at time.Time, forever bool) {
		w := views.Write{
			Now: at, Deltas: []views.Delta{{Key: views.Key{Content: "c", Episode: "e"}, By: 1, Slot: views.SlotOf(at), Tags: "a=b"}},
			Idempotency: &views.Idempotency{Key: views.Hash{id}, Permanent: forever}, Viewer: &views.Viewer{Hash: views.Hash{id}, Until: at.Add(time.Hour), Window: time.Hour, Dated: []views.Hash{{id}}},
		}
		storetest.Equal(t, "the result", s.Write(t.Context(), "s", []views.Write{w})[0].Outcome, views.Counted)
		storetest.Equal(t, "an entry", s.PutEntries(t.Context(), views.Collection{Day: views.DayOf(at)}, []views.Entry{{Key: "k", Value: []byte{id}}}), nil)
	}
	rows := func() map[string]int {
		tables := map[string]int{}
		storetest.Equal(t, "iterating", s.iterate(nil, nil, func(it *pebble.Iterator) error {
			for it.First(); it.Valid(); it.Next() {
				tables[string(it.Key()[:1])]++
			}
			return nil
		}), nil)
		return tables
	}
	now := time.Now()
	storetest.Equal(t, "a lasting entry", s.PutEntries(t.Context(), views.Collection{}, []views.Entry{{Key: "k", Value: []byte{1}}}), nil)
	write(1, now.AddDate(0, 0, -50), false)
	write(2, now.AddDate(0, 0, -45), true)
	write(3, now, false)
	storetest.Equal(t, "rows", rows(), map[string]int{"c": 1, "t": 1, "a": 1, "e": 3, "d": 6, "f": 3, "g": 6, "r": 4, "v": 3, "w": 3, "k": 3, "m": 2})

	_, err := s.Retain(t.Context(), views.DayOf(now)-40)
	storetest.Equal(t, "the error", err, nil)
	storetest.Equal(t, "rows that are kept", rows(), map[string]int{"c": 1, "t": 1, "a": 1, "e": 1, "d": 2, "f": 1, "g": 2, "r": 2, "v": 1, "w": 1, "k": 2, "m": 4})
}

func TestAClockThatJumpsAheadDestroysNothing(t *testing.T) {
	dir, ahead := t.TempDir(), time.Duration(0)
	site := storetest.NewSite(t, func(t *testing.T) views.Store {
		s := opener(dir)(t).(*Store)
		s.now = func() time.Time { return time.Now().Add(ahead) }
		return s
	})
	keyed := storetest.Keyed(site.View("c", "e"), "k")
	site.Expect(keyed, views.Counted)
	for _, jump := range []time.Duration{500 * 24 * time.Hour, -500 * 24 * time.Hour} {
		site.Stop()
		ahead += jump
		site.Advance(jump)
		site.Restart()
	}
	site.Expect(keyed, views.AlreadyApplied)
	storetest.Equal(t, "the history", site.Dated("c", "e"), 1)
}

func TestTotalsAreCheckedAndMended(t *testing.T) {
	dir := t.TempDir()
	site := storetest.NewSite(t, opener(dir))
	site.Send(site.View("a", "1"), site.View("a", "2"), site.View("b", "1"))
	storetest.Equal(t, "harming a total", site.Store.(*Store).db.Set(in(totalTable).id(site.Service).id("a"), binary.AppendVarint(nil, 7), nil), nil)
	site.Stop()

	drifts := []check.Drift{{Service: site.Service, Key: views.Key{Content: "a"}, Missing: -5}, {Service: site.Service, Missing: 5}}
	for i, want := range [][]check.Drift{drifts, drifts, nil} {
		report, err := Check(t.Context(), dir, check.Options{Repair: i == 1, Progress: func(string, int, int) {}, Now: time.Now, Log: quiet})
		storetest.Equal(t, "the error", err, nil)
		storetest.Equal(t, "the report", report, check.Report{Contents: 2, Drifts: want})
	}
	site.Restart()
	storetest.Equal(t, "totals", []int64{site.Total("a"), site.Total("")}, []int64{2, 3})
}
