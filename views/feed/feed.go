// Package feed tells a reader what has changed in a store, and keeps nothing about that reader.
//
// Each content has a [Tally] for its counts and one for each day, which any write changes. The reader keeps the
// tallies and the cells that it last saw, and asks again only for the cells whose tallies differ.
package feed

import (
	"cmp"
	"context"
	"strings"

	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// The most contents in a [Page] or a [CellQuery], and the most keys. With the longest ids they still fit a request.
const (
	PageSize     = 500
	KeysPerQuery = 250
)

// A Tally changes with every write: Views rises, or Removals does.
type Tally struct {
	Views    int64 `json:"v,omitempty"`
	Removals int64 `json:"r,omitempty"`
	// Unknown says that it tells nothing, so the cells must be read.
	Unknown bool `json:"u,omitempty"`
}

// A Site is what the caller may export.
type Site struct {
	Services []string
	TagNames []string // those that are declared
	// Epoch changes when cells may read otherwise under the same tallies.
	Epoch string
}

// An Outline is a service's, once the writes that were acknowledged are whole.
type Outline struct {
	// Counted changes with each job that changes a count.
	Counted int64
	// First is the retention limit.
	First views.Day
	Days  map[views.Day]Tally
	// TaggedFrom is the first day that tagged views are likely to be landing in, or 0 if there are none.
	TaggedFrom views.Day
}

// A PageQuery asks for the tallies of the next contents: of their counts, and of some days in ascending order.
type PageQuery struct {
	Service, After string
	Days           []views.Day
}

// A Page leaves out the days on which a content has nothing.
type Page struct {
	Last    string // the content to go on after, or "" at the end
	Tallies map[views.Day]map[string]Tally
}

// A CellQuery asks for one day of some contents, or for their counts if the day is [views.CountsDay].
type CellQuery struct {
	Service  string
	Day      views.Day
	Contents []string
	// Keys ask for the counts of just these episodes, in place of Contents.
	Keys []views.Key
	// AsStored leaves the values of tags as the store has them, and not as they are declared.
	AsStored bool
}

// A Cell is an episode's count, or its views in one slot with just these tags.
type Cell struct {
	Episode string     `json:"e"`
	Slot    views.Slot `json:"s,omitempty"`
	Tags    views.Tags `json:"t,omitempty"`
	Views   int64      `json:"v"`
}

// Compare orders cells by all but their views.
func (c Cell) Compare(o Cell) int {
	if order := strings.Compare(c.Episode, o.Episode); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(c.Slot, o.Slot), cmp.Compare(c.Tags, o.Tags))
}

// Cells are listed by content, in any order. One may be listed several times, and the parts add up.
type Cells map[string][]Cell

// A Store is what a feed reads.
type Store interface {
	views.CountReader
	views.HistoryReader
	views.Catalogue
	views.RemovalReader
	views.Collections
}

// Read answers a query that has been checked, with tags as they are stored.
func Read(ctx context.Context, store Store, q CellQuery) (Cells, error) {
	cells := Cells{}
	add := func(k views.Key, slot views.Slot, tags views.Tags, n int64) {
		cells[k.Content] = append(cells[k.Content], Cell{k.Episode, slot, tags, n})
	}
	switch {
	case len(q.Keys) > 0:
		counts, err := store.Counts(ctx, q.Service, q.Keys)
		for i, n := range counts {
			add(q.Keys[i], views.Undated, "", n)
		}
		return cells, err
	case len(q.Contents) == 0:
		return cells, nil
	case q.Day == views.CountsDay:
		lists := make([][]Cell, len(q.Contents))
		err := batch.UntilFailure(ctx, len(lists), 8, func(ctx context.Context, i int) (err error) {
			lists[i], err = readCounts(ctx, store, q.Service, q.Contents[i])
			return err
		})
		for i, list := range lists {
			cells[q.Contents[i]] = list
		}
		return cells, err
	}
	of, slots := views.Selection{Grain: views.ByEpisode, Contents: q.Contents}, views.EachSlot(q.Day.Slot(), (q.Day+1).Slot())
	// The whole is read last, so a view that arrives in between cannot take the untagged below 0.
	err := store.TaggedSums(ctx, q.Service, of, slots, func(k views.Key, tags views.Tags, i int, n int64) {
		add(k, slots[i], tags, n)
		add(k, slots[i], "", -n)
	})
	if err == nil {
		err = store.Sums(ctx, q.Service, of, slots, func(k views.Key, i int, n int64) { add(k, slots[i], "", n) })
	}
	return cells, err
}

func readCounts(ctx context.Context, store Store, service, content string) (cells []Cell, err error) {
	const limit = 5000
	for after := (views.Key{}); ; {
		page, err := store.Scan(ctx, service, content, after, limit)
		for _, c := range page {
			cells, after = append(cells, Cell{Episode: c.Episode, Views: c.Views}), c.Key
		}
		if err != nil || len(page) < limit {
			return cells, err
		}
	}
}
