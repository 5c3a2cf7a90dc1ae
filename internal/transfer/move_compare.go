package transfer

import (
	"cmp"
	"context"
	"fmt"

	"viewcount/views"
	"viewcount/views/feed"
)

// A Comparison counts rows of history, and episodes' counts.
type Comparison struct {
	Rows int
	// Behind have changed in the old store since they were copied.
	Behind int
	// Higher and Lower are so in the new store than what was copied, and Example describes one of the lower.
	Higher, Lower int
	Example       string
}

// compare reads every row of both stores, whatever its tally says, and holds both against what was copied.
func (m *move) compare(ctx context.Context) error {
	var site feed.Site
	first, err := m.to.Retain(ctx, 0)
	if err = cmp.Or(err, m.askFeed(ctx, StepSite, "", &site)); err != nil {
		return err
	}
	for _, service := range site.Services {
		var outline feed.Outline
		if err := m.askFeed(ctx, StepOutline, service, &outline); err != nil {
			return err
		}
		q := feed.PageQuery{Service: service}
		for day := range outline.Days {
			if day >= first {
				q.Days = append(q.Days, day)
			}
		}
		for more := true; more; {
			var page feed.Page
			if err := m.askFeed(ctx, StepPage, q, &page); err != nil {
				return err
			}
			for day, tallies := range page.Tallies {
				for _, contents := range inQueries(differing(nil, tallies, true), tallies) {
					if err := m.compareCells(ctx, feed.CellQuery{Service: service, Day: day, Contents: contents, AsStored: true}); err != nil {
						return err
					}
				}
			}
			q.After, more = page.Last, page.Last != ""
		}
	}
	return nil
}

func (m *move) compareCells(ctx context.Context, q feed.CellQuery) error {
	var old feed.Cells
	next, err := feed.Read(ctx, m.to, q)
	if err = cmp.Or(err, m.askFeed(ctx, StepCells, q, &old)); err != nil {
		return err
	}
	for _, content := range q.Contents {
		b := m.get(place{q.Service, q.Day, content})
		copied := func(r *mirrored) int64 {
			if q.Day == views.CountsDay {
				return r.count
			}
			return r.Views
		}
		b.merge(old[content], true, func(r *mirrored, n int64) {
			m.Rows, m.Behind = m.Rows+int(bit(n != 0)), m.Behind+int(bit(n != copied(r)))
		})
		b.merge(next[content], true, func(r *mirrored, n int64) {
			if m.Higher += int(bit(n > copied(r))); n < copied(r) {
				m.Lower, m.Example = m.Lower+1, fmt.Sprintf("episode %q of content %q of service %q has %d views where %d were copied", r.Episode, content, q.Service, n, copied(r))
			}
		})
	}
	m.progress("comparing counts", m.Rows, -1)
	return nil
}
