package loaders

import (
	"encoding/base64"
	"strings"

	"viewcount/views"
)

// An Episode is the schema's type of that name.
type Episode struct {
	ServiceID, ContentID, EpisodeID string

	page *episodePage
	i    int
}

type episodePage struct {
	*Loaders
	episodes []Episode
	counts   lazy[answer[[]int64]]
	contents lazy[[]*Content]
	history  histories
}

// Episodes returns a page of n episodes, whose ids must have been checked.
func (l *Loaders) Episodes(n int, key func(i int) (service string, key views.Key)) []*Episode {
	page := &episodePage{Loaders: l, episodes: make([]Episode, n)}
	list := make([]*Episode, n)
	for i := range list {
		service, k := key(i)
		page.episodes[i] = Episode{service, k.Content, k.Episode, page, i}
		list[i] = &page.episodes[i]
	}
	return list
}

// KnownEpisode returns an episode whose count has just been read, or has failed to be.
func (l *Loaders) KnownEpisode(service string, key views.Key, count int64, err error) *Episode {
	e := l.Episodes(1, func(int) (string, views.Key) { return service, key })[0]
	e.page.counts.get(known([]int64{count}, err))
	return e
}

func known(values []int64, err error) func() answer[[]int64] {
	return func() answer[[]int64] { return answer[[]int64]{values, err} }
}

// valueAt picks one element's value from its page's.
func valueAt(a answer[[]int64], i int) (*int64, error) {
	if a.err != nil {
		return nil, a.err
	}
	return &a.value[i], nil
}

func (p *episodePage) key(i int) (string, views.Key) {
	e := &p.episodes[i]
	return e.ServiceID, views.Key{Content: e.ContentID, Episode: e.EpisodeID}
}

// ID is unique because no id holds a NUL. Clients' caches may outlive a release, so it never changes.
func (e *Episode) ID() string { return globalID("Episode", e.ServiceID, e.ContentID, e.EpisodeID) }

func globalID(parts ...string) string {
	return base64.RawURLEncoding.EncodeToString([]byte(strings.Join(parts, "\x00")))
}

// ViewCount resolves the field.
func (e *Episode) ViewCount() (*int64, error) {
	p := e.page
	return valueAt(p.counts.get(func() (a answer[[]int64]) {
		a.value, a.err = p.loadCounts(newLookup(len(p.episodes), p.key))
		return a
	}), e.i)
}

// Content resolves the field. The episodes of one content share it.
func (e *Episode) Content() *Content {
	p := e.page
	return p.contents.get(func() []*Content {
		return p.Contents(len(p.episodes), func(i int) (string, string) { return p.episodes[i].ServiceID, p.episodes[i].ContentID })
	})[e.i]
}

// History resolves the field.
func (e *Episode) History(args HistoryArgs) ([]*views.Interval, error) {
	p := e.page
	return p.history.read(p.Loaders, args, len(p.episodes), p.key, e.i)
}
