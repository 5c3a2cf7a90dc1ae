package loaders

import (
	"context"
	"slices"
	"time"

	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/catalogue"
	"viewcount/views/ranking"
)

// sees is asked anew for each caller, whatever has been read: subscribers share a page.
func sees(ctx context.Context, service string) catalogue.Sees {
	return func(content string) bool {
		caller, _ := access.CallerOf(ctx)
		return of(ctx).domain.Policy.SeesHidden(caller, service, content)
	}
}

func (c *Content) title(ctx context.Context) (name string, groups []string, err error) {
	snapshot, err := ask(ctx, c.element, question{field: "title"}, func(l *Loaders) ([]answer[*catalogue.Snapshot], error) {
		return readGroups(l, c.page, func(ctx context.Context, service string, keys []views.Key) ([]*catalogue.Snapshot, error) {
			s, err := l.domain.Catalogue.Snapshot(ctx, service)
			return slices.Repeat([]*catalogue.Snapshot{s}, len(keys)), err
		}), nil
	})
	if err != nil {
		return "", nil, err
	}
	name, groups = (*snapshot).Title(c.ContentID, sees(ctx, c.ServiceID))
	return name, groups, nil
}

// Name resolves the field.
func (c *Content) Name(ctx context.Context) (*string, error) {
	name, _, err := c.title(ctx)
	if name == "" {
		return nil, err
	}
	return &name, nil
}

// Groups resolves the field.
func (c *Content) Groups(ctx context.Context) ([]string, error) {
	_, groups, err := c.title(ctx)
	return append([]string{}, groups...), err
}

func (e *Episode) described(ctx context.Context) (catalogue.Episode, error) {
	found, err := ask(ctx, e.element, question{field: "described"}, func(l *Loaders) ([]answer[catalogue.Episode], error) {
		return readGroups(l, e.page, l.domain.Catalogue.Episodes), nil
	})
	if err != nil || found.Hidden && !sees(ctx, e.ServiceID)(e.ContentID) {
		return catalogue.Episode{}, err
	}
	return *found, nil
}

// Name resolves the field.
func (e *Episode) Name(ctx context.Context) (*string, error) {
	found, err := e.described(ctx)
	return found.Name, err
}

// Position resolves the field.
func (e *Episode) Position(ctx context.Context) (*float64, error) {
	found, err := e.described(ctx)
	return found.Position, err
}

// ColdWait is how long a request waits for a ranking that is not ready. The refresh goes on without it.
const ColdWait = 25 * time.Second

// maxRankedServices bounds the rankings behind one `rank`, which is priced as one.
const maxRankedServices = 3

// Rank resolves the field.
func (c *Content) Rank(ctx context.Context, period views.Period, timeZone string, group *string) (*int32, error) {
	timeZone = timeZone[:min(len(timeZone), views.MaxZoneBytes)]
	args := [3]string{string(period), timeZone}
	if group != nil {
		if args[2] = *group; views.CheckID("group", *group) != nil {
			return nil, views.CheckID("group", *group)
		}
	}
	rank, err := ask(ctx, c.element, question{"rank", args}, func(l *Loaders) ([]answer[int32], error) {
		services := map[string]bool{}
		for i := range c.page.n {
			service, _ := c.page.key(i)
			if services[service] = true; len(services) > maxRankedServices {
				return nil, views.Errorf(views.LimitExceeded, "rank is asked of the contents of more than %d services; split the list", maxRankedServices)
			}
		}
		return readGroups(l, c.page, func(ctx context.Context, service string, keys []views.Key) (_ []int32, err error) {
			req := ranking.Request{Service: service, Period: period, TimeZone: timeZone}
			if req.Group, err = FindGroup(ctx, l.domain, service, group); err != nil {
				return nil, err
			}
			ctx, cancel := context.WithTimeout(ctx, ColdWait)
			defer cancel()
			return l.domain.Rankings.Ranks(ctx, req, keys)
		}), nil
	})
	if err != nil || *rank == 0 {
		return nil, err
	}
	return rank, nil
}
