package loaders

import (
	"context"
	"time"

	"github.com/99designs/gqlgen/graphql"

	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/ranking"
)

// A Ranking is the schema's ContentRanking, and its EpisodeRanking.
type Ranking struct {
	AsOf    time.Time
	Entries []*Ranked
}

// A Ranked is the schema's RankedContent, and its RankedEpisode.
type Ranked struct {
	Rank         int32
	PreviousRank *int32
	Content      *Content
	Episode      *Episode

	views, previousViews *int64
	refusal              error // of those two
}

// NewRanking returns, for ctx's field, the answer to a request.
func NewRanking(ctx context.Context, req ranking.Request, found ranking.Page) *Ranking {
	top, policy := found.Entries, of(ctx).domain.Policy
	caller, _ := access.CallerOf(ctx)
	entries := make([]Ranked, len(top))
	r := &Ranking{found.AsOf.UTC().Truncate(time.Millisecond), make([]*Ranked, len(top))}
	for i := range top {
		e := &entries[i]
		r.Entries[i], e.Rank, e.views = e, top[i].Rank, &top[i].Views
		if top[i].PreviousRank != 0 {
			e.PreviousRank = &top[i].PreviousRank
		}
		if found.HasPrevious {
			e.previousViews = &top[i].PreviousViews
		}
		if req.Period != views.AllTime { // those views are the counts, which anyone may read
			e.refusal = policy.MaySeeRankedViews(caller, req.Service, top[i].Key)
		}
	}
	key := func(i int) (string, views.Key) { return req.Service, top[i].Key }
	if graphql.GetFieldContext(ctx).Field.Name == "topEpisodes" {
		for i, e := range Episodes(ctx, len(top), key) {
			entries[i].Episode = e
		}
		return r
	}
	for i, c := range Contents(ctx, len(top), key) {
		entries[i].Content = c
	}
	return r
}

// Views resolves the field.
func (e *Ranked) Views() (*int64, error) { return e.guarded(e.views) }

// PreviousViews resolves the field.
func (e *Ranked) PreviousViews() (*int64, error) { return e.guarded(e.previousViews) }

func (e *Ranked) guarded(n *int64) (*int64, error) {
	if e.refusal != nil {
		return nil, e.refusal
	}
	return n, nil
}
