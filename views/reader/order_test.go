package reader

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestOrders(t *testing.T) {
	for _, ids := range []string{
		"6화 7화 7.5화 8화",
		"7 7-a 7.a 7화 7.5 7.5화 7.5.1 7.10화 8",
		"1.9 1.10 1.10a 2",
		"2話 ７話 ７．５話 8話 ９話 1０話 １１話 100話",
		"01 1 １ ๒ ٣ 𝟜 5",
		".5 0 0.5 v.2 v.10 v1",
	} {
		var want []Entry
		for id := range strings.FieldsSeq(ids) {
			want = append(want, Entry{Episode: id})
		}
		expectOrder(t, Natural, want)
		expectOrder(t, MostViewed, want)
		slices.Reverse(want)
		expectOrder(t, NaturalDescending, want)
	}
	expectOrder(t, MostViewed, []Entry{{"e", math.MaxInt64, 0}, {"d", 256, 0}, {"2", 1, 0}, {"10", 1, 0}, {"c", 0, 0}, {"b", -1, 0}, {"a", math.MinInt64, 0}})
}

func expectOrder(t *testing.T, order Order, want []Entry) {
	t.Helper()
	for i, a := range want {
		for _, b := range want[i+1:] {
			if order.compare(a, b) >= 0 || order.sorted([]Entry{b, a})[0] != a {
				t.Errorf("%s does not put %v before %v", order, a, b)
			}
		}
	}
}
