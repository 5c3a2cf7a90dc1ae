package core_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/embedded"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/core"
)

// importDay is a UTC midnight, in Unix seconds.
const importDay, daySeconds = 1_772_323_200, 24 * 3600

// An importSite keeps 31 days of history, and its clock starts at importDay.
type importSite struct {
	*core.Core
	clock atomic.Int64
}

func newImportSite(t *testing.T) *importSite {
	t.Helper()
	store, err := embedded.Open(t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	s := &importSite{}
	s.clock.Store(importDay)
	s.Core, err = core.New(t.Context(), store, core.Options{
		Access: access.Options{Services: []string{"tv", "radio"}},
		Now:    func() time.Time { return time.Unix(s.clock.Load(), 0) },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		s.Close()
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func (s *importSite) load(t *testing.T, service string, rows []views.Row) {
	t.Helper()
	index := 0
	for part := range slices.Chunk(rows, 2000) {
		if outcome, err := s.Ingester.Import(t.Context(), views.Chunk{File: "file", Index: index, Service: service, Rows: part}); outcome != views.Counted {
			t.Fatalf("chunk %d: %s %v", index, outcome, err)
		}
		index++
	}
}

func (s *importSite) export(t *testing.T, service string, history bool) map[string][]views.Row {
	t.Helper()
	rows := map[string][]views.Row{}
	err := s.Reader.Export(t.Context(), access.Caller{Role: access.Admin}, views.Export{Service: service, History: history}, func(f views.Frame) error {
		rows[f.Service] = append(rows[f.Service], f.Rows...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestAChunkCountsOnceAfterItsDatesHaveExpired(t *testing.T) {
	s, key := newImportSite(t), views.Key{Content: "a", Episode: "1"}
	chunk := views.Chunk{File: "file", Service: "tv", Rows: []views.Row{{Key: key, Views: 5, At: importDay - 60}}}
	for i, step := range []struct {
		probe bool
		want  views.Outcome
	}{{true, ""}, {false, views.Counted}, {true, views.AlreadyApplied}, {false, views.AlreadyApplied}} {
		send := s.Ingester.Import
		if step.probe {
			send = s.Ingester.Imported
		}
		if got, err := send(t.Context(), chunk); got != step.want || err != nil {
			t.Fatalf("step %d: got %q, %v; want %q", i, got, err, step.want)
		}
		s.clock.Add(400 * daySeconds)
	}
	if got, want := s.export(t, "", true)["tv"], []views.Row{{Key: key, Views: 5}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestImportRefusesABadChunkWhole(t *testing.T) {
	s, good := newImportSite(t), views.Row{Key: views.Key{Content: "a", Episode: "1"}, Views: 1}
	for name, chunk := range map[string]views.Chunk{
		"service": {File: "file", Service: "blog", Rows: []views.Row{good}},
		"file":    {Service: "tv", Rows: []views.Row{good}},
		"id":      {File: "file", Service: "tv", Rows: []views.Row{good, {Views: 1}}},
		"future":  {File: "file", Service: "tv", Rows: []views.Row{good, {Key: good.Key, Views: 1, At: importDay + 60}}},
		"size":    {File: "file", Service: "tv", Rows: slices.Repeat([]views.Row{good}, 2001)},
	} {
		if _, err := s.Ingester.Import(t.Context(), chunk); views.CodeOf(err) != views.BadInput {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if got := s.export(t, "", false); len(got) > 0 {
		t.Errorf("the store has %v", got)
	}
}

func TestNoSumComesNearWrapping(t *testing.T) {
	const huge = views.MaxViews / 4 * 3
	row := func(content string, n, at int64) views.Row {
		return views.Row{Key: views.Key{Content: content, Episode: "1"}, Views: n, At: at}
	}
	today, yesterday := int64(importDay), int64(importDay-daySeconds)
	for name, c := range map[string]struct {
		stored, added []views.Row
		refused       bool
	}{
		"an episode":            {nil, []views.Row{row("a", math.MaxInt64, 0)}, true},
		"below":                 {[]views.Row{row("a", -huge, 0)}, []views.Row{row("a", -huge, 0)}, true},
		"all the way round":     {nil, slices.Repeat([]views.Row{row("a", 1<<62, 0)}, 4), true},
		"the service":           {[]views.Row{row("a", huge, 0)}, []views.Row{row("b", huge, 0)}, true},
		"some of the contents":  {[]views.Row{row("a", huge, 0), row("b", -huge, 0)}, []views.Row{row("c", huge, 0)}, true},
		"an hour":               {[]views.Row{row("a", huge, today), row("a", -huge, 0)}, []views.Row{row("a", huge, today), row("a", -huge, 0)}, true},
		"two days":              {[]views.Row{row("a", huge, today), row("a", -huge, 0)}, []views.Row{row("b", huge, yesterday)}, true},
		"up to the limit":       {[]views.Row{row("a", huge, today)}, []views.Row{row("b", huge/4, today)}, false},
		"from one to the other": {[]views.Row{row("a", huge, today)}, []views.Row{row("a", -huge, today), row("b", huge, today)}, false},
	} {
		s := newImportSite(t)
		s.load(t, "tv", c.stored)
		before := s.export(t, "tv", true)["tv"]
		chunk := views.Chunk{File: "next", Service: "tv", Rows: c.added}
		_, early := s.Ingester.Fits(t.Context(), views.Growth{Service: "tv", Rows: c.added})
		_, err := s.Ingester.Import(t.Context(), chunk)
		if (views.CodeOf(err) == views.BadInput) != c.refused || (early != nil) != c.refused || c.refused != slices.Equal(s.export(t, "tv", true)["tv"], before) {
			t.Errorf("%s: got %v, and beforehand %v", name, err, early)
		}
		if outcome, err := s.Ingester.Import(t.Context(), chunk); !c.refused && outcome != views.AlreadyApplied {
			t.Errorf("%s, sent again: got %q, %v", name, outcome, err)
		}
	}
}

func TestLargeWritesInFlightShareTheHeadroom(t *testing.T) {
	s := newImportSite(t)
	w := views.Write{Deltas: []views.Delta{{Key: views.Key{Content: "a", Episode: "1"}, By: views.MaxViews / 4 * 3}}}
	release, err := s.Ingester.ReserveHeadroom(t.Context(), "tv", w)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.Ingester.ReserveHeadroom(t.Context(), "tv", w); views.CodeOf(err) != views.Unavailable {
		t.Errorf("beside the first: got %v", err)
	}
	release()
	if _, err := s.Ingester.ReserveHeadroom(t.Context(), "tv", w); err != nil {
		t.Errorf("after it: got %v", err)
	}
}

// The rows fill more than one page of an export, and fall on both sides of the retention limit.
func TestExportGivesBackWhatWasImported(t *testing.T) {
	type cell struct {
		views.Key
		at int64
	}
	const limit = importDay - views.MinHistoryDays*daySeconds
	random := rand.New(rand.NewPCG(3, 4))
	var rows []views.Row
	totals, history := map[cell]int64{}, map[cell]int64{}
	for range 40_000 {
		r := views.Row{Key: views.Key{Content: strconv.Itoa(random.IntN(150)), Episode: strconv.Itoa(random.IntN(200))}, Views: random.Int64N(1<<40) - 1<<38}
		r.At = []int64{0, limit - 1, limit, importDay, limit + random.Int64N(importDay-limit)}[random.IntN(5)]
		rows = append(rows, r)
		totals[cell{Key: r.Key}] += r.Views
		if r.At < limit {
			r.At = 0
		}
		history[cell{r.Key, r.At - r.At%900}] += r.Views
	}
	s := newImportSite(t)
	s.load(t, "tv", rows)
	s.load(t, "radio", rows[:1])

	for withHistory, want := range map[bool]map[cell]int64{false: totals, true: history} {
		exported, got := s.export(t, "tv", withHistory), map[cell]int64{}
		for _, r := range exported["tv"] {
			got[cell{r.Key, r.At}] += r.Views
		}
		if !maps.Equal(got, want) || len(exported) != 1 || len(exported["tv"]) != len(want) {
			t.Errorf("with history %t: %d services and %d rows differ from the %d imported", withHistory, len(exported), len(exported["tv"]), len(want))
		}
	}
	if all := s.export(t, "", false); len(all["radio"]) != 1 || len(all["tv"]) != len(totals) {
		t.Errorf("an export of all has %d and %d rows", len(all["radio"]), len(all["tv"]))
	}

	gone, frames := errors.New("the client left"), 0
	err := s.Reader.Export(t.Context(), access.Caller{Role: access.Admin}, views.Export{Service: "tv", History: true}, func(views.Frame) error { frames++; return gone })
	if !errors.Is(err, gone) || frames != 1 {
		t.Errorf("after a failed emit: %d frames and %v", frames, err)
	}
}

// A keyedStore has a fixed secret, and notes the key of the last write.
type keyedStore struct {
	views.Store
	last views.Idempotency
}

func (*keyedStore) Secret() []byte { return []byte("secret") }

func (s *keyedStore) Write(ctx context.Context, service string, writes []views.Write) []views.Result {
	s.last = *writes[0].Idempotency
	return s.Store.Write(ctx, service, writes)
}

// If this test fails, chunks imported by earlier versions are no longer recognised. Do not update it.
func TestAChunksKeyIsAStoredFormat(t *testing.T) {
	inner, err := embedded.Open(t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = inner.Close() }()
	store := &keyedStore{Store: inner}
	counter, err := core.New(t.Context(), store, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer counter.Close()

	rows := []views.Row{{Key: views.Key{Content: "a", Episode: "1"}, Views: -5, At: 1_700_000_000}}
	if _, err := counter.Ingester.Import(t.Context(), views.Chunk{File: "file", Index: 7, Service: "tv", Rows: rows}); err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprintf("%x %x %t", store.last.Key, store.last.Payload, store.last.Permanent)
	if want := "37d17659cafd2da89ba1a6d93abd7012 74e1c3f81fa7d3047525d7735cde759b true"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// A haltingStore fails the compare-and-set that brings its countdown to 0.
type haltingStore struct {
	views.Store
	countdown atomic.Int32
}

func (s *haltingStore) SwapEntry(ctx context.Context, c views.Collection, key string, old, value []byte) (bool, error) {
	if c.Name == "imports" && s.countdown.Add(-1) == 0 {
		return false, errors.New("the server died")
	}
	return s.Store.SwapEntry(ctx, c, key, old, value)
}

func TestAReplacementThatIsCutOffBetweenItsTwoRecords(t *testing.T) {
	inner, err := embedded.Open(t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = inner.Close() }()
	store := &haltingStore{Store: inner}
	counter, err := core.New(t.Context(), store, core.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer counter.Close()

	in := counter.Ingester
	for i, step := range []struct {
		old, next string
		dieAt     int32
		want      string // the error's code, and the stages of a, b and c
	}{
		{"", "a", 0, " held absent absent"},
		{"a", "b", 2, "UNAVAILABLE leaving absent absent"},
		{"a", "c", 0, "BAD_USER_INPUT leaving absent absent"},
		{"", "b", 0, " held held absent"}, // b has come by itself, which frees a
		{"a", "b", 0, "BAD_USER_INPUT held held absent"},
		{"b", "", 0, " held absent absent"},
		{"a", "c", 4, "UNAVAILABLE replaced absent arriving"},
		{"c", "", 0, "BAD_USER_INPUT replaced absent arriving"},
		{"a", "c", 0, " replaced absent held"},
		{"c", "", 0, " absent absent absent"},
	} {
		store.countdown.Store(step.dieAt)
		file := func(name string) views.File {
			return views.File{Digest: name, Stage: views.Absent, Description: views.Description{Text: name}}
		}
		change := views.Change{Old: file(step.old), New: file(step.next)}
		plan, err := in.PlanChange(t.Context(), change)
		if change.Name = plan.Name; err == nil {
			_, err = in.BeginChange(t.Context(), change)
		}
		if err == nil {
			_, err = in.FinishChange(t.Context(), change)
		}
		got := string(views.CodeOf(err))
		for _, name := range []string{"a", "b", "c"} {
			stage, err := in.FileStage(t.Context(), name)
			if err != nil {
				t.Fatal(err)
			}
			got += " " + string(cmp.Or(stage, views.Absent))
		}
		if got != step.want {
			t.Fatalf("step %d: got %q, %v; want %q", i, got, err, step.want)
		}
	}
}
