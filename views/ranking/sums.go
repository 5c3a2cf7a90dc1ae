package ranking

import (
	"encoding/binary"
	"iter"
	"slices"
	"strings"

	"viewcount/views"
)

// sums are the views of each content in one part of a period.
type sums map[handle]sum

type sum struct {
	content string
	total   int64
	// The rest is kept only where episodes were read.
	best     int64 // of one episode, and never below 0
	episodes packed
}

// packed holds episodes and their views in a few bytes each: an id, a NUL and a varint. The ids ascend,
// so that lists are added up in one pass, with no map.
type packed string

func pack(to []byte, episode string, n int64) []byte {
	return binary.AppendVarint(append(append(to, episode...), 0), n)
}

// A cursor stands at one episode of a packed list, or past the last if that is "".
type cursor struct {
	episode string
	views   int64
	rest    packed
}

func (c *cursor) next() {
	episode, rest, _ := strings.Cut(string(c.rest), "\x00")
	n, size := binary.Varint([]byte(rest[:min(len(rest), binary.MaxVarintLen64)]))
	*c = cursor{episode, n, packed(rest[size:])}
}

// merged yields each episode of some lists once, in ascending order, with the sum of its views.
func merged(lists []packed) iter.Seq2[string, int64] {
	return func(yield func(string, int64) bool) {
		cursors := make([]cursor, len(lists))
		for i, list := range lists {
			cursors[i].rest = list
		}
		for last := ""; ; {
			var least string
			var sum int64
			for i := range cursors {
				c := &cursors[i]
				if c.episode == last {
					c.next()
				}
				switch {
				case c.episode == "":
				case least == "" || c.episode < least:
					least, sum = c.episode, c.views
				case c.episode == least:
					sum += c.views
				}
			}
			if last = least; least == "" || !yield(least, sum) {
				return
			}
		}
	}
}

// bytes is 0 for the zero sum.
func (s sum) bytes() int {
	const perContent = 160 // its place among the sums, and among the stale
	return min(len(s.content), 1)*perContent + len(s.content) + len(s.episodes)
}

// A collector builds sums from views that come in any order, and may name an episode many times.
type collector map[string]*collected

type collected struct {
	sum
	rows     []byte // packed, but in any order and with repeats
	combined int    // the length of rows when it last had none
}

func (c collector) add(key views.Key, n int64) {
	content := c[key.Content]
	if content == nil {
		content = &collected{}
		c[strings.Clone(key.Content)] = content
	}
	if content.total += n; key.Episode == "" {
		return
	}
	if content.rows = pack(content.rows, key.Episode, n); len(content.rows) > 2*content.combined+2048 {
		content.combine()
	}
}

func (c *collected) combine() {
	if len(c.rows) == c.combined {
		return
	}
	var rows []views.Count
	for row := (cursor{rest: packed(c.rows)}); row.rest != ""; {
		row.next()
		rows = append(rows, views.Count{Key: views.Key{Episode: row.episode}, Views: row.views})
	}
	slices.SortFunc(rows, func(a, b views.Count) int { return strings.Compare(a.Episode, b.Episode) })
	c.rows, c.best = c.rows[:0], 0
	for i, row := range rows {
		if i+1 < len(rows) && rows[i+1].Episode == row.Episode {
			rows[i+1].Views += row.Views
		} else if row.Views != 0 {
			c.rows, c.best = pack(c.rows, row.Episode, row.Views), max(c.best, row.Views)
		}
	}
	c.combined = len(c.rows)
}

func (c *collected) finish(content string) sum {
	c.combine()
	c.content, c.episodes, c.rows = content, packed(c.rows), nil
	return c.sum
}
