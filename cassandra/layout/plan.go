package layout

import (
	"cmp"
	"slices"

	"viewcount/views"
)

// planVersion is that of the cells below, which formats 2 and 3 share.
const planVersion = 2

// A Plan is all that a write does to the counters. It is what is sent, recorded, sent again and
// subtracted, so whichever server settles a write does just what its sender meant.
type Plan struct {
	Version   int        `json:"version"`
	Mutations []Mutation `json:"mutations"`
}

// A Partition is a shard's all-time counts, or one day of its history.
type Partition struct {
	Key string    `json:"bucket"`
	Day views.Day `json:"day"` // views.CountsDay for the all-time counts
}

// A Mutation is what a plan changes in one partition, which Cassandra applies whole or not at all.
type Mutation struct {
	Partition
	Cells []Cell `json:"cells"`
}

// A Cell is an increment of one counter. It has only the ids, the slot and the tags that its table needs.
type Cell struct {
	Table   Table      `json:"table"`
	Content string     `json:"content,omitempty"`
	Episode string     `json:"episode,omitempty"`
	Slot    views.Slot `json:"slot,omitempty"`
	Tags    views.Tags `json:"tags,omitempty"`
	By      int64      `json:"by"`
	// Removal aims it at the row's count of removals. Only [Mutation.Signed] sets it.
	Removal bool `json:"-"`
}

// A place is a partition within a service.
type place struct {
	day   views.Day
	shard int
}

func (p place) compare(o place) int {
	return cmp.Or(cmp.Compare(p.day, o.day), cmp.Compare(p.shard, o.shard))
}

// places lists where the deltas go, the all-time counts first. No deltas still need a receipt.
func (l Layout) places(deltas []views.Delta) (places []place) {
	if len(deltas) == 0 {
		return []place{{}}
	}
	for _, d := range deltas {
		shard := l.ShardOf(d.Content)
		for _, p := range [...]place{{views.CountsDay, shard}, {d.Slot.Day(), shard}} {
			if i, ok := slices.BinarySearchFunc(places, p, place.compare); !ok {
				places = slices.Insert(places, i, p)
			}
		}
	}
	return places
}

func (l Layout) partition(service string, p place) Partition {
	key := l.ShardKey(service, p.shard)
	if p.day != views.CountsDay {
		key = DayKey(key, p.day)
	}
	return Partition{key, p.day}
}

// Partitions returns those of the deltas' plan, in its order.
func (l Layout) Partitions(service string, deltas []views.Delta) (partitions []Partition) {
	for _, p := range l.places(deltas) {
		partitions = append(partitions, l.partition(service, p))
	}
	return partitions
}

// Plan is the one place that says which counters a write changes.
func (l Layout) Plan(service string, deltas []views.Delta) Plan {
	deltas = views.Combine(deltas, views.AsIs)
	groups := map[place][]views.Delta{}
	for _, d := range deltas {
		shard := l.ShardOf(d.Content)
		groups[place{views.CountsDay, shard}] = append(groups[place{views.CountsDay, shard}], d)
		if p := (place{d.Slot.Day(), shard}); p.day != views.CountsDay {
			groups[p] = append(groups[p], d)
		}
	}
	plan := Plan{Version: planVersion}
	for _, p := range l.places(deltas) {
		plan.Mutations = append(plan.Mutations, Mutation{l.partition(service, p), cellsOf(p.day, groups[p])})
	}
	return plan
}

func cellsOf(day views.Day, deltas []views.Delta) []Cell {
	if day == views.CountsDay {
		return appendCells([]Cell{}, Counts, Totals, views.Combine(deltas, views.WithoutSlot))
	}
	whole, tagged := views.SplitTagged(deltas)
	return appendCells(appendCells(nil, EpisodeDays, ContentDays, whole), EpisodeTags, ContentTags, tagged)
}

// appendCells adds the cells of some combined deltas: their episodes', their contents' and their shard's.
func appendCells(cells []Cell, episodeTable, contentTable Table, episodes []views.Delta) []Cell {
	if len(episodes) == 0 {
		return cells
	}
	cells = slices.Grow(cells, 2*len(episodes)+1)
	contents := views.Combine(episodes, views.WithoutEpisode)
	// A repair's delta names no episode, or no content either.
	for _, d := range episodes {
		if d.Episode != "" {
			cells = append(cells, Cell{Table: episodeTable, Content: d.Content, Episode: d.Episode, Slot: d.Slot, Tags: d.Tags, By: d.By})
		}
	}
	for _, d := range contents {
		if d.Content != "" {
			cells = append(cells, Cell{Table: contentTable, Content: d.Content, Slot: d.Slot, Tags: d.Tags, By: d.By})
		}
	}
	for _, d := range views.Combine(contents, views.WithoutKey) {
		cells = append(cells, Cell{Table: contentTable, Slot: d.Slot, Tags: d.Tags, By: d.By})
	}
	return cells
}

// Signed returns the cells to send: as they are for 1, and negated for -1. Wherever that takes views
// away, or only moves them between tags, it also counts a removal.
func (m Mutation) Signed(sign int64) []Cell {
	tagged := len(m.Cells) > 0 && m.Cells[len(m.Cells)-1].Tags != ""
	removes := func(c Cell) bool { return c.By < 0 || c.By == 0 && tagged }
	if sign > 0 && !slices.ContainsFunc(m.Cells, removes) {
		return m.Cells
	}
	cells, reduced := slices.Clone(m.Cells), map[string]bool{}
	for i := range cells {
		if cells[i].By *= sign; removes(cells[i]) {
			reduced[cells[i].Content], reduced[""] = true, true
		}
	}
	for _, c := range m.Cells {
		if (c.Table == Totals || c.Table == ContentDays) && reduced[c.Content] {
			reduced[c.Content] = false
			cells = append(cells, Cell{Table: c.Table, Content: c.Content, By: 1, Removal: true})
		}
	}
	return cells
}

// Mutation returns the plan's mutation of a partition.
func (p Plan) Mutation(key string) (Mutation, bool) {
	i := slices.IndexFunc(p.Mutations, func(m Mutation) bool { return m.Key == key })
	if i < 0 {
		return Mutation{}, false
	}
	return p.Mutations[i], true
}

// Touches reports whether the plan changes a count or a total of what is selected.
func (l Layout) Touches(p Plan, service string, of views.Selection) bool {
	return slices.ContainsFunc(p.Mutations, func(m Mutation) bool {
		// Episodes come first, and say more than the totals that follow them.
		return m.Day == views.CountsDay && l.ServiceOf(m.Key) == service && slices.ContainsFunc(m.Cells, func(c Cell) bool {
			return c.Table == m.Cells[0].Table && of.Covers(views.Key{Content: c.Content, Episode: c.Episode})
		})
	})
}
