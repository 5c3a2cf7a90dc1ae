package catalogue

import (
	"context"
	"maps"
	"math/bits"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"viewcount/views"
)

const (
	// An index of up to smallIndex contents follows each description at once. A larger one takes long to build,
	// and waits for largeIndexLife.
	smallIndex     = 10_000
	largeIndexLife = 20 * time.Second
	// longestRun is the most characters by which the index lists a text.
	longestRun = 3
)

// An index finds text among the contents that are described or have views.
type index struct {
	shelves [shelves]*shelf // that it was built from
	counted []string        // the contents that had views
	listed  time.Time       // when those were read

	ids   []string // ascending
	texts []string // of each, folded: its id, a NUL and its name
	// The places in ids of the texts with a run whose hash is h are places[starts[h]:starts[h+1]], ascending.
	starts, places []int32
	shift          int // of a hash, to fit starts
	bytes          int
}

// fold makes texts equal that differ in case, Unicode form, width or spacing.
func fold(text string) string {
	text = norm.NFKC.String(cases.Fold().String(norm.NFKC.String(text)))
	return strings.Join(strings.Fields(text), " ")
}

// Search returns the first contents whose name or id holds text, of those whose ids start with prefix and are
// above after, in ascending order. A title that is new to it may take a minute to be found.
func (c *Catalogue) Search(ctx context.Context, service, text, prefix, after string, first int, sees Sees) (found []string, more bool, err error) {
	if len(text) > 3*MaxNameBytes { // room for a whole name, decomposed
		return nil, false, views.Errorf(views.BadInput, "search has %d bytes, which no name could hold", len(text))
	}
	if text = fold(text); strings.ContainsRune(text, 0) {
		return nil, false, nil
	}
	s, err := c.Snapshot(ctx, service)
	if err != nil {
		return nil, false, err
	}
	x, err := c.index(ctx, c.service(service), s)
	if err != nil {
		return nil, false, err
	}
	if x.shelves != s.shelves { // the index may be the later of the two, and know a title whose hiding s does not
		if s, err = c.Snapshot(ctx, service); err != nil {
			return nil, false, err
		}
	}
	start, _ := slices.BinarySearch(x.ids, max(prefix, after+"\x00"))
	candidates := x.candidates(text)
	skip, _ := slices.BinarySearch(candidates, int32(start))
	for _, i := range candidates[skip:] {
		id := x.ids[i]
		if !strings.HasPrefix(id, prefix) || len(found) > first {
			break
		}
		if strings.Contains(x.texts[i], text) && s.shows(id, sees) {
			found = append(found, id)
		}
	}
	return found[:min(len(found), first)], len(found) > first, nil
}

func (c *Catalogue) index(ctx context.Context, of *service, s *Snapshot) (*index, error) {
	return of.index.get(ctx, c, of, func(x *index, now time.Time) (fresh, usable bool) {
		age := now.Sub(x.listed)
		if len(x.ids) > smallIndex {
			return age < largeIndexLife, age < 2*largeIndexLife
		}
		return x.shelves == s.shelves && age < checkAfter, x.shelves == s.shelves && age < maxAge
	}, func(ctx context.Context, old *index) (*index, error) {
		x := &index{shelves: s.shelves, listed: c.now()}
		for after, more := "", true; more; {
			page, err := c.store.Contents(ctx, of.id, "", after, pageSize)
			if err != nil {
				return nil, err
			}
			for _, count := range page {
				if after = count.Content; count.Views != 0 {
					x.counted = append(x.counted, after)
				}
			}
			more = len(page) == pageSize
		}
		if old != nil && old.shelves == x.shelves && slices.Equal(old.counted, x.counted) {
			same := *old
			same.listed = x.listed
			return &same, nil
		}
		x.build(s)
		return x, nil
	})
}

func (x *index) build(s *Snapshot) {
	x.ids = slices.Clone(x.counted)
	for _, shelf := range s.shelves {
		if shelf != nil {
			x.ids = slices.AppendSeq(x.ids, maps.Keys(shelf.titles))
		}
	}
	slices.Sort(x.ids)
	x.ids = slices.Compact(x.ids)
	x.texts = make([]string, len(x.ids))
	for i, id := range x.ids {
		name, _ := s.Title(id, func(string) bool { return true })
		x.texts[i] = fold(id) + "\x00" + fold(name)
		x.bytes += 80 + len(id) + len(x.texts[i])
	}

	// The lists are measured in one pass and filled in a second, so that they share one array.
	hashBits := min(bits.Len(uint(x.bytes)), 18)
	x.shift, x.starts = 64-hashBits, make([]int32, 1<<hashBits+1)
	eachPlace := func(visit func(hash int, place int32)) {
		last := make([]int32, len(x.starts))
		for i, text := range x.texts {
			x.eachRun(text, func(hash int) {
				if last[hash] != int32(i+1) {
					last[hash] = int32(i + 1)
					visit(hash, int32(i))
				}
			})
		}
	}
	eachPlace(func(hash int, _ int32) { x.starts[hash+1]++ })
	for hash := range 1 << hashBits {
		x.starts[hash+1] += x.starts[hash]
	}
	next := slices.Clone(x.starts)
	x.places = make([]int32, x.starts[1<<hashBits])
	eachPlace(func(hash int, place int32) { x.places[next[hash]], next[hash] = place, next[hash]+1 })
	x.bytes += 4 * (len(x.starts) + len(x.places))
}

// eachRun visits the hash of every run of 1 to longestRun characters.
func (x *index) eachRun(text string, visit func(hash int)) {
	const runeBits, scatter = 21, 0x9e3779b97f4a7c15
	var recent uint64
	seen := 0
	for _, r := range text {
		recent, seen = recent<<runeBits|uint64(r), min(seen+1, longestRun)
		for length := 1; length <= seen; length++ {
			visit(int(recent & (1<<(runeBits*length) - 1) * scatter >> x.shift))
		}
	}
}

// candidates returns the shortest list that has every text which holds this one, and none for "".
func (x *index) candidates(text string) (shortest []int32) {
	first := true
	x.eachRun(text, func(hash int) {
		if list := x.places[x.starts[hash]:x.starts[hash+1]]; first || len(list) < len(shortest) {
			shortest, first = list, false
		}
	})
	return shortest
}
