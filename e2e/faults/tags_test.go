package main

import "testing"

func TestSlicesThatDoNotAddUpAreFound(t *testing.T) {
	tagged, plain := counter{"s", "keyed-1", "1"}, counter{"s", "keyless-3", "1"}
	slice := func(e counter, n, ofContent int64) map[counter]int64 {
		return map[counter]int64{e: n, e.content(): ofContent, e.service(): n}
	}
	for name, tt := range map[string]struct {
		slicesOf
		want [2]int64
	}{
		"they add up":                 {slicesOf{"kr": slice(tagged, 2, 2), "jp": slice(tagged, 1, 1)}, [2]int64{0, 0}},
		"a view lost its tag":         {slicesOf{"kr": slice(tagged, 2, 2)}, [2]int64{1, 0}},
		"an untagged view has one":    {slicesOf{"kr": slice(tagged, 3, 3), "jp": slice(plain, 1, 1)}, [2]int64{1, 0}},
		"a content has another's tag": {slicesOf{"kr": slice(tagged, 2, 1), "jp": slice(tagged, 1, 2)}, [2]int64{0, 2}},
	} {
		if episodes, sums := tt.gaps(map[counter]int64{tagged: 3, plain: 5}); [2]int64{episodes, sums} != tt.want {
			t.Errorf("%s: the gaps are %d and %d, want %v", name, episodes, sums, tt.want)
		}
	}
}
