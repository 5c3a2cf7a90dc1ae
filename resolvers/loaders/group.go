package loaders

import (
	"cmp"
	"context"
	"slices"
	"time"

	"viewcount/resolvers/cost"
	"viewcount/resolvers/scalar"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/catalogue"
	"viewcount/views/core"
	"viewcount/views/reader"
)

// FindGroup returns the group that an argument names, or nil for no argument.
func FindGroup(ctx context.Context, domain *core.Core, service string, id *string) (*catalogue.Group, error) {
	if id == nil {
		return nil, nil
	}
	if err := cmp.Or(domain.Policy.CheckService(service), views.CheckID("group", *id)); err != nil {
		return nil, err
	}
	snapshot, err := domain.Catalogue.Snapshot(ctx, service)
	if err != nil {
		return nil, err
	}
	return snapshot.Group(*id), nil
}

// A Group is the schema's type of that name. It belongs to one caller, whose rights decide which contents it has.
type Group struct {
	GroupID string
	service string
	members lazy[answer[[]string]]
}

// Group resolves the field.
func (s *Service) Group(groupID string) (*Group, error) {
	return &Group{GroupID: groupID, service: s.ServiceID}, views.CheckID("groupId", groupID)
}

// Groups resolves the field.
func (s *Service) Groups(ctx context.Context, prefix *string, first int32) ([]string, error) {
	start, err := parsePrefix(prefix)
	if err != nil {
		return nil, err
	}
	snapshot, err := of(ctx).domain.Catalogue.Snapshot(ctx, s.ServiceID)
	if err != nil {
		return nil, err
	}
	return snapshot.Groups(start, int(first), sees(ctx, s.ServiceID)), nil
}

// contents are the same for all of the group's fields, so that its figures agree.
func (g *Group) contents(ctx context.Context) ([]string, error) {
	found := g.members.get(func() answer[[]string] {
		group, err := FindGroup(ctx, of(ctx).domain, g.service, &g.GroupID)
		if err != nil {
			return answer[[]string]{err: err}
		}
		return answer[[]string]{value: group.Contents(sees(ctx, g.service))}
	})
	return found.value, found.err
}

// Contents resolves the field.
func (g *Group) Contents(ctx context.Context, first int32, after *string) (*ContentConnection, error) {
	above, err := parseContentCursor(after)
	if err != nil {
		return nil, err
	}
	contents, err := g.contents(ctx)
	if err != nil {
		return nil, err
	}
	start, _ := slices.BinarySearch(contents, above+"\x00")
	end := min(start+int(first), len(contents))
	return connect(ctx, g.service, contents[start:end], nil, after, end < len(contents)), nil
}

// ViewCount resolves the field.
func (g *Group) ViewCount(ctx context.Context) (*int64, error) {
	l := of(ctx)
	contents, err := g.contents(ctx)
	if err = cmp.Or(err, l.budget().GroupTotals(len(contents))); err != nil {
		return nil, err
	}
	var sum int64
	for chunk := range slices.Chunk(contents, 1000) {
		totals := readEach(l, 1, func(int) ([]int64, error) { return l.domain.Reader.Totals(l.ctx, g.service, chunk) })[0]
		if totals.err != nil {
			return nil, totals.err
		}
		for _, n := range totals.value {
			sum += n
		}
	}
	return &sum, nil
}

// readPast reads some days of the group's history, if the caller may see it and the request can afford it.
func readPast[T any](ctx context.Context, g *Group, days int, tags []string, read func(context.Context, string, []string) (T, error)) (value T, err error) {
	l := of(ctx)
	caller, _ := access.CallerOf(ctx)
	contents, err := g.contents(ctx)
	if err == nil {
		err = l.domain.Policy.MaySeeHistoryOf(caller, g.service, g.GroupID, contents)
	}
	if err == nil {
		err = l.domain.Policy.MaySeeTagsOf(caller, g.service, g.GroupID, contents, tags)
	}
	if tags != nil {
		days *= cost.TaggedDay(l.domain.Policy.Tags())
	}
	if err == nil {
		err = l.budget().GroupDays(len(contents) * days)
	}
	if err != nil {
		return value, err
	}
	found := readEach(l, 1, func(int) (T, error) { return read(l.ctx, g.service, contents) })[0]
	return found.value, found.err
}

// Views resolves the field.
func (g *Group) Views(ctx context.Context, from, to time.Time, where []*scalar.Tag) (*int64, error) {
	span, err := of(ctx).domain.Reader.NewSpan(from, to)
	kept, whereErr := filter(ctx, where)
	if err = cmp.Or(err, whereErr); err != nil {
		return nil, err
	}
	sum, err := readPast(ctx, g, span.Days(), kept.Names(), span.Where(kept).ReadTogether)
	return &sum, err
}

// Breakdown resolves the field.
func (g *Group) Breakdown(ctx context.Context, by string, from, to time.Time, where []*scalar.Tag) ([]*reader.Slice, error) {
	span, err := of(ctx).domain.Reader.NewSpan(from, to)
	tag, undeclared := of(ctx).domain.Policy.Tags().Need(by)
	kept, whereErr := filter(ctx, where)
	if err = cmp.Or(err, undeclared, whereErr); err != nil {
		return nil, err
	}
	return readPast(ctx, g, span.Days(), append(kept.Names(), by), func(ctx context.Context, service string, contents []string) ([]*reader.Slice, error) {
		return span.Where(kept).BreakdownTogether(ctx, service, contents, tag)
	})
}

// History resolves the field.
func (g *Group) History(ctx context.Context, from, to time.Time, step views.Step, timeZone string, where []*scalar.Tag) ([]*views.Interval, error) {
	chart, err := of(ctx).domain.Reader.NewChart(from, to, step, timeZone)
	kept, whereErr := filter(ctx, where)
	if err = cmp.Or(err, whereErr); err != nil {
		return nil, err
	}
	found, err := readPast(ctx, g, chart.Days(), kept.Names(), chart.Where(kept).ReadTogether)
	return pointers(found), err
}
