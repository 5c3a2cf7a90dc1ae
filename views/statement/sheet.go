package statement

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"maps"
	"slices"
	"sort"
	"strings"

	"viewcount/views"
	"viewcount/views/audit"
)

const (
	maxCells = 500_000
	// looseReads is how often an episode that keeps changing is read before its content is held still.
	looseReads = 3
)

var errTooLarge = errors.New("the page does not fit in memory")

// A cell is some views of one combination of tags, in the part of a day that starts at a slot.
type cell struct {
	tags  views.Tags
	slot  views.Slot
	views int64
}

// A sheet is what a page's history has, less what statements have said of it.
type sheet struct {
	page
	cells   map[views.Key][]cell
	size    int
	bounded bool
	since   views.Slot // what is earlier had expired by the end of the read
}

func (s *sheet) full() bool { return s.bounded && s.size > maxCells }

func (s *sheet) add(k views.Key, c cell) {
	if s.has(k) && !s.full() {
		s.cells[k], s.size = append(s.cells[k], c), s.size+1
	}
}

// cutDays cuts the closed history and the order's span at each midnight and at each statement's start. Every
// closing makes the same cuts in the days that it shares with another.
func (d *draft) cutDays() views.Intervals {
	cuts := views.Intervals{views.SlotOf(d.From), views.SlotOf(d.To)}
	for _, r := range d.before {
		cuts = append(cuts, max(views.SlotOf(*r.From), d.first.Slot()))
	}
	for day := slices.Min(cuts).Day() + 1; day.Slot() < cuts[1]; day++ {
		cuts = append(cuts, day.Slot())
	}
	slices.Sort(cuts)
	return slices.Compact(cuts)
}

// readPage fails with errTooLarge, if bounded, before it takes too much memory.
func (d *draft) readPage(ctx context.Context, p page, bounded bool) (s *sheet, err error) {
	// No id is lower than the first of these, or higher than the second.
	lowest, highest := "\x01", strings.Repeat("\U0010FFFF", views.MaxIDBytes/4)
	of := views.Selection{Grain: views.ByEpisode, Span: views.Span{
		Low: cmp.Or(p.Low, views.Key{Content: lowest, Episode: lowest}), High: cmp.Or(p.High, views.Key{Content: highest, Episode: highest}),
	}}
	var moving []views.Key
	err = d.read(ctx, func(ctx context.Context) (err error) {
		s = &sheet{page: p, cells: map[views.Key][]cell{}, bounded: bounded}
		moving, err = d.readHistory(ctx, s, of)
		return err
	})
	for i := 0; err == nil && i < len(moving); i++ {
		err = d.readSteadily(ctx, s, moving[i])
	}
	for i := 0; err == nil && i < len(d.before); i++ {
		err = d.subtract(ctx, s, d.before[i])
	}
	if err == nil && s.full() {
		err = errTooLarge
	}
	if err != nil {
		return nil, err
	}
	// A day that expired during the read may be half deleted.
	first, err := d.jobs.Retention.Advance(ctx)
	s.since = first.Slot()
	return s, cmp.Or(err, d.checkKept(first))
}

// readHistory adds a selection's views. The untagged are the whole less the tagged, and a late view between
// the two reads would make some up. So it reads the tagged twice, and returns the episodes that differed.
func (d *draft) readHistory(ctx context.Context, s *sheet, of views.Selection) (moving []views.Key, err error) {
	seed, checksums := maphash.MakeSeed(), map[views.Key]int64{}
	check := func(k views.Key, tags views.Tags, i int, n int64) {
		checksums[k] += n * int64(maphash.Comparable(seed, cell{tags: tags, slot: d.days[i]})|1)
	}
	err = d.store.TaggedSums(ctx, d.service, of, d.days, func(k views.Key, tags views.Tags, i int, n int64) {
		s.add(k, cell{tags, d.days[i], n})
		s.add(k, cell{"", d.days[i], -n})
		check(k, tags, i, n)
	})
	if err == nil && !s.full() {
		err = d.store.Sums(ctx, d.service, of, d.days, func(k views.Key, i int, n int64) { s.add(k, cell{"", d.days[i], n}) })
	}
	if err == nil && s.full() {
		err = errTooLarge
	}
	if err == nil {
		err = d.store.TaggedSums(ctx, d.service, of, d.days, func(k views.Key, tags views.Tags, i int, n int64) { check(k, tags, i, -n) })
	}
	maps.DeleteFunc(checksums, func(k views.Key, sum int64) bool { return sum == 0 || !s.has(k) })
	return slices.Collect(maps.Keys(checksums)), err
}

