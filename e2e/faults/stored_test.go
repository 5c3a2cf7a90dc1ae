package main

import "testing"

func TestJudge(t *testing.T) {
	a, b, loose := counter{"s", "keyed", "a"}, counter{"s", "keyed", "b"}, counter{"s", "keyless", "a"}
	var c clients
	c.keyed.add(a, acknowledged)
	c.keyed.add(b, acknowledged)
	for _, f := range []fate{acknowledged, inDoubt, refused} {
		c.keyless.add(loose, f)
	}

	for _, test := range []struct {
		name   string
		change func(stored)
		sound  bool
	}{
		{"exact", func(stored) {}, true},
		{"a view in doubt is in the total alone", func(s stored) { s.totals[loose]++ }, true},
		{"a refused view counted", func(s stored) { s.totals[loose] += 2 }, false},
		{"an acknowledged view is lost", func(s stored) { delete(s.totals, loose) }, false},
		{"two errors cancel", func(s stored) { s.totals[a], s.totals[b] = 2, 0 }, false},
		{"history is under the wrong episode", func(s stored) { s.history[a], s.history[b] = 2, 0 }, false},
		{"a content has no history", func(s stored) { delete(s.contentHistory, counter{"s", "keyed", ""}) }, false},
		{"a counter came from nowhere", func(s stored) { s.totals[counter{"s", "other", "a"}] = 1 }, false},
	} {
		s := stored{
			totals:         map[counter]int64{a: 1, b: 1, loose: 1},
			history:        map[counter]int64{a: 1, b: 1, loose: 1},
			contentHistory: map[counter]int64{{"s", "keyed", ""}: 2, {"s", "keyless", ""}: 1},
		}
		test.change(s)
		if errs := c.judge(s).broken(); (errs == nil) != test.sound {
			t.Errorf("%s: got %v, want sound = %t", test.name, errs, test.sound)
		}
	}
}
