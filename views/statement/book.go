// Package statement freezes the views of spans that have ended, so that people can be paid from them.
//
// A closing subtracts what the service's statements have said so far from the history that is kept. What is
// left in its own span are its lines, and what is left in an earlier one's are adjustments. So a view that
// one closing misses is in the next, whatever wrote it, and none is in two. Each line remembers its views
// day by day, so days that have expired drop out of both sides.
//
// It first reads a draft, page by page, beside views and corrections. Then a job reads again the pages that
// corrections have touched since, and stores the lines as its attachments. Its record is the statement.
package statement

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
	"viewcount/views/job"
)

// A Store is what a [Book] needs of one.
type Store interface {
	views.Summer
	views.Catalogue
	views.Collections
}

// A Book closes statements and reads them. It is safe for concurrent use.
type Book struct {
	ctx    context.Context // the server's own, so that a caller that leaves cancels no closing
	store  Store
	jobs   *job.Engine
	policy *access.Policy
	groups access.Catalogue

	closing sync.Mutex // held through a closing, which bounds a server's memory
}

// New returns a book that closes under ctx.
func New(ctx context.Context, store Store, jobs *job.Engine, policy *access.Policy, groups access.Catalogue) *Book {
	return &Book{ctx: views.Everywhere(ctx), store: store, jobs: jobs, policy: policy, groups: groups}
}

// A Statement is a closed one, as one caller may see it.
type Statement struct {
	// Record has figures of the whole, which are not for every caller.
	Record audit.Record
	// Charge, if it is set, is called before each read of the store, and may refuse it.
	Charge func() error

	book    *Book
	service string
	scope   access.Scope
}

// Get returns the statement that has a name, or nil.
func (b *Book) Get(ctx context.Context, caller access.Caller, service, name string) (*Statement, error) {
	scope, err := b.policy.StatementScope(caller, service)
	if err = cmp.Or(b.policy.CheckService(service), views.CheckID("name", name), err); err != nil {
		return nil, err
	}
	r, err := b.jobs.Trail.Statement(ctx, service, name)
	if err != nil || r == nil {
		return nil, err
	}
	return &Statement{Record: *r, book: b, service: service, scope: scope}, nil
}

// List returns up to limit statements, the latest first.
func (b *Book) List(ctx context.Context, caller access.Caller, service string, limit int) ([]*Statement, error) {
	scope, err := b.policy.StatementScope(caller, service)
	if err = cmp.Or(b.policy.CheckService(service), err); err != nil {
		return nil, err
	}
	records, err := b.jobs.Trail.Statements(ctx, service, limit)
	list := make([]*Statement, len(records))
	for i, r := range records {
		list[i] = &Statement{Record: r, book: b, service: service, scope: scope}
	}
	return list, err
}

// Whole reports whether it has all of its lines.
func (s *Statement) Whole() bool { return s.scope.Contents == nil && s.scope.Episodes == nil }

// Narrow returns the statement with only the lines of a content and of a group's, where they are given.
func (s *Statement) Narrow(content, group *string) (*Statement, error) {
	narrow := *s
	keep := func(contents []string) {
		narrow.scope.Contents = append([]string{}, slices.DeleteFunc(contents, func(id string) bool {
			_, seen := slices.BinarySearch(narrow.scope.Contents, id)
			return !seen && narrow.scope.Contents != nil
		})...)
	}
	if content != nil {
		if err := views.CheckID("contentId", *content); err != nil {
			return nil, err
		}
		keep([]string{*content})
	}
	if group != nil {
		if err := views.CheckID("group", *group); err != nil {
			return nil, err
		}
		members, err := s.book.groups.Members(s.service, []string{*group})
		if err != nil {
			return nil, err
		}
		keep(members)
	}
	return &narrow, nil
}

// Totals returns the sums of its own lines and of its adjustments.
func (s *Statement) Totals(ctx context.Context) (own, adjustments int64, err error) {
	if s.Whole() {
		return s.Record.Statement.Views, s.Record.Statement.Adjustments, nil
	}
	from := s.series(contentTotals, s.Record.Statement.TotalParts)
	if s.scope.Episodes != nil {
		from = s.lines()
	}
	err = s.each(ctx, from, Place{}, func(_ Place, l Line) bool {
		if l.Adjusts == "" {
			own += l.Views
		} else {
			adjustments += l.Views
		}
		return true
	})
	return own, adjustments, err
}

// Lines yields its lines in order, from a place on, until yield returns false.
func (s *Statement) Lines(ctx context.Context, from Place, yield func(Place, Line) bool) error {
	return s.each(ctx, s.lines(), from, yield)
}

func (s *Statement) lines() series { return s.series(episodeLines, s.Record.Statement.LineParts) }

func (s *Statement) series(name string, parts int) series {
	return series{s.book.jobs.Attachments(s.service, s.Record), name, parts, s.Charge}
}

// each skips the parts that have none of the scope's contents.
func (s *Statement) each(ctx context.Context, in series, at Place, yield func(Place, Line) bool) error {
	for reached := ""; at.Part < in.parts; at = (Place{Part: at.Part + 1}) {
		if contents := s.scope.Contents; contents != nil {
			i, goesOn := slices.BinarySearch(contents, reached)
			if i == len(contents) {
				return nil
			}
			if !goesOn {
				part, err := in.seek(ctx, views.Key{Content: contents[i]})
				if err != nil {
					return err
				}
				if part > at.Part {
					at = Place{Part: part}
				}
			}
		}
		lines, err := in.read(ctx, at.Part)
		if err != nil {
			return err
		}
		for ; at.Line < len(lines); at.Line++ {
			// A line of 0 only records that views went from one day to another.
			if l := lines[at.Line]; l.Views != 0 && s.scope.Covers(s.service, l.Key()) && !yield(at, l) {
				return nil
			}
		}
		reached = lines[len(lines)-1].Content
	}
	return nil
}
