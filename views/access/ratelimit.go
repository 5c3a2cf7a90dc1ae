package access

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"viewcount/internal/ground/memo"
	"viewcount/views"
)

const (
	burstSeconds = 10
	maxClients   = 100_000
)

// A rateLimit is a token bucket for each client.
type rateLimit struct {
	perSecond float64
	clients   *memo.Cache[Client, *rate.Limiter]
}

func newRateLimit(perSecond float64) rateLimit {
	return rateLimit{perSecond, memo.New(memo.Options[Client, *rate.Limiter]{MaximumSize: maxClients})}
}

// charge takes one view from the client's bucket.
func (a rateLimit) charge(client Client, now time.Time) error {
	if a.perSecond == 0 {
		return nil
	}
	bucket, ok := a.clients.GetIfPresent(client)
	if !ok {
		bucket, _ = a.clients.SetIfAbsent(client, rate.NewLimiter(rate.Limit(a.perSecond), int(math.Ceil(a.perSecond*burstSeconds))))
	}
	if !bucket.AllowN(now, 1) {
		who := "address"
		if client.role == Viewer {
			who = "viewer"
		}
		return views.Errorf(views.RateLimited, "this %s has sent more than %g views a second; slow down, or raise --rate-limit", who, a.perSecond)
	}
	return nil
}
