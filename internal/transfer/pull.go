package transfer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"viewcount/views"
	"viewcount/views/feed"
)

const (
	// pullTries bounds how often a service is read again because a correction came meanwhile.
	pullTries = 5
	// A query's contents have about rowsPerQuery rows between them. One is taken to have a row for each view, up to
	// rowsPerContent.
	rowsPerQuery, rowsPerContent = 100_000, 2000
)

// A pull brings a mirror up to date with a server.
type pull struct {
	*Client
	*mirror
	asStored bool
	progress func(rows int)

	afresh  bool // the mirror's stamps are another epoch's
	read    int
	first   views.Day // the server's retention limit
	service string
	outline feed.Outline
	unsure  map[views.Day]bool // days with a block that must be read again
	// shifts are the changes to history, by content, that undated rows do not yet make up for.
	shifts map[string][]feed.Cell
}

// run pulls one service, or all if that is "".
func (p *pull) run(ctx context.Context, only string) error {
	var site feed.Site
	if err := p.askFeed(ctx, StepSite, only, &site); err != nil {
		return err
	}
	p.afresh, p.shifts = site.Epoch != p.notes.Epoch && p.notes.Services != nil, map[string][]feed.Cell{}
	if p.notes.Epoch = site.Epoch; p.afresh {
		p.notes.Epoch = "" // until every stamp is of one epoch again
	}
	for _, name := range site.TagNames {
		include(&p.notes.TagNames, name)
	}
	for _, service := range site.Services {
		include(&p.notes.Services, service)
	}
	for _, p.service = range p.notes.Services {
		pull := p.pullSteadily
		if !slices.Contains(site.Services, p.service) {
			p.outline, pull = feed.Outline{}, p.pullService
		}
		if err := pull(ctx); err != nil {
			return fmt.Errorf("the service %q: %w", p.service, err)
		}
	}
	p.notes.Epoch = site.Epoch
	return nil
}

// pullSteadily never leaves half of a correction in the mirror.
func (p *pull) pullSteadily(ctx context.Context) error {
	for try := range pullTries + 1 {
		var now feed.Outline
		if err := p.askFeed(ctx, StepOutline, p.service, &now); err != nil || try > 0 && now.Counted == p.outline.Counted {
			return err
		}
		p.outline, p.first = now, now.First
		if err := p.pullService(ctx); err != nil {
			return err
		}
	}
	return views.Errorf(views.Unavailable, "corrections kept changing its counts while they were read; run this again")
}

// pullService empties a service that has no outline, since the server no longer lists it.
func (p *pull) pullService(ctx context.Context) (err error) {
	known := p.dayStamps(p.service)
	q := feed.PageQuery{Service: p.service, Days: differing(known, p.outline.Days, p.afresh)}
	for _, day := range q.Days {
		err = cmp.Or(err, p.days.Put(place{p.service, day, ""}.key(), stamp{}.encode()))
	}
	p.unsure = map[views.Day]bool{}
	for more := true; more && err == nil; {
		var page feed.Page
		if p.outline.Days != nil {
			err = p.askFeed(ctx, StepPage, q, &page)
		}
		for i := 0; err == nil && i < len(q.Days); i++ {
			err = p.pullDay(ctx, q.Days[i], p.stamps(p.service, q.Days[i], q.After, page.Last), page.Tallies[q.Days[i]])
		}
		if err == nil {
			err = p.pullCounts(ctx, p.stamps(p.service, views.CountsDay, q.After, page.Last), page.Tallies[views.CountsDay])
		}
		q.After, more = page.Last, page.Last != ""
	}
	for _, day := range q.Days {
		key := place{p.service, day, ""}.key()
		if tally, kept := p.outline.Days[day]; kept {
			err = cmp.Or(err, p.days.Put(key, stamp{tally, !tally.Unknown && !p.unsure[day]}.encode()))
		} else if !p.unsure[day] {
			err = cmp.Or(err, p.days.Delete(key))
		}
	}
	return err
}

// differing lists, in order, what has changed, is new or is gone.
func differing[K cmp.Ordered](known map[K]stamp, now map[K]feed.Tally, all bool) (list []K) {
	for k, tally := range now {
		if all || !known[k].covers(tally) {
			list = append(list, k)
		}
	}
	for k := range known {
		if _, ok := now[k]; !ok {
			list = append(list, k)
		}
	}
	slices.Sort(list)
	return list
}

// inQueries divides contents so that no answer is very large.
func inQueries(contents []string, tallies map[string]feed.Tally) (queries [][]string) {
	rows := int64(rowsPerQuery)
	for _, content := range contents {
		if rows >= rowsPerQuery {
			queries, rows = append(queries, nil), 0
		}
		if n := tallies[content].Views; n > 0 {
			rows += min(n, rowsPerContent)
		} else {
			rows += rowsPerContent
		}
		queries[len(queries)-1] = append(queries[len(queries)-1], content)
	}
	return queries
}

