package embedded

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/internal/testkit/storetest"
	"viewcount/views"
)

func TestHistoryCostsByTheRowsThatItFinds(t *testing.T) {
	s, err := Open(t.TempDir(), slog.New(slog.DiscardHandler))
	storetest.Equal(t, "opening", err, nil)
	defer func() { storetest.Equal(t, "closing", s.Close(), nil) }()
	today := views.DayOf(time.Now())
	var contents []string
	var deltas []views.Delta
	for i := range 1000 {
		contents = append(contents, fmt.Sprint(i))
		deltas = append(deltas, views.Delta{Key: views.Key{Content: contents[i], Episode: "1"}, By: 1, Slot: today.Slot()})
	}
	storetest.Equal(t, "writing", s.Write(t.Context(), "s", []views.Write{{Deltas: deltas, Now: time.Now()}})[0].Err, nil)

	work := func(day views.Day, contents ...string) (rows, moves int) {
		storetest.Equal(t, "reading", s.iterate(nil, nil, func(it *pebble.Iterator) error {
			err := walkRanges(it, in(episodeDayTable).day(day).id("s"), nil, selectionRanges(views.Selection{Contents: contents}), func(_, _ []byte) { rows++ })
			stats := it.Stats()
			moves = stats.ForwardSeekCount[pebble.InterfaceCall] + stats.ForwardStepCount[pebble.InterfaceCall]
			return err
		}), nil)
		return rows, moves
	}
	storetest.Equal(t, "rows and moves of an empty day", fmt.Sprint(work(today-1, contents...)), "0 1")
	storetest.Equal(t, "of a full one", fmt.Sprint(work(today, contents...)), "1000 1001")
	storetest.Equal(t, "of a few of its contents", fmt.Sprint(work(today, "900", "100", "50x", "500")), "3 7")
}
