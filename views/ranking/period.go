package ranking

import (
	"cmp"
	"iter"
	"slices"

	"viewcount/views"
)

// A period adds up the sums of its parts, and sorts them. It does no I/O.
type period struct {
	parts  []sums
	grain  views.Grain
	hidden map[handle]bool
}

func byRank(a, b views.Count) int {
	if a.Views != b.Views {
		return cmp.Compare(b.Views, a.Views)
	}
	return a.Compare(b.Key)
}

// floor returns the fewest views that can still enter a ranking of this depth.
func floor(top []views.Count, depth int) int64 {
	if len(top) < depth {
		return 1
	}
	return top[depth-1].Views
}

// A ceiling is a content's views or, by episode, a number that none of its episodes exceeds.
type ceiling struct {
	views.Count
	handle handle
}

func (p period) ceilings() map[handle]ceiling {
	ceilings := map[handle]ceiling{}
	for _, part := range p.parts {
		for h, s := range part {
			if p.grain == views.ByEpisode {
				s.total = s.best
			}
			ceilings[h] = ceiling{views.Count{Key: views.Key{Content: s.content}, Views: ceilings[h].Views + s.total}, h}
		}
	}
	for h := range p.hidden {
		delete(ceilings, h)
	}
	return ceilings
}

// episodes yields the views of a content's episodes or, by content, its own under the id "".
func (p period) episodes(content handle) iter.Seq2[string, int64] {
	var total int64
	var lists []packed
	for _, part := range p.parts {
		if total += part[content].total; part[content].episodes != "" {
			lists = append(lists, part[content].episodes)
		}
	}
	if p.grain == views.ByContent {
		return func(yield func(string, int64) bool) { yield("", total) }
	}
	return merged(lists)
}

// each visits whatever has at least *least views, which visit may raise.
func (p period) each(least *int64, visit func(views.Count)) {
	var contents []ceiling
	for _, c := range p.ceilings() {
		if c.Views >= *least && p.grain == views.ByContent {
			visit(c.Count)
		} else if c.Views >= *least {
			contents = append(contents, c)
		}
	}
	slices.SortFunc(contents, func(a, b ceiling) int { return byRank(a.Count, b.Count) })
	for _, c := range contents {
		if c.Views < *least {
			return
		}
		for episode, n := range p.episodes(c.handle) {
			if n >= *least {
				visit(views.Count{Key: views.Key{Content: c.Content, Episode: episode}, Views: n})
			}
		}
	}
}

func (p period) top(depth int) (top []views.Count) {
	least := int64(1)
	cut := func() {
		slices.SortFunc(top, byRank)
		top, least = top[:min(len(top), depth)], floor(top, depth)
	}
	p.each(&least, func(c views.Count) {
		if top = append(top, c); len(top) == 2*depth {
			cut()
		}
	})
	cut()
	return top
}

// rankBefore gives entries their views and ranks in p, however low, by counting what is ahead of each.
func (p period) rankBefore(entries []Entry, handleOf func(string) handle) {
	byContent := map[string]map[string]*Entry{}
	for i, e := range entries {
		if byContent[e.Content] == nil {
			byContent[e.Content] = map[string]*Entry{}
		}
		byContent[e.Content][e.Episode] = &entries[i]
	}
	var ranked []*Entry
	for content, byEpisode := range byContent {
		for episode, n := range p.episodes(handleOf(content)) {
			if e := byEpisode[episode]; e != nil {
				if e.PreviousViews = n; n > 0 {
					ranked = append(ranked, e)
				}
			}
		}
	}
	if ranked == nil {
		return
	}
	before := func(e *Entry) views.Count { return views.Count{Key: e.Key, Views: e.PreviousViews} }
	slices.SortFunc(ranked, func(a, b *Entry) int { return byRank(before(a), before(b)) })
	// upTo[i] counts what ranks below entry i-1, down to entry i itself.
	upTo := make([]int32, len(ranked)+1)
	p.each(new(ranked[len(ranked)-1].PreviousViews), func(c views.Count) {
		i, _ := slices.BinarySearchFunc(ranked, c, func(e *Entry, c views.Count) int { return byRank(before(e), c) })
		upTo[i]++
	})
	var rank int32
	for i, e := range ranked {
		rank += upTo[i]
		e.PreviousRank = rank
	}
}
