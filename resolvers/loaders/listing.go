package loaders

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"viewcount/resolvers/scalar"
	"viewcount/views"
	"viewcount/views/reader"
)

// PageInfo is the schema's type of that name.
type PageInfo struct {
	HasNextPage, HasPreviousPage bool
	StartCursor, EndCursor       *string
}

// NewPageInfo describes a page of n elements.
func NewPageInfo(n int, cursor func(i int) string, after *string, more bool) *PageInfo {
	info := &PageInfo{HasNextPage: more, HasPreviousPage: after != nil}
	if n > 0 {
		info.StartCursor, info.EndCursor = new(cursor(0)), new(cursor(n-1))
	}
	return info
}

// An EpisodeConnection is the schema's type of that name.
type EpisodeConnection struct {
	Nodes    []*Episode
	PageInfo *PageInfo

	content element
	order   reader.Order
	listed  reader.Page
}

// An EpisodeEdge is the schema's type of that name.
type EpisodeEdge struct {
	Cursor string
	Node   *Episode
}

// Edges resolves the field.
func (c *EpisodeConnection) Edges() []*EpisodeEdge {
	edges := make([]*EpisodeEdge, len(c.Nodes))
	for i, e := range c.Nodes {
		edges[i] = &EpisodeEdge{c.cursor(i), e}
	}
	return edges
}

// TotalCount resolves the field.
func (c *EpisodeConnection) TotalCount(ctx context.Context) (*int32, error) {
	if c.listed.Total != nil {
		return new(int32(*c.listed.Total)), nil
	}
	return ask(ctx, c.content, question{field: "totalCount"}, func(l *Loaders) ([]answer[int32], error) {
		return readElements(l, c.content.page, func(ctx context.Context, service string, key views.Key) (int32, error) {
			n, err := l.domain.Reader.CountEpisodes(ctx, service, key.Content)
			return int32(n), err
		}), nil
	})
}

func (c *EpisodeConnection) cursor(i int) string {
	e := c.listed.Entries[i]
	if c.order == reader.MostViewed {
		return scalar.Cursor(cursorKind(c.order), fmt.Sprintf("%x %d\x00%s", c.listed.Ranking, e.Views, e.Episode))
	}
	if c.order == reader.ByPosition {
		return scalar.Cursor(cursorKind(c.order), fmt.Sprintf("%x\x00%s", e.Position, e.Episode))
	}
	return scalar.Cursor(cursorKind(c.order), e.Episode)
}

func cursorKind(order reader.Order) string {
	if order == reader.IDDescending {
		return "after"
	}
	return string(order)
}

func parsePlace(order reader.Order, cursor *string) (place reader.Place, err error) {
	if place.Episode, err = scalar.ParseCursor(cursorKind(order), cursor); cursor == nil || err != nil {
		return place, err
	}
	if order == reader.MostViewed {
		var numbers string
		numbers, place.Episode, _ = strings.Cut(place.Episode, "\x00")
		_, err = fmt.Sscanf(numbers, "%x %d", &place.Ranking, &place.Views)
	}
	if order == reader.ByPosition {
		var number string
		number, place.Episode, _ = strings.Cut(place.Episode, "\x00")
		place.Position, err = strconv.ParseUint(number, 16, 64)
	}
	if err != nil || views.CheckID("after", place.Episode) != nil {
		return place, scalar.ErrCursor
	}
	return place, nil
}

type listingArgs struct {
	first int
	after reader.Place
	order reader.Order
	// asker is set where the order depends on who asks, so that subscribers do not share it.
	asker *Loaders
}

// Episodes resolves the field.
func (c *Content) Episodes(ctx context.Context, first int32, after *string, orderBy reader.Order) (*EpisodeConnection, error) {
	place, err := parsePlace(orderBy, after)
	if err != nil {
		return nil, err
	}
	args := listingArgs{first: int(first), after: place, order: orderBy}
	if orderBy == reader.ByPosition {
		args.asker = of(ctx)
	}
	return ask(ctx, c.element, question{"episodes", args}, func(*Loaders) ([]answer[EpisodeConnection], error) {
		return c.page.list(ctx, args, after), nil
	})
}

// list puts the episodes of all the contents on one page, so that their fields are read together too.
func (p *page) list(ctx context.Context, args listingArgs, after *string) []answer[EpisodeConnection] {
	l := of(ctx)
	listings := readElements(l, p, func(reading context.Context, service string, key views.Key) (reader.Page, error) {
		listed, err := l.domain.Reader.Episodes(reading, service, key.Content, args.order, args.after, args.first)
		if err != nil || args.order != reader.ByPosition || sees(ctx, service)(key.Content) {
			return listed, err
		}
		// A hidden content reads as one without positions. It is asked after them, since it may be hidden and then described.
		if hidden, err := l.domain.Reader.Hidden(reading, service, []views.Key{key}); err != nil {
			return reader.Page{}, err
		} else if !hidden[0] {
			return listed, nil
		}
		return l.domain.Reader.Episodes(reading, service, key.Content, reader.Natural, args.after, args.first)
	})
	var refs []scalar.Ref
	var counts []int64
	fresh := true
	for i, listing := range listings {
		for _, e := range listing.value.Entries {
			service, key := p.key(i)
			key.Episode = e.Episode
			refs, counts, fresh = append(refs, scalar.Ref{Service: service, Key: key}), append(counts, e.Views), fresh && listing.value.Fresh
		}
	}
	episodes := p.episodes(len(refs), func(i int) (string, views.Key) { return refs[i].Service, refs[i].Key })
	if len(episodes) > 0 {
		if fresh {
			episodes[0].page.know(counts, nil)
		}
		if l == p.Loaders {
			episodes[0].page.expect(ctx, "Episode")
		}
	}
	pages := make([]answer[EpisodeConnection], len(listings))
	for i, listing := range listings {
		n := len(listing.value.Entries)
		page := EpisodeConnection{Nodes: episodes[:n], content: element{p, i}, order: args.order, listed: listing.value}
		page.PageInfo = NewPageInfo(n, page.cursor, after, listing.value.More)
		pages[i], episodes = answer[EpisodeConnection]{page, listing.err}, episodes[n:]
	}
	return pages
}
