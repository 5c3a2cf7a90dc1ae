package embedded

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"testing"
	"time"

	"viewcount/internal/testkit/storetest"
	"viewcount/views"
)

func dump(t *testing.T, s *Store) map[string]string {
	stored := map[string]string{}
	storetest.Equal(t, "iterating", s.scan(nil, nil, func(k, value []byte) bool {
		stored[string(k)] = string(value)
		return true
	}), nil)
	delete(stored, secretKey)
	return stored
}

// A change to these bytes needs a new format version, and a migration.
func TestTheLayoutIsAStoredFormat(t *testing.T) {
	dir, want := t.TempDir(), map[string]string{
		"as\x00":                            "\x90\x03",
		"e\x00\x00\x50\x21s\x00c\x00e\x00":  "\x25\x90\x03",
		"d\x00\x00\x50\x21s\x00c\x00":       "\x25\x90\x03",
		"d\x00\x00\x50\x21s\x00\x00":        "\x25\x90\x03",
		"mformat":                           "3",
		"cs\x00c\x00e\x00":                  "\x90\x03",
		"ts\x00c\x00":                       "\x90\x03",
		"v\x00\x07\x83\x22first-sixteen-by": "\x80\xf2\xcb\x8e\x95g",
		"v\x00\x07\x83\x22other-sixteen-by": "\x80\xf2\xcb\x8e\x95g",
		"k\x00\x00\x50\x22first-sixteen-by": "first-sixteen-by",
		"k\x7f\xff\xff\xffother-sixteen-by": "other-sixteen-by",
		"r\x00\x00\x00\x07s\x00name\x00key": "value",
	}
	s := opener(dir)(t).(*Store)
	at := time.Date(2026, 3, 1, 9, 20, 0, 0, time.UTC)
	for _, hash := range []string{"first-sixteen-by", "other-sixteen-by"} {
		h := views.Hash([]byte(hash))
		s.Write(t.Context(), "s", []views.Write{{
			Now: at, Deltas: []views.Delta{{Key: views.Key{Content: "c", Episode: "e"}, By: 100, Slot: views.SlotOf(at)}},
			Idempotency: &views.Idempotency{Key: h, Payload: h, Permanent: hash[0] == 'o', DatedOnArrival: true},
			Viewer:      &views.Viewer{Hash: h, Until: at.Add(time.Hour), Window: time.Hour},
		}})
	}
	storetest.Equal(t, "an entry", s.PutEntries(t.Context(), views.Collection{Service: "s", Name: "name", Day: 7}, []views.Entry{{Key: "key", Value: []byte("value")}}), nil)
	storetest.Equal(t, "the store", dump(t, s), want)
	storetest.Equal(t, "closing", s.Close(), nil)
}

func TestAnUpgradedStoreEqualsANewOne(t *testing.T) {
	now := time.Now()
	fill := func(dir string) string {
		s := opener(dir)(t)
		for _, service := range []string{"s", "t"} {
			w := views.Write{Now: now}
			for i := range 13_000 { // three batches of the upgrade
				w.Deltas = append(w.Deltas, views.Delta{Key: views.Key{Content: fmt.Sprint(i % 7), Episode: fmt.Sprint(i % 101)}, By: int64(i + 1), Slot: views.SlotOf(now) - views.Slot(i%997)})
			}
			storetest.Equal(t, "the outcome", s.Write(t.Context(), service, []views.Write{w})[0].Outcome, views.Counted)
		}
		storetest.Equal(t, "closing", s.Close(), nil)
		return dir
	}
	read := func(dir string) map[string]string {
		s := opener(dir)(t).(*Store)
		defer s.Close()
		return dump(t, s)
	}
	want := read(fill(t.TempDir()))

	for _, finisher := range []string{"Upgrade", "Open"} {
		dir := toFormat1(t, fill(t.TempDir()))
		ctx, cancel := context.WithCancel(t.Context())
		_, err := Upgrade(ctx, dir, quiet, func(int, int) { cancel() })
		storetest.Equal(t, "it was cut short", errors.Is(err, context.Canceled), true)
		if finisher == "Upgrade" {
			for _, needed := range []bool{true, false} {
				upgraded, err := Upgrade(t.Context(), dir, quiet, func(int, int) {})
				storetest.Equal(t, "upgraded, and the error", fmt.Sprint(upgraded, err), fmt.Sprint(needed, nil))
			}
		}
		storetest.Equal(t, "the same bytes after "+finisher, maps.Equal(read(dir), want), true)
	}
}

// toFormat1 rewrites a store's history by the hour, and takes away its services' totals. e2e/release has
// the first release itself make such a store.
func toFormat1(t *testing.T, dir string) string {
	s := opener(dir)(t).(*Store)
	b := s.db.NewBatch()
	for _, service := range []string{"s", "t"} {
		storetest.Equal(t, "reading", s.History(t.Context(), service, views.Span{}, 0, views.SlotOf(time.Now()).Hour()+1, func(k views.Key, hour views.Hour, q views.Quarters) {
			_ = b.Set(in(episodeHourTable).hour(hour).id(service).episode(k), new(hourSlots(q)).appendTo(nil), nil)
		}), nil)
	}
	for _, table := range []byte{serviceTable, episodeDayTable, contentDayTable} {
		_ = b.DeleteRange(in(table), in(table+1), nil)
	}
	storetest.Equal(t, "rewriting", errors.Join(b.Set([]byte(formatKey), []byte(format1), nil), b.Commit(nil), s.Close()), nil)
	return dir
}
