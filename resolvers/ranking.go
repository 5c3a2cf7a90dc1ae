package resolvers

import (
	"cmp"
	"context"

	"github.com/99designs/gqlgen/graphql"

	"viewcount/resolvers/loaders"
	"viewcount/views"
	"viewcount/views/ranking"
)

func (q query) TopContents(ctx context.Context, serviceID string, period views.Period, first int32, timeZone string, among []string, offset int32) (*loaders.Ranking, error) {
	return rank(ctx, q.domain.Rankings.TopContents, ranking.Request{
		Service: serviceID, Period: period, TimeZone: timeZone, Among: among, Offset: int(offset), First: int(first),
	})
}

func (q query) TrendingContents(ctx context.Context, serviceID string, first int32, among []string) (*loaders.Ranking, error) {
	return rank(ctx, q.domain.Rankings.Trending, ranking.Request{Service: serviceID, Among: among, First: int(first)})
}

func (q query) TopEpisodes(ctx context.Context, serviceID string, contentID *string, period views.Period, first int32, timeZone string, among []string, offset int32) (*loaders.Ranking, error) {
	req := ranking.Request{Service: serviceID, Period: period, TimeZone: timeZone, Among: among, Offset: int(offset), First: int(first)}
	narrowedTo := among
	var err error
	if contentID != nil {
		req.Content, narrowedTo, err = *contentID, []string{*contentID}, views.CheckID("contentId", *contentID)
	}
	if err = cmp.Or(err, q.domain.Policy.MaySeeEpisodeRanking(callerOf(ctx), serviceID, narrowedTo...)); err != nil {
		return nil, err
	}
	return rank(ctx, q.domain.Rankings.TopEpisodes, req)
}

func rank(ctx context.Context, read func(context.Context, ranking.Request) (ranking.Page, error), req ranking.Request) (*loaders.Ranking, error) {
	req.Previous = selectsPrevious(graphql.GetOperationContext(ctx), graphql.GetFieldContext(ctx).Field)
	waiting, cancel := context.WithTimeout(ctx, coldWait)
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
