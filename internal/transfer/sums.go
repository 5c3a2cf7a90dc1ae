package transfer

import (
	"math/big"

	"viewcount/views"
)

// A cell is one figure of a service. It has an episode id, a time and tags only if the figure does.
type cell struct {
	service string
	views.Key
	at   int64
	tags views.Tags
}

// A sum is what rows add to a cell. Gains and losses stay apart because chunks land in any order, and no
// count may wrap on the way.
type sum struct {
	cell
	gain, loss big.Int
	// highest and lowest are the rows that a fault names.
	highest, lowest row
}

func (s *sum) net() *big.Int { return new(big.Int).Add(&s.gain, &s.loss) }

// rowSeq visits rows, until visit fails.
type rowSeq func(visit func(row) error) error

func (s *sorter) rowsOf(o order) rowSeq {
	return func(visit func(row) error) error { return s.each(o, visit) }
}

// addUp visits the sum of each run of rows with one cell. It leaves out the rows that have none.
func addUp(rows rowSeq, cellOf func(row) (cell, bool), visit func(*sum) error) error {
	var s *sum
	err := rows(func(r row) (err error) {
		c, ok := cellOf(r)
		switch {
		case !ok:
			return nil
		case s == nil || c != s.cell:
			if s != nil {
				err = visit(s)
			}
			s = &sum{cell: c, highest: r, lowest: r}
		case r.Views > s.highest.Views:
			s.highest = r
		case r.Views < s.lowest.Views:
			s.lowest = r
		}
		side := &s.gain
		if r.Views < 0 {
			side = &s.loss
		}
		side.Add(side, big.NewInt(r.Views))
		return err
	})
	if err != nil || s == nil {
		return err
	}
	return visit(s)
}
