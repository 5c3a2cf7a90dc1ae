package storetest

import (
	"context"
	"fmt"
	"slices"
	"time"

	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/reader"
)

// A meter counts what a reader asks of a store.
type meter struct {
	views.Store
	all                    []views.Key
	scanned, summed, calls int // episodes listed, episodes whose history is covered, and calls of Sums
}

func (m *meter) Scan(ctx context.Context, service, content string, after views.Key, limit int) ([]views.Count, error) {
	counts, err := m.Store.Scan(ctx, service, content, after, limit)
	m.scanned += len(counts)
	return counts, err
}

func (m *meter) Sums(ctx context.Context, service string, of views.Selection, in views.Intervals, yield func(views.Key, int, int64)) error {
	m.calls++
	for _, k := range m.all {
		if selects(of, k) {
			m.summed++
		}
	}
	return m.Store.Sums(ctx, service, of, in, yield)
}

// costs shows that a read of some episodes costs by their number, and not by the size of their content.
func costs(s *Site) {
	const episodes = 2500
	ctx, m, slot := s.T.Context(), &meter{Store: s.Store}, views.SlotOf(s.Now())
	r := reader.New(ctx, m, reader.Options{Jobs: s.Jobs, Policy: s.Policy, Retention: s.Retention, Now: s.Now})
	defer r.Close()
	long := func(i int) views.Key { return key("long", fmt.Sprintf("%04d", i)) }
	write := func(keys []views.Key, by int64) {
		for chunk := range slices.Chunk(keys, 500) {
			w := views.Write{Now: s.Now()}
			for _, k := range chunk {
				w.Deltas = append(w.Deltas, views.Delta{Key: k, By: by, Slot: slot})
			}
			Equal(s.T, "the write", s.Store.Write(ctx, s.Service, []views.Write{w})[0].Outcome, views.Counted)
		}
	}
	atMost := func(what string, scanned, summed, calls int) {
		s.T.Helper()
		if m.scanned > scanned || m.summed > summed || m.calls > calls {
			s.T.Errorf("%s listed %d episodes, and summed %d in %d calls; want at most %d, %d and %d", what, m.scanned, m.summed, m.calls, scanned, summed, calls)
		}
		m.scanned, m.summed, m.calls = 0, 0, 0
	}
	for i := range episodes {
		m.all = append(m.all, long(i))
	}
	for i := range 50 {
		m.all = append(m.all, key(fmt.Sprint("short", i), "1"))
	}
	write(m.all, 1)

	span := must(r.NewSpan(s.Now().Add(-day), s.Now().Add(time.Hour)))(s.T)
	for _, pick := range []struct{ n, step int }{{2, 2000}, {120, 20}, {120, 1}} {
		var keys []views.Key
		for i := range pick.n {
			keys = append(keys, long(i*pick.step))
		}
		Equal(s.T, "the span", must(span.Read(ctx, s.Service, keys))(s.T), slices.Repeat([]int64{1}, pick.n))
		atMost(fmt.Sprintf("a span of %+v", pick), 2*pick.n, pick.n, 1)
	}

	var exported int64
	Equal(s.T, "the export", r.Export(ctx, access.Caller{Role: access.Admin}, views.Export{Service: s.Service, From: s.Now().Add(-300 * day), To: s.Now().Add(time.Hour)},
		func(f views.Frame) error {
			for _, row := range f.Rows {
				exported += row.Views
			}
			return nil
		}), nil)
	Equal(s.T, "the views exported", exported, int64(len(m.all)))
	atMost("a span's export", len(m.all), len(m.all), 1)

	firstPage := func(last int) {
		s.T.Helper()
		page := must(r.Episodes(ctx, s.Service, "long", reader.IDDescending, reader.Place{}, 20))(s.T)
		Equal(s.T, "the page", fmt.Sprint(len(page.Entries), page.More, page.Entries[19]), fmt.Sprint(20, true, reader.Entry{Episode: long(last).Episode, Views: 1}))
	}
	write(m.all[episodes-12:episodes-2], -1)
	firstPage(episodes - 30)
	atMost("a page with 10 cleared", 100, 10, 1)

	write(m.all[episodes-400:episodes-12], -1)
	firstPage(episodes - 418)
	atMost("the first page after a wide clearing", 3*episodes, 500, 3)
	firstPage(episodes - 418)
	atMost("the next", 21, 0, 0)
}
