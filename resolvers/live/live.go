// Package live follows counts for subscribers.
package live

import (
	"context"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"viewcount/resolvers/loaders"
	"viewcount/views"
	"viewcount/views/core"
)

// Feeds give all the subscribers to a change one object, so whatever else they select of it is read once too.
type Feeds struct {
	episodes *feed[views.Key, *loaders.Episode]
	contents *feed[views.Key, *loaders.Content]
	stop     context.CancelFunc
	work     sync.WaitGroup
}

// New starts the feeds. Close them before the core.
func New(domain *core.Core, metrics prometheus.Registerer) *Feeds {
	ctx, stop := context.WithCancel(context.Background())
	seats := new(seats)
	promauto.With(metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: "viewcount_subscriptions", Help: "Subscriptions that are open."}, seats.taken)

	f := &Feeds{stop: stop}
	f.episodes = &feed[views.Key, *loaders.Episode]{
		read: domain.Reader.Counts, seats: seats,
		event: func(service string, key views.Key, count int64, err error) *loaders.Episode {
			return loaders.New(ctx, domain).KnownEpisode(service, key, count, err)
		},
	}
	f.contents = &feed[views.Key, *loaders.Content]{
		read: domain.Reader.Counts, seats: seats,
		event: func(service string, key views.Key, total int64, err error) *loaders.Content {
			return loaders.New(ctx, domain).KnownContent(service, key, total, err)
		},
	}
	f.work.Go(func() { f.episodes.run(ctx) })
	f.work.Go(func() { f.contents.run(ctx) })
	return f
}

// Episode follows an episode's count until ctx ends. The ids must have been checked.
func (f *Feeds) Episode(ctx context.Context, service string, key views.Key) (<-chan *loaders.Episode, error) {
	return f.episodes.follow(ctx, service, key)
}

// Content follows a content's total until ctx ends. The ids must have been checked.
func (f *Feeds) Content(ctx context.Context, service, content string) (<-chan *loaders.Content, error) {
	return f.contents.follow(ctx, service, views.Key{Content: content})
}

// Close stops following counts.
func (f *Feeds) Close() {
	f.stop()
	f.work.Wait()
}
