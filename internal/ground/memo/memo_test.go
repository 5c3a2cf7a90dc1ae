package memo_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"viewcount/internal/ground/memo"
)

type key struct{ service, content string }

func TestValuesKeepTheirKeysAndTypes(t *testing.T) {
	c := memo.New(memo.Options[key, int]{MaximumSize: 10})
	c.Set(key{"a", "b"}, 1)
	if held, set := c.SetIfAbsent(key{"a", "b"}, 2); held != 1 || set {
		t.Errorf("SetIfAbsent of a held key gave %d, %t", held, set)
	}
	failure := errors.New("no answer")
	if _, err := c.Get(t.Context(), key{"b", "a"}, func(context.Context, key) (int, error) { return 9, failure }); !errors.Is(err, failure) {
		t.Errorf("a failed load gave %v", err)
	}
	if n, err := c.Get(t.Context(), key{"b", "a"}, func(context.Context, key) (int, error) { return 3, nil }); n != 3 || err != nil {
		t.Errorf("the load after a failed one gave %d, %v", n, err)
	}
	if values := slices.Sorted(c.Values()); !slices.Equal(values, []int{1, 3}) {
		t.Errorf("the values are %v", values)
	}
	c.Invalidate(key{"a", "b"})
	if n, ok := c.GetIfPresent(key{"a", "b"}); n != 0 || ok {
		t.Errorf("a dropped key gave %d, %t", n, ok)
	}
}

func TestAValuePastTheWeightLeaves(t *testing.T) {
	left := make(chan string, 2)
	c := memo.New(memo.Options[int, string]{
		MaximumWeight: 4, Weigher: func(_ int, s string) uint32 { return uint32(len(s)) }, OnDeletion: func(s string) { left <- s },
	})
	c.Set(1, "too heavy")
	if got := <-left; got != "too heavy" {
		t.Errorf("%q left", got)
	}
}
