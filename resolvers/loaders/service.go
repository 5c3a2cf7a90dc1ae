package loaders

import (
	"context"
	"time"

	"viewcount/resolvers/scalar"
	"viewcount/views"
)

// A Service is the schema's type of that name. It is a page of one.
type Service struct {
	ServiceID    string
	HistorySince *time.Time
	element
}

// NewService returns a service for ctx's field.
func NewService(ctx context.Context, id string) *Service {
	l := of(ctx)
	p := &page{Loaders: l, n: 1, key: func(int) (string, views.Key) { return id, views.Key{} }}
	return &Service{id, new(l.domain.Reader.HistorySince()), element{page: p}}
}

// ViewCount resolves the field.
func (s *Service) ViewCount(ctx context.Context) (*int64, error) {
	return ask(ctx, s.element, question{field: "viewCount"}, func(l *Loaders) ([]answer[int64], error) {
		return readEach(l, 1, func(int) (int64, error) { return l.domain.Reader.ServiceTotal(l.ctx, s.ServiceID) }), nil
	})
}

// A ContentConnection is the schema's type of that name.
type ContentConnection struct {
	Nodes    []*Content
	PageInfo *PageInfo
}

// A ContentEdge is the schema's type of that name.
type ContentEdge struct {
	Cursor string
	Node   *Content
}

const contentCursor = "content"

func (c *ContentConnection) cursor(i int) string {
	return scalar.Cursor(contentCursor, c.Nodes[i].ContentID)
}

// Edges resolves the field.
func (c *ContentConnection) Edges() []*ContentEdge {
	edges := make([]*ContentEdge, len(c.Nodes))
	for i, node := range c.Nodes {
		edges[i] = &ContentEdge{c.cursor(i), node}
	}
	return edges
}

// Contents resolves the field.
func (s *Service) Contents(ctx context.Context, first int32, after, prefix *string) (*ContentConnection, error) {
	above, err := scalar.ParseCursor(contentCursor, after)
	if err != nil || after != nil && views.CheckID("after", above) != nil {
		return nil, scalar.ErrCursor
	}
	var start string
	if prefix != nil && *prefix != "" {
		if start, err = *prefix, views.CheckID("prefix", *prefix); err != nil {
			return nil, err
		}
	}
	l, more := of(ctx), false
	listed := readEach(l, 1, func(int) (found []views.Count, err error) {
		found, more, err = l.domain.Reader.Contents(l.ctx, s.ServiceID, start, above, int(first))
		return found, err
	})[0]
	found := listed.value
	if listed.err != nil {
		return nil, listed.err
	}
	page := &ContentConnection{Nodes: l.contents(len(found), func(i int) (string, views.Key) { return s.ServiceID, found[i].Key })}
	page.PageInfo = NewPageInfo(len(found), page.cursor, after, more)
	if len(found) > 0 {
		totals := make([]int64, len(found))
		for i, c := range found {
			totals[i] = c.Views
		}
		page.Nodes[0].page.know(totals, nil)
		page.Nodes[0].page.expect(ctx, "Content")
	}
	return page, nil
}
