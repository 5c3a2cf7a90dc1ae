package loaders

import (
	"context"
	"slices"
	"strings"

	"viewcount/views"
)

// A Content is the schema's type of that name.
type Content struct {
	ServiceID, ContentID string
	element
}

// Contents returns a page of the contents of n keys for ctx's field. Their ids must have been checked.
func Contents(ctx context.Context, n int, key func(i int) (service string, key views.Key)) []*Content {
	list := of(ctx).contents(n, key)
	if n > 0 {
		list[0].page.expect(ctx, "Content")
	}
	return list
}

func (l *Loaders) contents(n int, key func(i int) (service string, key views.Key)) []*Content {
	distinct, list, seen := make([]Content, n), make([]*Content, n), make(map[[2]string]*Content, n)
	p := &page{Loaders: l, key: func(i int) (string, views.Key) {
		return distinct[i].ServiceID, views.Key{Content: distinct[i].ContentID}
	}}
	for i := range list {
		service, k := key(i)
		if list[i] = seen[[2]string{service, k.Content}]; list[i] == nil {
			distinct[p.n], list[i] = Content{service, k.Content, element{p, p.n}}, &distinct[p.n]
			seen[[2]string{service, k.Content}] = list[i]
			p.n++
		}
	}
	return list
}

// KnownContent returns a content whose total has just been read, or has failed to be.
func (l *Loaders) KnownContent(service string, key views.Key, total int64, err error) *Content {
	c := l.contents(1, func(int) (string, views.Key) { return service, key })[0]
	c.page.know([]int64{total}, err)
	return c
}

// An episodeSet is distinct valid ids, each followed by a NUL.
type episodeSet string

func newEpisodeSet(ids []string) (episodeSet, error) {
	for _, id := range ids {
		if err := views.CheckID("an id in episodeIds", id); err != nil {
			return "", err
		}
	}
	return episodeSet(strings.Join(append(slices.Compact(slices.Sorted(slices.Values(ids))), ""), "\x00")), nil
}

// queueSet looks up a set's episodes in each content, content by content.
func (p *page) queueSet(l *Loaders, set episodeSet) *lookup {
	episodes := strings.Split(string(set), "\x00")
	n := len(episodes) - 1
	return l.enqueue(p.n*n, func(i int) (string, views.Key) {
		service, key := p.key(i / n)
		return service, views.Key{Content: key.Content, Episode: episodes[i%n]}
	})
}

// Total is the sum over all the content's episodes.
func (c *Content) Total() (*int64, error) { return c.page.queueCounts().at(c.i) }

// ViewCount resolves the field.
func (c *Content) ViewCount(ctx context.Context, episodeIDs []string) (*int64, error) {
	if episodeIDs == nil {
		return c.Total()
	}
	set, err := newEpisodeSet(episodeIDs)
	if err != nil {
		return nil, err
	}
	p := c.page
	return ask(ctx, c.element, question{"viewCount", set}, func(l *Loaders) ([]answer[int64], error) {
		look, queued := p.expected.Load(set)
		if !queued {
			look = p.queueSet(l, set)
		}
		counts, err := look.(*lookup).await()
		sums := make([]answer[int64], p.n)
		for i, count := range counts {
			sums[i*p.n/len(counts)].value += count
		}
		return sums, err
	})
}

// Hidden resolves the field.
func (c *Content) Hidden(ctx context.Context) (*bool, error) {
	return ask(ctx, c.element, question{field: "hidden"}, func(l *Loaders) ([]answer[bool], error) {
		return readGroups(l, c.page, l.domain.Reader.Hidden), nil
	})
}
