package main

import (
	"maps"
	"testing"
)

func TestJudge(t *testing.T) {
	a, b, loose := counter{"s", "keyed", "a"}, counter{"s", "keyed", "b"}, counter{"s", "keyless", "a"}
	tapped := counter{"s", "tapped", "a"}
	var c clients
	c.tapped.add(tapped, acknowledged)
	c.keyed.add(a, acknowledged)
	c.keyed.add(b, acknowledged)
	for _, f := range []fate{acknowledged, inDoubt, refused} {
		c.keyless.add(loose, f)
	}
	// count is one whole mutation.
	count := func(counts map[counter]int64, e counter, by int64) {
		for _, at := range []counter{e, e.content(), e.service()} {
			counts[at] += by
		}
	}

	for _, test := range []struct {
		name   string
		change func(*stored)
		sound  bool
	}{
		{"exact", func(*stored) {}, true},
		{"a view in doubt is in the totals alone", func(s *stored) { count(s.totals, loose, 1) }, true},
		{"a view in doubt is in its episode alone", func(s *stored) { s.totals[loose]++ }, false},
		{"a refused view counted", func(s *stored) { count(s.totals, loose, 2) }, false},
		{"an acknowledged view is lost", func(s *stored) { count(s.totals, loose, -1) }, false},
		{"a correction left a view in the history", func(s *stored) { count(s.history, a, 1) }, false},
		{"a correction left a view in the counts", func(s *stored) { count(s.totals, a, 1) }, false},
		{"both taps of a viewer counted", func(s *stored) { count(s.totals, tapped, 1) }, false},
		{"neither tap is in the history", func(s *stored) { count(s.history, tapped, -1) }, false},
		{"two errors cancel", func(s *stored) { s.totals[a], s.totals[b] = 2, 0 }, false},
		{"history is under the wrong episode", func(s *stored) { s.history[a], s.history[b] = 2, 0 }, false},
		{"a content has no total", func(s *stored) { delete(s.totals, a.content()) }, false},
		{"a content has no history", func(s *stored) { delete(s.history, a.content()) }, false},
		{"a service's total is ahead", func(s *stored) { s.totals[a.service()]++ }, false},
		{"a service's history is behind", func(s *stored) { s.history[a.service()]-- }, false},
		{"a day is not its quarter hours", func(s *stored) { s.dayGap = 1 }, false},
		{"an episode came from nowhere", func(s *stored) { count(s.totals, counter{"s", "other", "a"}, 1) }, false},
	} {
		s := newStored()
		for _, e := range []counter{a, b, loose, tapped} {
			count(s.totals, e, 1)
		}
		s.history = maps.Clone(s.totals)
		test.change(&s)
		if errs := c.judge(s).broken(); (errs == nil) != test.sound {
			t.Errorf("%s: got %v, want sound = %t", test.name, errs, test.sound)
		}
	}
}
