package fair

import (
	"math"
	"time"

	"golang.org/x/time/rate"

	"viewcount/internal/ground/memo"
)

const burstSeconds, maxClients = 10, 100_000

// A Rate is a token bucket for each client, which holds ten seconds' worth.
type Rate struct {
	perSecond float64
	buckets   *memo.Cache[Client, *rate.Limiter]
}

// NewRate returns a rate, which allows everything if perSecond is 0.
func NewRate(perSecond float64) Rate {
	return Rate{perSecond, memo.New(memo.Options[Client, *rate.Limiter]{MaximumSize: maxClients})}
}

// Allow takes one token from the client's bucket, if it has one.
func (r Rate) Allow(client Client, now time.Time) bool {
	if r.perSecond == 0 {
		return true
	}
	bucket, ok := r.buckets.GetIfPresent(client)
	if !ok {
		bucket, _ = r.buckets.SetIfAbsent(client, rate.NewLimiter(rate.Limit(r.perSecond), int(math.Ceil(r.perSecond*burstSeconds))))
	}
	return bucket.AllowN(now, 1)
}
