package views

import (
	"math"
	"net/netip"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/time/rate"
)

// A Role is what a caller's token allows. Each has idempotency keys of its own, hashed under its
// value, so the values are a stored format.
type Role byte

// The roles, from least to most trusted.
const (
	Anonymous Role = 0
	Writer    Role = 1 // a site's backend: single views, with no rate limit
	Admin     Role = 2
)

// A Caller is who sent a request.
type Caller struct {
	Role Role
	// Addr is charged for an anonymous caller's views. The zero Addr is exempt.
	Addr netip.Addr
	// Robot marks a crawler or a prefetch.
	Robot bool
}

// NeedsAdmin is the refusal of an action that only an admin may take.
func NeedsAdmin(action string) error {
	return Errorf(Forbidden, "%s needs the admin token: start the server with --admin-token, and send that token as \"Authorization: Bearer\"", action)
}

const (
	burstSeconds = 10
	maxClients   = 100_000
)

// An allowance is a token bucket for each client.
type allowance struct {
	perSecond float64
	clients   *otter.Cache[netip.Addr, *rate.Limiter]
}

func newAllowance(perSecond float64) allowance {
	return allowance{perSecond, otter.Must(&otter.Options[netip.Addr, *rate.Limiter]{MaximumSize: maxClients})}
}

// charge takes one view from the client's bucket.
func (a allowance) charge(addr netip.Addr, now time.Time) error {
	if a.perSecond == 0 || !addr.IsValid() {
		return nil
	}
	// One subscriber holds a whole IPv6 /64, and could otherwise be a new client for every view.
	if addr = addr.Unmap(); addr.Is6() {
		addr = netip.PrefixFrom(addr, 64).Masked().Addr()
	}
	bucket, _ := a.clients.ComputeIfAbsent(addr, func() (*rate.Limiter, bool) {
		return rate.NewLimiter(rate.Limit(a.perSecond), int(math.Ceil(a.perSecond*burstSeconds))), false
	})
	if !bucket.AllowN(now, 1) {
		return Errorf(RateLimited, "this address has sent more than %g views a second; slow down, or raise --rate-limit", a.perSecond)
	}
	return nil
}
