package reader

import (
	"context"
	"slices"
	"strings"

	"viewcount/views"
)

// A Place is where a page of episodes ended. The zero Place is the start.
type Place struct {
	Entry
	// Ranking, in the order MostViewed, names the ranking that the page was cut from.
	Ranking uint64
}

// A Page is some of a content's episodes.
type Page struct {
	Entries []Entry // read-only
	More    bool
	// Fresh says that the entries' counts were read for this call. Otherwise they are only what ordered it.
	Fresh   bool
	Ranking uint64
	// Total is the number of the content's episodes, if finding the page told it.
	Total *int
}

// Episodes returns the first episodes of a content that follow a place. It leaves out those that have
// a count of 0 and no history. The ids must have been checked.
//
// Pages by id neither repeat nor skip an episode, whatever is counted between them. Nor do pages of
// MostViewed while this server holds the ranking that the first was cut from. Without it they go on
// below the last count, which repeats nothing and skips an episode that has since risen above that.
func (r *Reader) Episodes(ctx context.Context, service, content string, order Order, after Place, first int) (Page, error) {
	began := r.now()
	page, err := r.episodes(ctx, service, content, order, after, first)
	if page.Fresh {
		r.counts.saw(service, began, len(page.Entries), func(i int) views.Count {
			return views.Count{Key: views.Key{Content: content, Episode: page.Entries[i].Episode}, Views: page.Entries[i].Views}
		})
	}
	return page, err
}

func (r *Reader) episodes(ctx context.Context, service, content string, order Order, after Place, first int) (Page, error) {
	if order == IDDescending {
		if page, whole, err := r.scanPage(ctx, service, content, after.Episode, first); whole || err != nil {
			return page, err
		}
	}
	name := newIndexName(service, content)
	if after.Ranking != 0 {
		if held, ok := r.indexes.GetIfPresent(indexName{service, content, after.Ranking}); ok {
			if i := slices.IndexFunc(held.entries, func(e Entry) bool { return e.Episode == after.Episode }); i >= 0 {
				page := cut(held.entries, i+1, first)
				page.Ranking = after.Ranking
				return page, nil
			}
		}
	}

	all, fresh, err := r.index(ctx, name)
	if err != nil {
		return Page{}, err
	}
	sorted, err := all.sorted(order, func() ([]Entry, error) { return r.positioned(ctx, name, all.entries) })
	if err != nil {
		return Page{}, err
	}
	start := 0
	if after.Episode != "" {
		var found bool
		if start, found = slices.BinarySearchFunc(sorted.entries, after.Entry, order.compare); found {
			start++
		}
	}
	page := cut(sorted.entries, start, first)
	if page.Fresh = fresh; order == MostViewed && len(page.Entries) > 0 {
		page.Ranking = sorted.hash
		if name.ranking = sorted.hash; page.More {
			r.indexes.SetIfAbsent(name, &index{entries: sorted.entries})
		}
	}
	return page, nil
}

// positioned returns a copy of a content's entries, which descend by id, with their positions.
func (r *Reader) positioned(ctx context.Context, name indexName, entries []Entry) ([]Entry, error) {
	entries = slices.Clone(entries)
	return entries, r.catalogue.Positions(ctx, name.service, name.content, func(episode string, position float64) {
		if i, listed := slices.BinarySearchFunc(entries, episode, func(e Entry, id string) int { return strings.Compare(id, e.Episode) }); listed {
			entries[i].Position = positionOf(position)
		}
	})
}

func cut(entries []Entry, start, first int) Page {
	end := min(start+first, len(entries))
	return Page{Entries: entries[start:end], More: end < len(entries), Total: new(len(entries))}
}

// mostZeros is how many counts of 0 a page may look into. Past that, its content's index does it once for all.
const mostZeros = 100

// scanPage reads a page in the store's own order. It is not whole if it met too many counts of 0.
func (r *Reader) scanPage(ctx context.Context, service, content, below string, first int) (_ Page, whole bool, _ error) {
	var after views.Key
	if below != "" {
		after = views.Key{Content: content, Episode: below}
	}
	counts, whole, err := r.list(ctx, service, after, first+1, func(zeros int) bool {
		all, held := r.indexes.GetIfPresent(indexName{service: service, content: content})
		return zeros > mostZeros || held && all.cleared > mostZeros
	}, func(after views.Key, limit int) ([]views.Count, error) {
		return r.store.Scan(ctx, service, content, after, limit)
	})
	return Page{Entries: entriesOf(counts[:min(len(counts), first)]), More: len(counts) > first, Fresh: err == nil}, whole, err
}

// list reads on until it has n counts that are not cleared, or has all. It gives up, and is not whole, once
// tooMany says so of the counts of 0 that it has met.
func (r *Reader) list(ctx context.Context, service string, after views.Key, n int, tooMany func(zeros int) bool,
	read func(after views.Key, limit int) ([]views.Count, error)) (counts []views.Count, whole bool, _ error) {
	for zeros, last := 0, false; len(counts) < n && !last; {
		limit := min(n-len(counts)+3*zeros, scanRows)
		found, err := limited(ctx, r.scans, func() ([]views.Count, error) { return read(after, limit) })
		for _, c := range found {
			if after = c.Key; c.Views == 0 {
				zeros++
			}
		}
		if last = len(found) < limit; err != nil || zeros > 0 && tooMany(zeros) {
			return nil, false, err
		}
		if found, err = r.withoutCleared(ctx, service, found); err != nil {
			return nil, false, err
		}
		if counts == nil {
			counts = found // most pages are one read, and need no copy
		} else {
			counts = append(counts, found...)
		}
	}
	return counts, true, nil
}

func entriesOf(counts []views.Count) []Entry {
	entries := make([]Entry, len(counts))
	for i, c := range counts {
		entries[i] = Entry{Episode: c.Episode, Views: c.Views}
	}
	return entries
}

// CountEpisodes returns how many episodes [Reader.Episodes] lists.
func (r *Reader) CountEpisodes(ctx context.Context, service, content string) (int, error) {
	all, _, err := r.index(ctx, newIndexName(service, content))
	if err != nil {
		return 0, err
	}
	return len(all.entries), nil
}

// Contents returns the totals of the first contents whose ids start with prefix and are above after, in
// ascending byte order. It leaves out those that have a total of 0 and no history.
func (r *Reader) Contents(ctx context.Context, service, prefix, after string, first int) (totals []views.Count, more bool, err error) {
	began := r.now()
	totals, _, err = r.list(ctx, service, views.Key{Content: after}, first+1, func(int) bool { return false }, func(after views.Key, limit int) ([]views.Count, error) {
		return r.store.Contents(ctx, service, prefix, after.Content, limit)
	})
	r.counts.saw(service, began, len(totals), func(i int) views.Count { return totals[i] })
	return totals[:min(len(totals), first)], len(totals) > first, err
}
