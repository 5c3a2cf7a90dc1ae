package loaders

import (
	"context"

	"viewcount/views"
)

// An Episode is the schema's type of that name.
type Episode struct {
	ServiceID, ContentID, EpisodeID string
	element
}

// Episodes returns a page of n episodes for ctx's field. Their ids must have been checked.
func Episodes(ctx context.Context, n int, key func(i int) (service string, key views.Key)) []*Episode {
	list := of(ctx).episodes(n, key)
	if n > 0 {
		list[0].page.expect(ctx, "Episode")
	}
	return list
}

func (l *Loaders) episodes(n int, key func(i int) (service string, key views.Key)) []*Episode {
	episodes, list := make([]Episode, n), make([]*Episode, n)
	p := &page{Loaders: l, n: n, key: func(i int) (string, views.Key) {
		return episodes[i].ServiceID, views.Key{Content: episodes[i].ContentID, Episode: episodes[i].EpisodeID}
	}}
	for i := range list {
		service, k := key(i)
		episodes[i], list[i] = Episode{service, k.Content, k.Episode, element{p, i}}, &episodes[i]
	}
	return list
}

// KnownEpisode returns an episode whose count has just been read, or has failed to be.
func (l *Loaders) KnownEpisode(service string, key views.Key, count int64, err error) *Episode {
	e := l.episodes(1, func(int) (string, views.Key) { return service, key })[0]
	e.page.know([]int64{count}, err)
	return e
}

// Counted returns, for ctx's field, an episode whose count came with its write.
func Counted(ctx context.Context, service string, key views.Key, count int64) *Episode {
	e := of(ctx).KnownEpisode(service, key, count, nil)
	e.page.expect(ctx, "Episode")
	return e
}

// contentsOfEpisodes has each episode's content. The episodes of one content share it.
func (p *page) contentsOfEpisodes() []*Content {
	return p.contents.get(func() []*Content { return p.Loaders.contents(p.n, p.key) })
}

// ViewCount resolves the field.
func (e *Episode) ViewCount() (*int64, error) { return e.page.queueCounts().at(e.i) }

// Content resolves the field.
func (e *Episode) Content() *Content { return e.page.contentsOfEpisodes()[e.i] }
