package resolvers

import (
	"context"
	"encoding/base64"
	"strings"
	"time"

	"viewcount/graph"
	"viewcount/resolvers/loaders"
	"viewcount/views"
)

// These resolve the fields that need the caller or a generated type. The loaders' types have the rest.
type (
	episode struct{}
	content struct{}
)

func historyArgs(ctx context.Context, from, to time.Time, step views.Step, timeZone string) loaders.HistoryArgs {
	return loaders.HistoryArgs{Role: requestOf(ctx).Caller.Role, From: from, To: to, Step: step, TimeZone: timeZone}
}

func (episode) History(ctx context.Context, e *loaders.Episode, from, to time.Time, step views.Step, timeZone string) ([]*views.Interval, error) {
	return e.History(historyArgs(ctx, from, to, step, timeZone))
}

func (content) History(ctx context.Context, c *loaders.Content, from, to time.Time, step views.Step, timeZone string) ([]*views.Interval, error) {
	return c.History(historyArgs(ctx, from, to, step, timeZone))
}

const cursorMark = "after:"

func (content) Episodes(_ context.Context, c *loaders.Content, first int32, after *string) (*graph.EpisodeConnection, error) {
	var below string
	if after != nil {
		text, err := base64.RawURLEncoding.DecodeString(*after)
		var marked bool
		if below, marked = strings.CutPrefix(string(text), cursorMark); err != nil || !marked || views.CheckID("after", below) != nil {
			return nil, views.Errorf(views.BadInput, "after is not a cursor; pass the endCursor of an earlier page, or leave it out")
		}
	}
	listing, err := c.List(int(first), below)
	if err != nil {
		return nil, err
	}
	page := &graph.EpisodeConnection{Nodes: listing.Episodes, PageInfo: &graph.PageInfo{HasNextPage: listing.More, HasPreviousPage: after != nil}}
	for _, e := range listing.Episodes {
		page.Edges = append(page.Edges, &graph.EpisodeEdge{Cursor: base64.RawURLEncoding.EncodeToString([]byte(cursorMark + e.EpisodeID)), Node: e})
	}
	if n := len(page.Edges); n > 0 {
		page.PageInfo.StartCursor, page.PageInfo.EndCursor = &page.Edges[0].Cursor, &page.Edges[n-1].Cursor
	}
	return page, nil
}
