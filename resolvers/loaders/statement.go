package loaders

import (
	"context"
	"fmt"
	"time"

	"viewcount/resolvers/scalar"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/statement"
)

// A Statement is the schema's type of that name. It belongs to one caller.
type Statement struct {
	Name, Actor        string
	From, To, ClosedAt time.Time
	Digest             *string

	closed *statement.Statement
	totals lazy[answer[[2]int64]]
}

// CloseStatement waits for a closing for as long as its client does, so that a long one holds up no shutdown.
func CloseStatement(ctx context.Context, service, name string, from, to time.Time) (*Statement, error) {
	l := of(ctx)
	caller, _ := access.CallerOf(ctx)
	return newStatement(l.domain.Statements.Close(l.ctx, caller, service, name, from, to))
}

// newStatement passes on an error, and no statement.
func newStatement(closed *statement.Statement, err error) (*Statement, error) {
	if closed == nil || err != nil {
		return nil, err
	}
	r := closed.Record
	s := &Statement{Name: r.Statement.Name, Actor: r.Actor, From: *r.From, To: *r.To, ClosedAt: r.At.Truncate(time.Millisecond), closed: closed}
	if closed.Whole() {
		s.Digest = &r.Statement.Digest
	}
	return s, nil
}

// readOne reads within the operation's bound.
func readOne[T any](l *Loaders, read func() (T, error)) answer[T] {
	return readEach(l, 1, func(int) (T, error) { return read() })[0]
}

// Statement resolves the field.
func (s *Service) Statement(ctx context.Context, name string) (*Statement, error) {
	l := of(ctx)
	caller, _ := access.CallerOf(ctx)
	found := readOne(l, func() (*statement.Statement, error) { return l.domain.Statements.Get(l.ctx, caller, s.ServiceID, name) })
	return newStatement(found.value, found.err)
}

// Statements resolves the field.
func (s *Service) Statements(ctx context.Context, first int32) ([]*Statement, error) {
	l := of(ctx)
	caller, _ := access.CallerOf(ctx)
	found := readOne(l, func() ([]*statement.Statement, error) {
		return l.domain.Statements.List(l.ctx, caller, s.ServiceID, int(first))
	})
	list := make([]*Statement, len(found.value))
	for i, closed := range found.value {
		list[i], _ = newStatement(closed, nil)
	}
	return list, found.err
}

// charged returns a part of the statement whose reads are spent from the request's budget.
func (s *Statement) charged(l *Loaders, content, group *string) (*statement.Statement, error) {
	part, err := s.closed.Narrow(content, group)
	if err == nil {
		part.Charge = l.budget().StatementRead
	}
	return part, err
}

func (s *Statement) total(ctx context.Context, i int) (*int64, error) {
	l := of(ctx)
	found := s.totals.get(func() answer[[2]int64] {
		return readOne(l, func() (sums [2]int64, err error) {
			part, err := s.charged(l, nil, nil)
			if err == nil {
				sums[0], sums[1], err = part.Totals(l.ctx)
			}
			return sums, err
		})
	})
	return &found.value[i], found.err
}

// Views resolves the field.
func (s *Statement) Views(ctx context.Context) (*int64, error) { return s.total(ctx, 0) }

// Adjustments resolves the field.
func (s *Statement) Adjustments(ctx context.Context) (*int64, error) { return s.total(ctx, 1) }

// A StatementLine is the schema's type of that name.
type StatementLine struct {
	ContentID, EpisodeID string
	Tags                 []*views.Tag
	Adjusts              *string
	Views                int64
}

// A StatementLineConnection is the schema's type of that name.
type StatementLineConnection struct {
	Edges    []*StatementLineEdge
	Nodes    []*StatementLine
	PageInfo *PageInfo
}

// A StatementLineEdge is the schema's type of that name.
type StatementLineEdge struct {
	Cursor string
	Node   *StatementLine
}

// Lines resolves the field.
func (s *Statement) Lines(ctx context.Context, contentID, group *string, first int32, after *string) (*StatementLineConnection, error) {
	kind := fmt.Sprint("line", s.To.Unix()) // which sets a service's statements apart
	var from statement.Place
	if place, err := scalar.ParseCursor(kind, after); after != nil {
		if n, _ := fmt.Sscan(place, &from.Part, &from.Line); err != nil || n != 2 || from.Part < 0 || from.Line < 1 {
			return nil, scalar.ErrCursor
		}
	}
	l, page, more := of(ctx), &StatementLineConnection{}, false
	found := readOne(l, func() (*StatementLineConnection, error) {
		part, err := s.charged(l, contentID, group)
		if err != nil {
			return nil, err
		}
		return page, part.Lines(l.ctx, from, func(at statement.Place, line statement.Line) bool {
			if more = len(page.Nodes) == int(first); !more {
				edge := &StatementLineEdge{scalar.Cursor(kind, fmt.Sprint(at.Part, at.Line+1)), lineOf(line)}
				page.Edges, page.Nodes = append(page.Edges, edge), append(page.Nodes, edge.Node)
			}
			return !more
		})
	})
	page.PageInfo = NewPageInfo(len(page.Edges), func(i int) string { return page.Edges[i].Cursor }, after, more)
	return found.value, found.err
}

func lineOf(l statement.Line) *StatementLine {
	line := &StatementLine{ContentID: l.Content, EpisodeID: l.Episode, Views: l.Views}
	for name, value := range l.Spelled.All() {
		line.Tags = append(line.Tags, &views.Tag{Name: name, Value: value})
	}
	if l.Adjusts != "" {
		line.Adjusts = &l.Adjusts
	}
	return line
}
