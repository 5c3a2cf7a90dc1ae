package ranking

import (
	"hash/maphash"
	"slices"
	"strings"
)

// fewContents have their episodes read by themselves. More are ranked from the sums of their whole service:
// each takes a read for every part of a period, and a request may hold 20 rankings.
const fewContents = 5

// A handle stands for a content's id: its hash, under a seed that no client knows. So a refresh that waits
// its turn keeps 8 bytes of each id in among, and can still look each one up.
type handle uint64

func (r *Rankings) handle(content string) handle { return handle(maphash.String(r.seed, content)) }

// A scope is the contents that take part in a ranking.
type scope struct {
	among []handle // nil is all
	few   []string // their ids, where episodes of at most fewContents are ranked
	// group takes the place of among until distinct is called, which a request that finds its answer ready is spared.
	group []string
}

// newScope also returns a number that stands for the scope, in whatever order its ids came. It is 0 for all.
func (r *Rankings) newScope(kind kind, req Request) (s scope, hash uint64) {
	ids := req.Among
	if req.Content != "" {
		if ids = []string{req.Content}; req.Among != nil && !slices.Contains(req.Among, req.Content) {
			ids = []string{}
		}
	}
	switch g := req.Group; {
	case g == nil && ids == nil:
		return s, 0
	case g == nil:
	case ids != nil:
		ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !g.Has(id) })
	case len(g.Public) > fewContents:
		return scope{group: g.Public}, g.Hash
	default:
		ids = g.Public
	}
	s.among = make([]handle, len(ids))
	for i, id := range ids {
		s.among[i] = r.handle(id)
		hash += uint64(s.among[i])
	}
	if kind == topEpisodes && len(ids) <= fewContents {
		s.few = make([]string, len(ids))
		for i, id := range ids {
			s.few[i] = strings.Clone(id) // it may be part of a long request's text
		}
	}
	return s, hash + 1
}

// distinct drops repeats. A request that finds its answer ready is spared the sort.
func (s scope) distinct(handleOf func(string) handle) scope {
	for _, id := range s.group {
		s.among = append(s.among, handleOf(id))
	}
	slices.Sort(s.among)
	slices.Sort(s.few)
	return scope{among: slices.Compact(s.among), few: slices.Compact(s.few)}
}

// within returns the part of m that is in scope, at a cost that follows the scope's size and not m's.
// If all is in scope, that is m itself.
func within[M ~map[handle]V, V any](s scope, m M) M {
	if s.among == nil {
		return m
	}
	part := M{}
	for _, h := range s.among {
		if value, ok := m[h]; ok {
			part[h] = value
		}
	}
	return part
}
