package storetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"viewcount/views"
)

// sums holds each grain and many cuts of time against a plain loop over what was written.
func sums(s *Site) {
	random, now := rand.New(rand.NewPCG(1, 1)), views.SlotOf(s.Now())
	slot := func() views.Slot { return now - views.Slot(random.IntN(5*views.SlotsPerDay)) }
	contents := []string{"a", "b", "c", "d"}
	var deltas []views.Delta
	for range 600 {
		deltas = append(deltas, views.Delta{Key: key(contents[random.IntN(4)], fmt.Sprint(random.IntN(3))), By: random.Int64N(100) - 10, Slot: slot(),
			Tags: []views.Tags{"", "a=x", "a=x,b=한", "b=y"}[random.IntN(4)]})
	}
	Equal(s.T, "the write", s.Store.Write(s.T.Context(), s.Service, []views.Write{{Now: s.Now(), Deltas: deltas}})[0].Outcome, views.Counted)

	type cell struct {
		views.Key
		interval int
		tags     views.Tags // "" for the whole
	}
	for round := range 8 {
		in := views.Intervals{slot(), slot()}
		for range round * round {
			in = append(in, slot())
		}
		if round == 1 {
			in = views.Intervals{(now.Day() - 3).Slot(), (now.Day() - 1).Slot(), (now.Day() + 1).Slot()}
		}
		slices.Sort(in)
		for _, of := range []views.Selection{
			{Grain: views.ByService}, {Grain: views.ByContent}, {Grain: views.ByContent, Contents: []string{"d", "a", "none"}},
			{Grain: views.ByEpisode}, {Grain: views.ByEpisode, Contents: []string{"b", "c"}}, views.Select(key("a", "1")),
			{Grain: views.ByEpisode, Contents: []string{"d", "b"}, Episodes: []string{"2", "none", "0"}},
			{Grain: views.ByEpisode, Span: views.Span{Low: key("a", "2"), High: key("c", "0")}},
			{Grain: views.ByEpisode, Span: views.Span{Low: key("b", "1"), High: key("b", "2")}},
		} {
			got, want := map[cell]int64{}, map[cell]int64{}
			Equal(s.T, "the error", s.Store.Sums(s.T.Context(), s.Service, of, in, func(k views.Key, i int, n int64) { got[cell{k, i, ""}] += n }), nil)
			Equal(s.T, "the error", s.Store.TaggedSums(s.T.Context(), s.Service, of, in, func(k views.Key, tags views.Tags, i int, n int64) { got[cell{k, i, tags}] += n }), nil)
			for _, d := range deltas {
				above, _ := slices.BinarySearch(in, d.Slot+1)
				if above > 0 && above < len(in) && selects(of, d.Key) {
					k := map[views.Grain]views.Key{views.ByEpisode: d.Key, views.ByContent: key(d.Content, "")}[of.Grain]
					if want[cell{k, above - 1, ""}] += d.By; d.Tags != "" {
						want[cell{k, above - 1, d.Tags}] += d.By
					}
				}
			}
			for _, m := range []map[cell]int64{got, want} {
				maps.DeleteFunc(m, func(_ cell, n int64) bool { return n == 0 })
			}
			Equal(s.T, fmt.Sprintf("%+v in %v", of, in), got, want)
		}
	}
}

func selects(of views.Selection, k views.Key) bool {
	return (of.Contents == nil || slices.Contains(of.Contents, k.Content)) && (of.Episodes == nil || slices.Contains(of.Episodes, k.Episode)) &&
		(of.Span == views.Span{} || of.Span.Low.Compare(k) <= 0 && k.Compare(of.Span.High) <= 0)
}

func watching(s *Site) {
	today := views.DayOf(s.Now())
	s.add("still", "1", 1, nil)
	s.add("swapped", "1", 1, nil)
	w := s.Store.Watch(s.Service)
	defer w.Close()
	changes := func() views.Changes { return must(w.Changes(s.T.Context(), today-10))(s.T) }
	Equal(s.T, "the first changes are all", changes().All, true)

	s.add("late", "1", 1, new(s.Now().Add(-3*day)))
	s.add("swapped", "1", -1, nil) // with the next, it leaves every total as it was
	s.add("swapped", "2", 1, nil)
	got := changes()
	Equal(s.T, "all", got.All, false)
	Equal(s.T, "today's", got.Contents[today], []string{"swapped"})
	Equal(s.T, "an earlier day's", got.Contents[today-3], []string{"late"})
	Equal(s.T, "counts'", slices.Sorted(slices.Values(got.Contents[views.CountsDay])), []string{"late", "swapped"})
	Equal(s.T, "those lowered", got.Contents[views.LoweredDay], []string{"swapped"})
	changes() // a store may say the same again, once
	Equal(s.T, "days that changed with no write", len(changes().Contents), 0)
}
