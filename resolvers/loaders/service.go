package loaders

import (
	"cmp"
	"context"
	"strings"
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

func parseContentCursor(after *string) (string, error) {
	above, err := scalar.ParseCursor(contentCursor, after)
	if err != nil || after != nil && views.CheckID("after", above) != nil {
		return "", scalar.ErrCursor
	}
	return above, nil
}

func parsePrefix(prefix *string) (string, error) {
	if prefix == nil || *prefix == "" {
		return "", nil
	}
	return *prefix, views.CheckID("prefix", *prefix)
}

// connect returns a page of contents for ctx's field. totals is nil unless they have just been read.
func connect(ctx context.Context, service string, ids []string, totals []int64, after *string, more bool) *ContentConnection {
	page := &ContentConnection{Nodes: of(ctx).contents(len(ids), func(i int) (string, views.Key) { return service, views.Key{Content: ids[i]} })}
	page.PageInfo = NewPageInfo(len(ids), page.cursor, after, more)
	if len(ids) > 0 {
		if totals != nil {
			page.Nodes[0].page.know(totals, nil)
		}
		page.Nodes[0].page.expect(ctx, "Content")
	}
	return page
}

// Contents resolves the field.
func (s *Service) Contents(ctx context.Context, first int32, after, prefix, search *string) (*ContentConnection, error) {
	above, cursorErr := parseContentCursor(after)
	start, err := parsePrefix(prefix)
	if err = cmp.Or(cursorErr, err); err != nil {
		return nil, err
	}
	l, more := of(ctx), false
	if search != nil && strings.TrimSpace(*search) != "" {
		ids, more, err := l.domain.Catalogue.Search(l.ctx, s.ServiceID, *search, start, above, int(first), sees(ctx, s.ServiceID))
		if err != nil {
			return nil, err
		}
		return connect(ctx, s.ServiceID, ids, nil, after, more), nil
	}
	listed := readEach(l, 1, func(int) (found []views.Count, err error) {
		found, more, err = l.domain.Reader.Contents(l.ctx, s.ServiceID, start, above, int(first))
		return found, err
	})[0]
	if listed.err != nil {
		return nil, listed.err
	}
	ids, totals := make([]string, len(listed.value)), make([]int64, len(listed.value))
	for i, c := range listed.value {
		ids[i], totals[i] = c.Content, c.Views
	}
	return connect(ctx, s.ServiceID, ids, totals, after, more), nil
}