// readSteadily reads one episode again, until it does not change meanwhile.
func (d *draft) readSteadily(ctx context.Context, s *sheet, k views.Key) error {
	var moving []views.Key
	read := func(ctx context.Context) (err error) {
		s.size, s.cells[k] = s.size-len(s.cells[k]), nil
		moving, err = d.readHistory(ctx, s, views.Select(k))
		return err
	}
	for range looseReads {
		if err := cmp.Or(d.beat(ctx), d.read(ctx, read)); err != nil || moving == nil {
			return err
		}
	}
	return d.jobs.ReadStill(ctx, d.service, views.Select(k), read)
}

// subtract takes off what an earlier statement said of the page, in its own lines and in its adjustments.
func (d *draft) subtract(ctx context.Context, s *sheet, earlier audit.Record) error {
	in := (&Statement{Record: earlier, book: d.Book, service: d.service}).lines()
	part, err := in.seek(ctx, s.Low)
	for ; err == nil && part < in.parts && !s.full(); part++ {
		var lines []Line
		lines, err = in.read(ctx, part)
		for _, l := range lines {
			if l.Key().Compare(s.Low) < 0 {
				continue
			}
			if !s.has(l.Key()) {
				return nil
			}
			for slot, days := views.Slot(0), l.Days; len(days) > 0; {
				step, i := binary.Varint(days)
				n, j := binary.Varint(days[i:])
				if slot, days = slot+views.Slot(step), days[i+j:]; slot >= d.first.Slot() {
					s.add(l.Key(), cell{l.Tags, slot, -n})
				}
			}
		}
	}
	return err
}

// linesIn returns a line for each episode, combination and statement's span in which something is left.
func (d *draft) linesIn(s *sheet) (lines []Line) {
	for _, k := range slices.SortedFunc(maps.Keys(s.cells), views.Key.Compare) {
		var last views.Slot
		start := len(lines)
		for _, c := range combine(s.cells[k]) {
			if c.views == 0 || c.slot < s.since {
				continue
			}
			adjusts := ""
			if i := sort.Search(len(d.before), func(i int) bool { return c.slot < views.SlotOf(*d.before[i].To) }); i < len(d.before) {
				adjusts = d.before[i].Statement.Name
			}
			if n := len(lines); n == start || lines[n-1].Tags != c.tags || lines[n-1].Adjusts != adjusts {
				lines, last = append(lines, Line{Content: k.Content, Episode: k.Episode, Tags: c.tags, Adjusts: adjusts}), 0
			}
			l := &lines[len(lines)-1]
			l.Views, l.Days, last = l.Views+c.views, binary.AppendVarint(binary.AppendVarint(l.Days, int64(c.slot-last)), c.views), c.slot
		}
	}
	return lines
}

// combine adds up the cells that are alike, in place, in order of tags and then of time.
func combine(cells []cell) []cell {
	slices.SortFunc(cells, func(a, b cell) int {
		return cmp.Or(strings.Compare(string(a.tags), string(b.tags)), cmp.Compare(a.slot, b.slot))
	})
	sums := cells[:0]
	for _, c := range cells {
		if last := len(sums) - 1; last >= 0 && sums[last].tags == c.tags && sums[last].slot == c.slot {
			sums[last].views += c.views
		} else {
			sums = append(sums, c)
		}
	}
	return sums
}
