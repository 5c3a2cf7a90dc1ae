package storetest

import (
	"viewcount/views"
)

func collections(s *Site) {
	t, ctx, c := s.T, s.T.Context(), views.Collection{Service: s.Service, Name: "notes"}
	entry := func(key, value string) views.Entry { return views.Entry{Key: key, Value: []byte(value)} }
	entries := []views.Entry{entry("\x00", "1"), entry("a", "2"), entry("a\xff", "3"), entry("\xff", "4")}
	Equal(t, "putting", s.Store.PutEntries(ctx, c, append(entries, entry("gone", "5"))), nil)
	Equal(t, "deleting", s.Store.PutEntries(ctx, c, []views.Entry{{Key: "gone"}}), nil)
	s.Restart()
	Equal(t, "all", must(s.Store.ListEntries(ctx, c, "", "", 10))(t), entries)
	Equal(t, "a range", must(s.Store.ListEntries(ctx, c, "a", "\xff", 10))(t), entries[1:3])
	Equal(t, "a limit", must(s.Store.ListEntries(ctx, c, "a", "", 1))(t), entries[1:2])
	Equal(t, "by key", must(s.Store.GetEntries(ctx, c, []string{"\xff", "gone", "a", "a"}))(t), [][]byte{[]byte("4"), nil, []byte("2"), []byte("2")})
	for _, other := range []views.Collection{{Service: s.Service, Name: "note"}, {Service: s.Service, Name: "notes", Day: views.DayOf(s.Now())}} {
		Equal(t, "another collection", len(must(s.Store.ListEntries(ctx, other, "", "", 10))(t)), 0)
	}

	c.Name = "swaps"
	swap := func(old, value []byte) bool { return must(s.Store.SwapEntry(ctx, c, "k", old, value))(t) }
	one, two := []byte("1"), []byte("2")
	Equal(t, "swaps", []bool{swap(one, two), swap(nil, one), swap(nil, two), swap(one, two), swap(one, nil), swap(two, nil)}, []bool{false, true, false, true, false, true})
	Equal(t, "entries left", len(must(s.Store.ListEntries(ctx, c, "", "", 10))(t)), 0)
}
