// Package direct writes plain selections straight into the reply: ids, names, counts, intervals and the objects
// that hold them. gqlgen takes a goroutine for each element of a list and a context for each field,
// which cost more than reading the counts does.
//
// It writes the bytes that gqlgen would. A selection with any other field, or with a read that failed,
// is left to gqlgen, so errors have one source.
package direct

import (
	"context"
	"time"

	"github.com/99designs/gqlgen/graphql"

	"viewcount/graph"
	"viewcount/resolvers/loaders"
	"viewcount/views"
	"viewcount/views/reader"
)

// Write returns the JSON of a field's value if its selections are plain, and otherwise the value.
// gqlgen takes either from a field's middleware.
func Write(ctx context.Context, value any) any {
	switch v := value.(type) {
	case *loaders.Episode:
		return one(ctx, v, episode)
	case []*loaders.Episode:
		return many(ctx, v, episode)
	case *loaders.Content:
		return one(ctx, v, content)
	case []*loaders.Content:
		return many(ctx, v, content)
	case []loaders.Node:
		if r := list(ctx, v, node(graphql.GetOperationContext(ctx), graphql.GetFieldContext(ctx).Field)); r != nil {
			return r
		}
	case *graph.ViewResult:
		return one(ctx, v, viewResult)
	case []*graph.ViewResult:
		return many(ctx, v, viewResult)
	case []*views.Interval:
		return many(ctx, v, interval)
	case []*reader.Slice:
		return many(ctx, v, slice)
	case []*loaders.EpisodeEdge:
		return many(ctx, v, episodeEdge)
	case []*loaders.Ranked:
		return many(ctx, v, ranked)
	}
	return value
}

func episode(op operation, f field) writer[loaders.Episode] {
	return object(op, f, "Episode", func(f field) writer[loaders.Episode] {
		switch f.Name {
		case "id":
			return func(r *reply, e *loaders.Episode) { r.text(e.ID()) }
		case "serviceId":
			return func(r *reply, e *loaders.Episode) { r.text(e.ServiceID) }
		case "contentId":
			return func(r *reply, e *loaders.Episode) { r.text(e.ContentID) }
		case "episodeId":
			return func(r *reply, e *loaders.Episode) { r.text(e.EpisodeID) }
		case "name":
			return func(r *reply, e *loaders.Episode) { r.name(e.Name(r.ctx)) }
		case "viewCount":
			return func(r *reply, e *loaders.Episode) { r.count(e.ViewCount()) }
		case "content":
			return through((*loaders.Episode).Content, content(op, f))
		}
		return nil
	})
}

func content(op operation, f field) writer[loaders.Content] {
	return object(op, f, "Content", func(f field) writer[loaders.Content] {
		switch f.Name {
		case "id":
			return func(r *reply, c *loaders.Content) { r.text(c.ID()) }
		case "serviceId":
			return func(r *reply, c *loaders.Content) { r.text(c.ServiceID) }
		case "contentId":
			return func(r *reply, c *loaders.Content) { r.text(c.ContentID) }
		case "name":
			return func(r *reply, c *loaders.Content) { r.name(c.Name(r.ctx)) }
		case "viewCount":
			if len(f.Arguments) == 0 {
				return func(r *reply, c *loaders.Content) { r.count(c.Total()) }
			}
		}
		return nil
	})
}

func node(op operation, f field) func(*reply, loaders.Node) {
	writeEpisode, writeContent := episode(op, f), content(op, f)
	if writeEpisode == nil || writeContent == nil {
		return nil
	}
	return func(r *reply, n loaders.Node) {
		switch n := n.(type) {
		case *loaders.Episode:
			writeEpisode(r, n)
		case *loaders.Content:
			writeContent(r, n)
		default:
			r.json = append(r.json, "null"...)
		}
	}
}

func viewResult(op operation, f field) writer[graph.ViewResult] {
	return object(op, f, "ViewResult", func(f field) writer[graph.ViewResult] {
		switch f.Name {
		case "outcome":
			return func(r *reply, v *graph.ViewResult) { r.text(string(v.Outcome)) }
		case "episode":
			return through(func(v *graph.ViewResult) *loaders.Episode { return v.Episode }, episode(op, f))
		}
		return nil
	})
}

func interval(op operation, f field) writer[views.Interval] {
	return object(op, f, "Interval", func(f field) writer[views.Interval] {
		switch f.Name {
		case "start":
			return func(r *reply, in *views.Interval) {
				r.json = append(in.Start.AppendFormat(append(r.json, '"'), time.RFC3339Nano), '"')
			}
		case "views":
			return func(r *reply, in *views.Interval) { r.number(in.Views) }
		}
		return nil
	})
}

func slice(op operation, f field) writer[reader.Slice] {
	return object(op, f, "Slice", func(f field) writer[reader.Slice] {
		switch f.Name {
		case "value":
			return func(r *reply, s *reader.Slice) {
				if s.Value == nil {
					r.json = append(r.json, "null"...)
				} else {
					r.text(*s.Value)
				}
			}
		case "views":
			return func(r *reply, s *reader.Slice) { r.number(s.Views) }
		}
		return nil
	})
}

func episodeEdge(op operation, f field) writer[loaders.EpisodeEdge] {
	return object(op, f, "EpisodeEdge", func(f field) writer[loaders.EpisodeEdge] {
		switch f.Name {
		case "cursor":
			return func(r *reply, e *loaders.EpisodeEdge) { r.text(e.Cursor) }
		case "node":
			return through(func(e *loaders.EpisodeEdge) *loaders.Episode { return e.Node }, episode(op, f))
		}
		return nil
	})
}

func ranked(op operation, f field) writer[loaders.Ranked] {
	return object(op, f, f.Definition.Type.Name(), func(f field) writer[loaders.Ranked] {
		switch f.Name {
		case "rank":
			return func(r *reply, e *loaders.Ranked) { r.number(int64(e.Rank)) }
		case "previousRank":
			return func(r *reply, e *loaders.Ranked) { numberOrNull(r, e.PreviousRank) }
		case "previousViews":
			return func(r *reply, e *loaders.Ranked) { r.count(e.PreviousViews()) }
		case "views":
			return func(r *reply, e *loaders.Ranked) { r.count(e.Views()) }
		case "content":
			return through(func(e *loaders.Ranked) *loaders.Content { return e.Content }, content(op, f))
		case "episode":
			return through(func(e *loaders.Ranked) *loaders.Episode { return e.Episode }, episode(op, f))
		}
		return nil
	})
}
