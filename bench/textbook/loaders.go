package main

import (
	"context"

	"github.com/gocql/gocql"
	"github.com/graph-gophers/dataloader/v7"

	"viewcount/bench/textbook/graph"
)

type loadersKey struct{}

// loaders live for one request.
type loaders struct {
	counts *dataloader.Loader[graph.Episode, int]
	totals *dataloader.Loader[graph.Content, int]
}

func loadersOf(ctx context.Context) loaders {
	l, _ := ctx.Value(loadersKey{}).(loaders)
	return l
}

func newLoaders(session *gocql.Session) loaders {
	counts := func(ctx context.Context, episodes []graph.Episode) []*dataloader.Result[int] {
		services := map[string][][2]string{}
		for _, e := range episodes {
			services[e.ServiceID] = append(services[e.ServiceID], [2]string{e.ContentID, e.EpisodeID})
		}
		found := map[graph.Episode]int{}
		for service, keys := range services {
			rows := session.Query(`SELECT content_id, episode_id, view_count FROM view_counts
				WHERE service_id = ? AND (content_id, episode_id) IN ?`, service, keys).WithContext(ctx).Iter()
			e, n := graph.Episode{ServiceID: service}, 0
			for rows.Scan(&e.ContentID, &e.EpisodeID, &n) {
				found[e] = n
			}
			if err := rows.Close(); err != nil {
				return results(episodes, nil, err)
			}
		}
		return results(episodes, found, nil)
	}
	totals := func(ctx context.Context, contents []graph.Content) []*dataloader.Result[int] {
		services := map[string][]string{}
		for _, c := range contents {
			services[c.ServiceID] = append(services[c.ServiceID], c.ContentID)
		}
		found := map[graph.Content]int{}
		for service, ids := range services {
			rows := session.Query(`SELECT content_id, sum(view_count) FROM view_counts
				WHERE service_id = ? AND content_id IN ? GROUP BY service_id, content_id`, service, ids).WithContext(ctx).Iter()
			c, n := graph.Content{ServiceID: service}, 0
			for rows.Scan(&c.ContentID, &n) {
				found[c] = n
			}
			if err := rows.Close(); err != nil {
				return results(contents, nil, err)
			}
		}
		return results(contents, found, nil)
	}
	return loaders{dataloader.NewBatchedLoader(counts), dataloader.NewBatchedLoader(totals)}
}

func results[K comparable](keys []K, found map[K]int, err error) []*dataloader.Result[int] {
	out := make([]*dataloader.Result[int], len(keys))
	for i, key := range keys {
		out[i] = &dataloader.Result[int]{Data: found[key], Error: err}
	}
	return out
}
