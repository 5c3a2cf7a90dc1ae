package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"viewcount/internal/testkit/apptest"
)

// ask decodes the data of a request that must have no error.
func ask(ctx context.Context, server *apptest.Server, request apptest.Request, into any) error {
	response, err := server.Post(ctx, request)
	if err != nil {
		return err
	}
	if len(response.Errors) > 0 {
		return fmt.Errorf("the server answered %+v", response.Errors)
	}
	return json.Unmarshal(response.Data, into)
}

// readServed asks a server for the total and the history of some episodes, and of their contents and services.
func readServed(ctx context.Context, server *apptest.Server, episodes []counter, tagged bool) (stored, error) {
	s := newStored()
	s.slices = slicesOf{}
	byContent := map[counter][]map[string]string{}
	for _, e := range episodes {
		byContent[e.content()] = append(byContent[e.content()], map[string]string{"contentId": e.Content, "episodeId": e.Episode})
	}
	const breakdown = `breakdown(by: "country", from: $from, to: $to) @include(if: $tagged) { value views }`
	type figures struct {
		counter
		ViewCount, Views int64
		Breakdown        []struct {
			Value string
			Views int64
		}
	}
	for content, keys := range byContent {
		var data struct {
			Service, Content figures
			Episodes         []figures
		}
		if err := ask(ctx, server, apptest.Request{
			Query: `query($service: ID!, $content: ID!, $keys: [EpisodeKey!]!, $from: Time!, $to: Time!, $tagged: Boolean!) {
				service(serviceId: $service) { serviceId viewCount views(from: $from, to: $to) ` + breakdown + ` }
				content(serviceId: $service, contentId: $content) { serviceId contentId viewCount views(from: $from, to: $to) ` + breakdown + ` }
				episodes(serviceId: $service, keys: $keys) { serviceId contentId episodeId viewCount views(from: $from, to: $to) ` + breakdown + ` }
			}`,
			Variables: map[string]any{
				"service": content.Service, "content": content.Content, "keys": keys, "tagged": tagged,
				"from": time.Now().Add(-longestRun), "to": time.Now().Add(time.Hour),
			},
		}, &data); err != nil {
			return s, err
		}
		for _, f := range append(data.Episodes, data.Service, data.Content) {
			s.totals[f.counter], s.history[f.counter] = f.ViewCount, f.Views
			for _, slice := range f.Breakdown {
				if slice.Value != "" {
					s.slices.of(slice.Value)[f.counter] = slice.Views
				}
			}
		}
	}
	return s, nil
}

// servedGap returns the views by which a server's answers differ from what the store holds.
func servedGap(ctx context.Context, server *apptest.Server, held stored) (int64, error) {
	episodes := only(held.totals, counter.isEpisode)
	maps.Copy(episodes, only(held.history, counter.isEpisode))
	served, err := readServed(ctx, server, slices.Collect(maps.Keys(episodes)), held.slices != nil)
	return distance(served.totals, held.totals) + distance(served.history, held.history) + served.slices.distance(held.slices), err
}
