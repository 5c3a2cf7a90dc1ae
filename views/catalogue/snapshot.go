package catalogue

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"viewcount/internal/ground/batch"
	"viewcount/views"
)

const (
	pageSize = 5000
	// landedAfter is how long after it began a write that never ended can no longer land.
	landedAfter = writeTimeout + 10*time.Second
)

// Sees reports whether a caller may be shown a content that is hidden.
type Sees func(content string) bool

// A Snapshot is a service's described contents at one time. What it returns is shared, and read-only.
type Snapshot struct {
	shelves         [shelves]*shelf // nil for one that was never written
	hidden          map[string]bool
	contents, bytes int
	seed            maphash.Seed

	groups   sync.Map // each *Group that has been asked for, and has members
	listing  sync.Once
	groupIDs []string
}

// A shelf does not change once it is read.
type shelf struct {
	version
	// doubted, if a write may have been landing while it was read, is when that was first seen.
	doubted time.Time
	titles  map[string]*title
	members map[string][]string // by group
	bytes   int
}

type title struct {
	name   string
	groups []string
}

// follow returns the snapshot that comes after old, which is old itself if nothing has changed.
func (c *Catalogue) follow(ctx context.Context, service string, old *Snapshot) (*Snapshot, error) {
	versions, _, err := c.readVersions(ctx, service)
	if err != nil {
		return nil, err
	}
	next, now := &Snapshot{shelves: old.shelves, hidden: map[string]bool{}, seed: c.seed}, c.now()
	err = batch.UntilFailure(ctx, shelves, 4, func(ctx context.Context, i int) (err error) {
		switch held, v := old.shelves[i], versions[i]; {
		case v == version{}:
		case held == nil || held.version != v:
			if next.shelves[i], err = c.readShelf(ctx, service, byte(i), v); v.Begun != v.Ended {
				next.shelves[i].doubted = now
			}
		case !held.doubted.IsZero() && now.Sub(held.doubted) >= landedAfter:
			next.shelves[i], err = c.readShelf(ctx, service, byte(i), v)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	// These are read last, so that a title which is hidden and then described is never seen in between.
	err = views.EachEntry(ctx, c.store, views.HiddenSet(service), "", "", pageSize, func(e views.Entry) error {
		if views.IsHidden(e.Value) {
			next.hidden[e.Key], next.bytes = true, next.bytes+50+len(e.Key)
		}
		return nil
	})
	if err != nil || next.shelves == old.shelves && maps.Equal(next.hidden, old.hidden) {
		return old, err
	}
	for _, s := range next.shelves {
		if s != nil {
			next.contents, next.bytes = next.contents+len(s.titles), next.bytes+s.bytes
		}
	}
	return next, nil
}

func (c *Catalogue) readShelf(ctx context.Context, service string, number byte, v version) (*shelf, error) {
	s := &shelf{version: v, titles: map[string]*title{}, members: map[string][]string{}}
	return s, views.EachEntry(ctx, c.store, contentsOf(service), string([]byte{number}), string([]byte{number, 0xff}), pageSize, func(e views.Entry) error {
		content := e.Key[2:]
		t := s.titles[content]
		if t == nil {
			t = &title{}
			s.titles[content] = t
		}
		switch e.Key[1] {
		case nameField:
			t.name = string(e.Value)
		case groupsField:
			t.groups = strings.Split(string(e.Value), "\x00")
			for _, group := range t.groups {
				s.members[group], s.bytes = append(s.members[group], content), s.bytes+80
			}
		}
		s.bytes += 60 + len(e.Key) + len(e.Value)
		return nil
	})
}

func (s *Snapshot) title(content string) *title {
	if shelf := s.shelves[shelfOf(content)]; shelf != nil {
		return shelf.titles[content]
	}
	return nil
}

func (s *Snapshot) shows(content string, sees Sees) bool { return !s.hidden[content] || sees(content) }

// Title returns a content's name, or "", and its groups. One that is not shown reads as never described.
func (s *Snapshot) Title(content string, sees Sees) (name string, groups []string) {
	if t := s.title(content); t != nil && s.shows(content, sees) {
		return t.name, t.groups
	}
	return "", nil
}

func (s *Snapshot) inGroups(content string, groups []string) bool {
	t := s.title(content)
	return t != nil && slices.ContainsFunc(t.groups, func(id string) bool { return holds(groups, id) })
}

func holds(sorted []string, id string) bool {
	_, found := slices.BinarySearch(sorted, id)
	return found
}

func (s *Snapshot) members(groups []string) (contents []string) {
	for _, shelf := range s.shelves {
		for i := 0; shelf != nil && i < len(groups); i++ {
			contents = append(contents, shelf.members[groups[i]]...)
		}
	}
	slices.Sort(contents)
	return slices.Compact(contents)
}

// A Group is the contents that name one id.
type Group struct {
	// Public are those that are not hidden, in ascending order, and never nil.
	Public []string
	// Hash stands for Public on this server.
	Hash   uint64
	hidden []string
}

// Group returns a group, which is empty if no content names it.
func (s *Snapshot) Group(id string) *Group {
	if g, ok := s.groups.Load(id); ok {
		return g.(*Group)
	}
	g, members := &Group{Public: []string{}}, s.members([]string{id})
	for _, content := range members {
		if s.hidden[content] {
			g.hidden = append(g.hidden, content)
		} else {
			g.Public, g.Hash = append(g.Public, content), g.Hash+maphash.String(s.seed, content)
		}
	}
	if members != nil {
		s.groups.Store(strings.Clone(id), g)
	}
	return g
}

// Has reports whether a content is among the public ones.
func (g *Group) Has(content string) bool { return holds(g.Public, content) }

// Contents returns those that a caller is shown, in ascending order, and never nil.
func (g *Group) Contents(sees Sees) []string {
	seen := slices.DeleteFunc(slices.Clone(g.hidden), func(content string) bool { return !sees(content) })
	if len(seen) == 0 {
		return g.Public
	}
	seen = append(seen, g.Public...)
	slices.Sort(seen)
	return seen
}

// Groups returns the first groups, in ascending order, whose ids start with prefix and that a caller is
// shown a content of.
func (s *Snapshot) Groups(prefix string, first int, sees Sees) []string {
	s.listing.Do(func() {
		ids := map[string]bool{}
		for _, shelf := range s.shelves {
			if shelf != nil {
				for id := range shelf.members {
					ids[id] = true
				}
			}
		}
		s.groupIDs = slices.Sorted(maps.Keys(ids))
	})
	found := []string{}
	start, _ := slices.BinarySearch(s.groupIDs, prefix)
	for _, id := range s.groupIDs[start:] {
		if len(found) == first || !strings.HasPrefix(id, prefix) {
			break
		}
		if slices.ContainsFunc(s.shelves[:], func(shelf *shelf) bool {
			return shelf != nil && slices.ContainsFunc(shelf.members[id], func(content string) bool { return s.shows(content, sees) })
		}) {
			found = append(found, id)
		}
	}
	return found
}