// refresh reads some contents' cells whole, and has update put them in their blocks and return their sum.
// A content without a tally has none.
func (p *pull) refresh(ctx context.Context, day views.Day, contents []string, tallies map[string]feed.Tally, update func(string, *block, []feed.Cell) int64) error {
	for _, contents := range inQueries(contents, tallies) {
		var cells feed.Cells
		q := feed.CellQuery{Service: p.service, Day: day, AsStored: p.asStored}
		q.Contents = slices.DeleteFunc(slices.Clone(contents), func(content string) bool { _, ok := tallies[content]; return !ok })
		if len(q.Contents) > 0 {
			if err := p.askFeed(ctx, StepCells, q, &cells); err != nil {
				return err
			}
		}
		for _, content := range contents {
			at, tally := place{p.service, day, content}, tallies[content]
			b := p.get(at)
			// On Cassandra a tally can show a moment before the cells beside it. Their sum tells, unless views only moved
			// or it is their tags that are late. Where that is likely, a tally has to be seen twice.
			suspect := len(b.rows) > 0 && tally.Removals != b.Removals || p.outline.TaggedFrom != 0 && day >= p.outline.TaggedFrom
			sum := update(content, b, cells[content])
			b.stamp = stamp{tally, !tally.Unknown && sum == tally.Views && (!suspect || tally == b.Tally)}
			p.unsure[day], p.read = p.unsure[day] || !b.sure, p.read+len(cells[content])
			if err := p.put(at, b); err != nil {
				return err
			}
		}
		if p.progress(p.read); p.weight > commitWeight {
			if err := p.save(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pull) pullDay(ctx context.Context, day views.Day, known map[string]stamp, tallies map[string]feed.Tally) error {
	// A day that is gone is done with once its blocks are, and those stay until their zeros are sent.
	for content := range known {
		if _, ok := tallies[content]; !ok && p.outline.Days[day] == (feed.Tally{}) {
			p.unsure[day] = true
		}
	}
	return p.refresh(ctx, day, differing(known, tallies, p.afresh), tallies, func(content string, b *block, cells []feed.Cell) (sum int64) {
		b.merge(cells, true, func(r *mirrored, n int64) {
			if n != r.Views {
				p.shifts[content] = append(p.shifts[content], feed.Cell{Episode: r.Episode, Views: n - r.Views})
				for name := range r.Tags.All() {
					include(&p.notes.TagNames, name)
				}
			}
			r.Views, sum = n, sum+n
		})
		return sum
	})
}

// takeShifts keeps each episode's rows adding up to its count.
func (p *pull) takeShifts(content string, b *block) {
	if shifts := p.shifts[content]; shifts != nil {
		b.merge(shifts, false, func(r *mirrored, n int64) { r.Views -= n })
		delete(p.shifts, content)
	}
}

// save commits, with the shifts.
func (p *pull) save() error {
	for _, content := range slices.Sorted(maps.Keys(p.shifts)) {
		at := place{p.service, views.CountsDay, content}
		b := p.get(at)
		p.takeShifts(content, b)
		if err := p.put(at, b); err != nil {
			return err
		}
	}
	return p.commit()
}

// setCounts returns the sum of all the block's counts.
func (p *pull) setCounts(content string, b *block, counts []feed.Cell, all bool) (sum int64) {
	p.takeShifts(content, b)
	b.merge(counts, all, func(r *mirrored, n int64) { r.Views, r.count = r.Views+n-r.count, n })
	for _, r := range b.rows {
		sum += r.count
	}
	return sum
}

// pullCounts first reads only the episodes whose history changed. Without a removal counts only rise, so if a
// content's then add up to its total, none of the others has changed.
func (p *pull) pullCounts(ctx context.Context, known map[string]stamp, tallies map[string]feed.Tally) error {
	var keys []views.Key
	for content, shifts := range p.shifts {
		if was := known[content]; was.sure && !p.afresh && was.Removals == tallies[content].Removals {
			for _, shift := range slices.CompactFunc(slices.SortedFunc(slices.Values(shifts), feed.Cell.Compare), func(a, b feed.Cell) bool { return a.Episode == b.Episode }) {
				keys = append(keys, views.Key{Content: content, Episode: shift.Episode})
			}
		}
	}
	counts := feed.Cells{}
	for chunk := range slices.Chunk(keys, feed.KeysPerQuery) {
		var cells feed.Cells
		if err := p.askFeed(ctx, StepCells, feed.CellQuery{Service: p.service, Keys: chunk}, &cells); err != nil {
			return err
		}
		for content, list := range cells {
			counts[content] = append(counts[content], list...)
		}
	}
	for _, content := range slices.Sorted(maps.Keys(counts)) {
		at, tally := place{p.service, views.CountsDay, content}, tallies[content]
		b := p.get(at)
		b.stamp = stamp{tally, p.setCounts(content, b, counts[content], false) == tally.Views && !tally.Unknown}
		known[content] = b.stamp
		if err := p.put(at, b); err != nil {
			return err
		}
	}
	err := p.refresh(ctx, views.CountsDay, differing(known, tallies, p.afresh), tallies, func(content string, b *block, cells []feed.Cell) int64 {
		return p.setCounts(content, b, cells, true)
	})
	if err == nil && (len(p.shifts) > 0 || p.weight > commitWeight) {
		err = p.save()
	}
	return err
}
