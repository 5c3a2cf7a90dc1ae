package resolvers

import (
	"cmp"
	"context"

	"viewcount/resolvers/loaders"
	"viewcount/resolvers/scalar"
	"viewcount/views"
)

// query's lists and `first` arguments are within their limits: resolvers/cost has seen them.
type query struct{ *root }

func only[T any](list []*T, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	return list[0], nil
}

func (q query) Episode(ctx context.Context, serviceID, contentID, episodeID string) (*loaders.Episode, error) {
	return only(q.Episodes(ctx, serviceID, []*scalar.EpisodeKey{{ContentID: contentID, EpisodeID: episodeID}}))
}

func (q query) Episodes(ctx context.Context, serviceID string, keys []*scalar.EpisodeKey) ([]*loaders.Episode, error) {
	err := q.domain.Policy.CheckService(serviceID)
	for _, key := range keys {
		err = cmp.Or(err, key.Key().Check())
	}
	if err != nil {
		return nil, err
	}
	return loaders.Episodes(ctx, len(keys), func(i int) (string, views.Key) { return serviceID, keys[i].Key() }), nil
}

func (q query) Content(ctx context.Context, serviceID, contentID string) (*loaders.Content, error) {
	return only(q.Contents(ctx, serviceID, []string{contentID}))
}

func (q query) Contents(ctx context.Context, serviceID string, contentIDs []string) ([]*loaders.Content, error) {
	err := q.domain.Policy.CheckService(serviceID)
	for _, id := range contentIDs {
		err = cmp.Or(err, views.CheckID("contentId", id))
	}
	if err != nil {
		return nil, err
	}
	return loaders.Contents(ctx, len(contentIDs), func(i int) (string, views.Key) { return serviceID, views.Key{Content: contentIDs[i]} }), nil
}

func (q query) Service(ctx context.Context, serviceID string) (*loaders.Service, error) {
	return loaders.NewService(ctx, serviceID), q.domain.Policy.CheckService(serviceID)
}

func (q query) Services(ctx context.Context, first int32) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, loaders.ColdWait)
	defer cancel()
	services, err := q.domain.Rankings.Services(ctx)
	return append([]string{}, services[:min(len(services), int(first))]...), err
}

func (q query) Tags(context.Context) ([]*views.TagDeclaration, error) {
	declared := q.domain.Policy.Tags()
	list := make([]*views.TagDeclaration, len(declared))
	for i := range declared {
		list[i] = &declared[i]
	}
	return list, nil
}
