package live

import (
	"context"
	"sync"

	"viewcount/internal/ground/fair"
	"viewcount/views"
)

// The bounds of the open seats. Past either, a reserve is kept for clients that hold only a small share.
const (
	maxTopics        = 5000 // in each feed
	maxSubscriptions = 50_000
	reserve          = 5000
	smallShare       = 100
)

// seats counts the open subscriptions of each client.
type seats struct {
	mu    sync.Mutex
	total int
	held  fair.Tally
}

// take seats a subscription of ctx's caller, which would add a topic to this many, or to none.
func (s *seats) take(ctx context.Context, topics int) (leave func(), err error) {
	client := fair.CallerOf(ctx).Client()
	s.mu.Lock()
	defer s.mu.Unlock()
	full := func(open, taken int) bool {
		return s.held.Full(fair.Room{Open: open, Reserve: reserve, Small: smallShare}, taken, client)
	}
	if full(maxTopics, topics) || full(maxSubscriptions, s.total) {
		return nil, views.Errorf(views.Unavailable, "this server has all the subscriptions that it can take; try again later, or query instead")
	}
	s.total++
	s.held.Add(client, 1)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.total--
		s.held.Add(client, -1)
	}, nil
}

func (s *seats) taken() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return float64(s.total)
}
