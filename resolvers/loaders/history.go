package loaders

import (
	"context"
	"time"

	"viewcount/views"
	"viewcount/views/access"
)

// past holds the arguments of a field about the past. The times are in UTC, so that equal ones compare equal.
type past struct {
	from, to time.Time
	step     views.Step
	timeZone string
}

// askPast looks at the caller's rights for every element, whatever has been read: subscribers share a page.
func askPast[T any](ctx context.Context, e element, field string, args past, read func(*Loaders) ([]answer[T], error)) (*T, error) {
	caller, _ := access.CallerOf(ctx)
	service, key := e.page.key(e.i)
	if err := of(ctx).domain.Policy.MaySeeHistory(caller, service, key); err != nil {
		return nil, err
	}
	args.from, args.to = args.from.UTC(), args.to.UTC()
	return ask(ctx, e, question{field, args}, read)
}

// History resolves the field.
func (e element) History(ctx context.Context, from, to time.Time, step views.Step, timeZone string) ([]*views.Interval, error) {
	timeZone = timeZone[:min(len(timeZone), views.MaxZoneBytes)]
	found, err := askPast(ctx, e, "history", past{from, to, step, timeZone}, func(l *Loaders) ([]answer[[]views.Interval], error) {
		chart, err := l.domain.Reader.NewChart(from, to, step, timeZone)
		if err != nil {
			return nil, err
		}
		return readElements(l, e.page, chart.Read), nil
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
func (e element) Views(ctx context.Context, from, to time.Time) (*int64, error) {
	return askPast(ctx, e, "views", past{from: from, to: to}, func(l *Loaders) ([]answer[int64], error) {
		span, err := l.domain.Reader.NewSpan(from, to)
		if err != nil {
			return nil, err
		}
		return readGroups(l, e.page, span.Read), nil
	})
}

// UniqueViewers resolves the field.
func (e element) UniqueViewers(ctx context.Context, from, to time.Time) (*int64, error) {
	return askPast(ctx, e, "uniqueViewers", past{from: from, to: to}, func(l *Loaders) ([]answer[int64], error) {
		return readElements(l, e.page, func(ctx context.Context, service string, key views.Key) (int64, error) {
			return l.domain.Viewers.Count(ctx, service, key, from, to)
		}), nil
	})
}
