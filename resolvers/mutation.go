package resolvers

import (
	"context"
	"time"

	"viewcount/graph"
	"viewcount/resolvers/loaders"
	"viewcount/resolvers/scalar"
	"viewcount/views"
)

type mutation struct{ *root }

func (m mutation) IncrementView(ctx context.Context, serviceID, contentID, episodeID string, by int32, viewerID, idempotencyKey *string, at *time.Time, reason *string, tags []*scalar.Tag, deferred bool) (*graph.ViewResult, error) {
	return m.one(ctx, views.View{
		Service: serviceID, Key: views.Key{Content: contentID, Episode: episodeID}, Deferred: deferred,
		By: int64(by), ViewerID: viewerID, IdempotencyKey: idempotencyKey, At: at, Reason: reason, Tags: scalar.Tags(tags),
	})
}

func (m mutation) DecrementView(ctx context.Context, serviceID, contentID, episodeID string, by int32, idempotencyKey *string, at *time.Time, reason *string, tags []*scalar.Tag) (*graph.ViewResult, error) {
	return m.one(ctx, views.View{
		Service: serviceID, Key: views.Key{Content: contentID, Episode: episodeID},
		By: int64(by), Subtract: true, IdempotencyKey: idempotencyKey, At: at, Reason: reason, Tags: scalar.Tags(tags),
	})
}

func (m mutation) one(ctx context.Context, view views.View) (*graph.ViewResult, error) {
	list, began := []views.View{view}, m.domain.Reader.Now()
	result := m.domain.Ingester.Add(callerOf(ctx), list)[0]
	if result.Err != nil {
		return nil, result.Err
	}
	if result.Outcome == views.Counted && result.Count != nil {
		m.domain.Reader.SawCount(view.Service, began, views.Count{Key: view.Key, Views: *result.Count})
		return &graph.ViewResult{Outcome: result.Outcome, Episode: loaders.Counted(ctx, view.Service, view.Key, *result.Count)}, nil
	}
	return &graph.ViewResult{Outcome: result.Outcome, Episode: viewed(ctx, list)[0]}, nil
}

func (m mutation) IncrementViews(ctx context.Context, inputs []*scalar.ViewInput, idempotencyKey *string, deferred bool) ([]*graph.ViewResult, error) {
	var sent []views.View
	var places []int
	for i, in := range inputs {
		if in.Err != nil {
			failElement(ctx, i, in.Err)
			continue
		}
		view := in.View()
		view.Deferred = deferred
		sent, places = append(sent, view), append(places, i)
	}
	outcomes, err := m.domain.Ingester.AddList(callerOf(ctx), sent, idempotencyKey)
	if err != nil {
		return nil, err
	}

	results := make([]*graph.ViewResult, len(inputs))
	var taken []views.View
	var answered []*graph.ViewResult
	for i, result := range outcomes {
		if result.Err != nil {
			failElement(ctx, places[i], result.Err)
			continue
		}
		results[places[i]] = &graph.ViewResult{Outcome: result.Outcome}
		taken, answered = append(taken, sent[i]), append(answered, results[places[i]])
	}
	for i, e := range viewed(ctx, taken) {
		answered[i].Episode = e
	}
	return results, nil
}

// viewed is called after the write, so what is read of these episodes includes it.
func viewed(ctx context.Context, list []views.View) []*loaders.Episode {
	return loaders.Episodes(ctx, len(list), func(i int) (string, views.Key) {
		return list[i].Service, list[i].Key
	})
}
