package loaders

import (
	"context"
	"sync"

	"viewcount/views"
)

// A page is episodes, or distinct contents, whose keys have no episode id, or a service, whose key is zero.
type page struct {
	*Loaders
	n        int
	key      func(i int) (service string, key views.Key)
	counts   lazy[*lookup]
	contents lazy[[]*Content] // of each episode
	expected sync.Map         // the lookup of each episodeSet that was queued ahead
	answers  sync.Map         // to each question
}

// An element is one of a page.
type element struct {
	page *page
	i    int
}

func (p *page) queueCounts() *lookup {
	return p.counts.get(func() *lookup { return p.enqueue(p.n, p.key) })
}

// know gives the page counts that have just been read, or have failed to be.
func (p *page) know(counts []int64, err error) {
	p.counts.get(func() *lookup {
		look := &lookup{answer: answer[[]int64]{counts, err}}
		look.once.Do(func() {})
		return look
	})
}

// A question is a field and its arguments.
type question struct {
	field string
	args  any
}

type answers[T any] struct {
	mu   sync.Mutex
	done bool
	answer[[]answer[T]]
}

// ask returns an element's answer, which read finds for its whole page with the loaders of the first to ask.
// Subscribers share a page, so if that one leaves meanwhile its reads stop, and the next to ask starts again.
func ask[T any](ctx context.Context, e element, q question, read func(*Loaders) ([]answer[T], error)) (*T, error) {
	found, ok := e.page.answers.Load(q)
	if !ok {
		found, _ = e.page.answers.LoadOrStore(q, &answers[T]{})
	}
	all, l := found.(*answers[T]), of(ctx)
	all.mu.Lock()
	defer all.mu.Unlock()
	if !all.done {
		if l.ctx.Err() != nil {
			return nil, views.ErrTooSlow
		}
		all.value, all.err = read(l)
		all.done = l.ctx.Err() == nil
	}
	if all.err != nil {
		return nil, all.err
	}
	return &all.value[e.i].value, all.value[e.i].err
}

// readElements answers each element of a page, with a read of its own.
func readElements[T any](l *Loaders, p *page, read func(ctx context.Context, service string, key views.Key) (T, error)) []answer[T] {
	return readEach(l, p.n, func(i int) (T, error) {
		service, key := p.key(i)
		return read(l.ctx, service, key)
	})
}

// readGroups answers each element of a page, with one read for the contents of each service, or for
// the episodes of each content.
func readGroups[T any](l *Loaders, p *page, read func(ctx context.Context, service string, keys []views.Key) ([]T, error)) []answer[T] {
	type group struct {
		service  string
		keys     []views.Key
		elements []int
	}
	var groups []*group
	byName := map[[2]string]*group{}
	for i := range p.n {
		service, key := p.key(i)
		name := [2]string{service}
		if key.Episode != "" {
			name[1] = key.Content
		}
		g := byName[name]
		if g == nil {
			g = &group{service: service}
			byName[name], groups = g, append(groups, g)
		}
		g.keys, g.elements = append(g.keys, key), append(g.elements, i)
	}
	answers := make([]answer[T], p.n)
	for i, found := range readEach(l, len(groups), func(i int) ([]T, error) { return read(l.ctx, groups[i].service, groups[i].keys) }) {
		for j, element := range groups[i].elements {
			if answers[element].err = found.err; found.err == nil {
				answers[element].value = found.value[j]
			}
		}
	}
	return answers
}
