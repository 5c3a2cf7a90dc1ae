package httpapi

import (
	"time"

	"viewcount/internal/ground/fair"
	"viewcount/views"
)

const (
	// smallRequest and smallReply cost little more than their connection does, and are not charged, so
	// that a view never waits behind a large request from its address.
	smallRequest = 4 << 10
	smallReply   = 4 << 10
	// ordinaryReply is more than a page of counts. Larger ones have a pool apart, so no page waits behind them.
	ordinaryReply = 256 << 10
	// smallSubscription is left out of each subscription's charge: their number has a limit of its own.
	smallSubscription = 16 << 10
	// poolWait is how long a request waits for room.
	poolWait = 10 * time.Second
)

// memory bounds the bytes that clients hold in the server. A request takes from requests before it is
// decoded, then from a pool of replies before it runs, and never in the other order.
type memory struct{ requests, replies, largeReplies, subscriptions *fair.Pool }

func newMemory() memory {
	mib := func(total, share int) *fair.Pool { return fair.NewPool(total<<20, share<<20, errOverShare) }
	return memory{requests: mib(48, 12), subscriptions: mib(48, 16), replies: mib(32, 16), largeReplies: mib(24, 8)}
}

// decodedSize bounds what a request of n bytes takes once it is parsed. The limits on its values and
// tokens give the ceiling.
func decodedSize(n int) int { return min(32*n, 6<<20) }

var errOverShare = refusal{reason: overShare, error: views.Errorf(views.Unavailable,
	"too many large requests and replies are in flight, and this one was not run; read or end the others, and try again")}
