package resolvers

import (
	"cmp"
	"context"
	"time"

	"github.com/99designs/gqlgen/graphql"

	"viewcount/resolvers/loaders"
	"viewcount/resolvers/scalar"
	"viewcount/views"
	"viewcount/views/ranking"
)

func (q query) TopContents(ctx context.Context, serviceID string, period views.Period, first int32, timeZone string, among []string, offset int32, group *string, from, to *time.Time, where []*scalar.Tag) (*loaders.Ranking, error) {
	req := ranking.Request{Service: serviceID, Period: period, TimeZone: timeZone, Among: among, Offset: int(offset), First: int(first)}
	if _, err := q.narrow(ctx, &req, group, from, to, where); err != nil {
		return nil, err
	}
	return rank(ctx, q.domain.Rankings.TopContents, req)
}

func (q query) TrendingContents(ctx context.Context, serviceID string, first int32, among []string, group *string) (*loaders.Ranking, error) {
	req := ranking.Request{Service: serviceID, Among: among, First: int(first)}
	if _, err := q.narrow(ctx, &req, group, nil, nil, nil); err != nil {
		return nil, err
	}
	return rank(ctx, q.domain.Rankings.Trending, req)
}

func (q query) TopEpisodes(ctx context.Context, serviceID string, contentID *string, period views.Period, first int32, timeZone string, among []string, offset int32, group *string, from, to *time.Time, where []*scalar.Tag) (*loaders.Ranking, error) {
	req := ranking.Request{Service: serviceID, Period: period, TimeZone: timeZone, Among: among, Offset: int(offset), First: int(first)}
	if contentID != nil {
		if err := views.CheckID("contentId", *contentID); err != nil {
			return nil, err
		}
		req.Content = *contentID
	}
	narrowedTo, err := q.narrow(ctx, &req, group, from, to, where)
	if err = cmp.Or(err, q.domain.Policy.MaySeeEpisodeRanking(callerOf(ctx), serviceID, narrowedTo...)); err != nil {
		return nil, err
	}
	return rank(ctx, q.domain.Rankings.TopEpisodes, req)
}

// narrow gives a request its group, its tags and its span. It returns contents that hold all that is ranked, or nil for any.
func (q query) narrow(ctx context.Context, req *ranking.Request, group *string, from, to *time.Time, where []*scalar.Tag) (contents []string, err error) {
	if req.Group, err = loaders.FindGroup(ctx, q.domain, req.Service, group); err != nil {
		return nil, err
	}
	var whole string // the group, if all of it is ranked
	switch contents = req.Among; {
	case req.Content != "":
		contents = []string{req.Content}
	case contents == nil && group != nil:
		contents, whole = req.Group.Public, *group
	}
	if req.Where, err = q.domain.Policy.Tags().Where(scalar.Tags(where)); err != nil {
		return nil, err
	}
	// An order by a trusted tag is a figure too.
	if err := q.domain.Policy.MaySeeTagsOf(callerOf(ctx), req.Service, whole, contents, req.Where.Names()); err != nil {
		return nil, err
	}
	switch {
	case from == nil && to == nil:
		return contents, nil
	case from == nil || to == nil:
		return nil, views.Errorf(views.BadInput, "a ranking takes both from and to, or neither")
	}
	req.Period, req.From, req.To = ranking.Span, *from, *to
	// Even without their views, the ranks of any quarter hour would tell a title's history.
	return contents, q.domain.Policy.MaySeeHistoryOf(callerOf(ctx), req.Service, whole, contents)
}

func rank(ctx context.Context, read func(context.Context, ranking.Request) (ranking.Page, error), req ranking.Request) (*loaders.Ranking, error) {
	req.Previous = selectsPrevious(graphql.GetOperationContext(ctx), graphql.GetFieldContext(ctx).Field)
	waiting, cancel := context.WithTimeout(ctx, loaders.ColdWait)
	defer cancel()
	page, err := read(waiting, req)
	if err != nil {
		return nil, err
	}
	return loaders.NewRanking(ctx, req, page), nil
}

// selectsPrevious looks at a ranking's entries, since the period before doubles what must be read.
func selectsPrevious(op *graphql.OperationContext, field graphql.CollectedField) bool {
	for _, f := range loaders.Fields(op, field.Selections, field.Definition.Type.Name()) {
		if f.Name == "previousRank" || f.Name == "previousViews" || f.Name == "entries" && selectsPrevious(op, f) {
			return true
		}
	}
	return false
}
