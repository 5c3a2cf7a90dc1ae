package transfer

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"viewcount/views"
)

// A likeness follows whether a file could be one that export wrote. An export holds no totals,
// whatever its episodes are called and however its sums fall.
type likeness struct {
	spelled bool // its columns and dates are written as export writes them
	ordered bool // and its rows come in export's order

	last   row
	lowest views.Key // of the service so far
}

func newLikeness(l layout) likeness {
	standard := strings.Split(header, ",")
	same := slices.Equal(l.names[:len(l.names)-len(l.tags)], standard) || slices.Equal(l.names, standard[:colAt])
	return likeness{spelled: l.others == nil, ordered: same}
}

func (l *likeness) see(r row, at string) {
	if at != "" && (len(at) != len("2006-01-02T15:04:05Z") || !strings.HasSuffix(at, ":00Z")) {
		l.spelled, l.ordered = false, false
	}
	switch {
	case r.service != l.last.service:
		l.ordered, l.lowest = l.ordered && r.service > l.last.service, r.Key
	case r.Compare(l.lowest) < 0: // it may start a page
		l.lowest = r.Key
	default:
		l.ordered = l.ordered && cmp.Or(cmp.Compare(hourOf(l.last), hourOf(r)), r.Compare(l.last.Key), cmp.Compare(l.last.Tags, r.Tags), cmp.Compare(l.last.At, r.At)) < 0
	}
	l.last = r
}

// hourOf puts undated rows last.
func hourOf(r row) int64 {
	if r.At == 0 {
		return math.MaxInt64
	}
	return r.At / 3600
}
