package transfer

import (
	"encoding/binary"
	"slices"

	"viewcount/views"
	"viewcount/views/feed"
)

// A place is one day of a content, or its undated rows and counts if the day is [views.CountsDay].
type place struct {
	service string
	day     views.Day
	content string
}

func (p place) key() []byte {
	return append(binary.BigEndian.AppendUint32(append([]byte(p.service), 0), uint32(p.day)), p.content...)
}

func placeOf(key []byte) place {
	n := slices.Index(key, 0)
	return place{string(key[:n]), views.Day(binary.BigEndian.Uint32(key[n+1:])), string(key[n+5:])}
}

// A stamp is a tally that was read before some cells. If it is sure, they have not changed while it stands.
type stamp struct {
	feed.Tally
	sure bool
}

func (s stamp) covers(now feed.Tally) bool { return s.sure && s.Tally == now }

func (s stamp) encode() []byte {
	return binary.AppendVarint(binary.AppendVarint([]byte{bit(s.sure)}, s.Views), s.Removals)
}

// A block is the rows of a place, in order.
type block struct {
	stamp
	rows []mirrored
}

// A mirrored row is one of `export --history`. An undated one's Views are what is left of its count.
type mirrored struct {
	feed.Cell
	count int64
	// sent is what the receiver has, unless a run that was cut short has left that in doubt.
	sent  int64
	doubt bool
}

func (r mirrored) owed() bool { return r.doubt || r.Views != r.sent }

// merge calls update with the row of each cell, which it adds if need be. With all, it does so for the other
// rows too, as cells of no views.
func (b *block) merge(cells []feed.Cell, all bool, update func(r *mirrored, n int64)) {
	slices.SortFunc(cells, feed.Cell.Compare)
	old := b.rows
	b.rows = make([]mirrored, 0, max(len(old), len(cells)))
	for len(old)+len(cells) > 0 {
		if len(cells) == 0 || len(old) > 0 && old[0].Compare(cells[0]) <= 0 {
			b.rows, old = append(b.rows, old[0]), old[1:]
		} else {
			b.rows = append(b.rows, mirrored{Cell: feed.Cell{Episode: cells[0].Episode, Slot: cells[0].Slot, Tags: cells[0].Tags}})
		}
		r, n, listed := &b.rows[len(b.rows)-1], int64(0), all
		for ; len(cells) > 0 && r.Compare(cells[0]) == 0; cells = cells[1:] {
			n, listed = n+cells[0].Views, true
		}
		if listed {
			update(r, n)
		}
	}
}

// encode leaves out the rows that are empty and known to be, and reports whether any is owed.
func (b *block) encode() (value []byte, owed bool) {
	value = slices.Grow(b.stamp.encode(), 16*len(b.rows))
	for _, r := range b.rows {
		if owed = owed || r.owed(); r.owed() || r.Views != 0 || r.count != 0 {
			value = append(append(append(value, r.Episode...), 0), r.Tags...)
			value = append(value, 0, byte(r.Slot%views.SlotsPerDay), bit(r.doubt))
			for _, n := range [...]int64{r.Views, r.Views - r.sent, r.count} {
				value = binary.AppendVarint(value, n)
			}
		}
	}
	return value, owed
}

func takeNumber(value *[]byte) int64 {
	n, size := binary.Varint(*value)
	*value = (*value)[size:]
	return n
}

// decodeStamp reads nil as a stamp that covers nothing, and returns what follows it.
func decodeStamp(value []byte) (stamp, []byte) {
	if value == nil {
		return stamp{}, nil
	}
	s, rest := stamp{sure: value[0] == 1}, value[1:]
	s.Views = takeNumber(&rest)
	s.Removals = takeNumber(&rest)
	return s, rest
}

// decodeBlock takes every row for sent, unless the block is owed.
func decodeBlock(value []byte, day views.Day, owed bool) *block {
	s, rest := decodeStamp(value)
	b, text := &block{s, make([]mirrored, 0, len(rest)/12)}, string(rest) // the ids share one allocation
	takeText := func() string {
		from, n := len(text)-len(rest), slices.Index(rest, 0)
		rest = rest[n+1:]
		return text[from : from+n]
	}
	for len(rest) > 0 {
		var r mirrored
		r.Episode = takeText()
		r.Tags = views.Tags(takeText())
		r.Slot, r.doubt, rest = day.Slot()+views.Slot(rest[0]), owed && rest[1] == 1, rest[2:]
		r.Views = takeNumber(&rest)
		r.sent = r.Views - takeNumber(&rest)
		if r.count = takeNumber(&rest); !owed {
			r.sent = r.Views
		}
		b.rows = append(b.rows, r)
	}
	return b
}
