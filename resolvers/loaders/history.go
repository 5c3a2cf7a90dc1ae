package loaders

import (
	"cmp"
	"context"
	"time"

	"viewcount/resolvers/scalar"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/reader"
)

// past holds the arguments of a field about the past. The times are in UTC, so that equal ones compare equal.
type past struct {
	from, to time.Time
	step     views.Step
	timeZone string
	where    views.Where
	by       string
}

// tagNames are those that the figures are filtered or divided by.
func (p past) tagNames() []string {
	if p.by == "" {
		return p.where.Names()
	}
	return append(p.where.Names(), p.by)
}

// askPast looks at the caller's rights for every element, whatever has been read: subscribers share a page.
func askPast[T any](ctx context.Context, e element, field string, args past, read func(*Loaders) ([]answer[T], error)) (*T, error) {
	caller, _ := access.CallerOf(ctx)
	service, key := e.page.key(e.i)
	if err := of(ctx).domain.Policy.MaySeeHistory(caller, service, key); err != nil {
		return nil, err
	}
	if err := of(ctx).domain.Policy.MaySeeTags(caller, service, key, args.tagNames()); err != nil {
		return nil, err
	}
	args.from, args.to = args.from.UTC(), args.to.UTC()
	return ask(ctx, e, question{field, args}, read)
}

func filter(ctx context.Context, tags []*scalar.Tag) (views.Where, error) {
	return of(ctx).domain.Policy.Tags().Where(scalar.Tags(tags))
}

// History resolves the field.
func (e element) History(ctx context.Context, from, to time.Time, step views.Step, timeZone string, where []*scalar.Tag) ([]*views.Interval, error) {
	kept, err := filter(ctx, where)
	if err != nil {
		return nil, err
	}
	timeZone = timeZone[:min(len(timeZone), views.MaxZoneBytes)]
	found, err := askPast(ctx, e, "history", past{from, to, step, timeZone, kept, ""}, func(l *Loaders) ([]answer[[]views.Interval], error) {
		chart, err := l.domain.Reader.NewChart(from, to, step, timeZone)
		if err != nil {
			return nil, err
		}
		return readElements(l, e.page, chart.Where(kept).Read), nil
	})
	if err != nil {
		return nil, err
	}
	return pointers(*found), nil
}

func pointers[T any](values []T) []*T {
	list := make([]*T, len(values))
	for i := range list {
		list[i] = &values[i]
	}
	return list
}

// Views resolves the field.
func (e element) Views(ctx context.Context, from, to time.Time, where []*scalar.Tag) (*int64, error) {
	kept, err := filter(ctx, where)
	if err != nil {
		return nil, err
	}
	return askPast(ctx, e, "views", past{from: from, to: to, where: kept}, func(l *Loaders) ([]answer[int64], error) {
		span, err := l.domain.Reader.NewSpan(from, to)
		if err != nil {
			return nil, err
		}
		return readGroups(l, e.page, span.Where(kept).Read), nil
	})
}

// Breakdown resolves the field.
func (e element) Breakdown(ctx context.Context, by string, from, to time.Time, where []*scalar.Tag) ([]*reader.Slice, error) {
	tag, undeclared := of(ctx).domain.Policy.Tags().Need(by)
	kept, err := filter(ctx, where)
	if err = cmp.Or(undeclared, err); err != nil {
		return nil, err
	}
	found, err := askPast(ctx, e, "breakdown", past{from: from, to: to, where: kept, by: by}, func(l *Loaders) ([]answer[[]*reader.Slice], error) {
		span, err := l.domain.Reader.NewSpan(from, to)
		if err != nil {
			return nil, err
		}
		return readGroups(l, e.page, func(ctx context.Context, service string, keys []views.Key) ([][]*reader.Slice, error) {
			return span.Where(kept).Breakdown(ctx, service, keys, tag)
		}), nil
	})
	if err != nil {
		return nil, err
	}
	return *found, nil
}

// UniqueViewers resolves the field.
func (e element) UniqueViewers(ctx context.Context, from, to time.Time) (*int64, error) {
	return askPast(ctx, e, "uniqueViewers", past{from: from, to: to}, func(l *Loaders) ([]answer[int64], error) {
		return readElements(l, e.page, func(ctx context.Context, service string, key views.Key) (int64, error) {
			return l.domain.Viewers.Count(ctx, service, key, from, to)
		}), nil
	})
}
