package session

import (
	"time"

	"github.com/gocql/gocql"
)

// stalledAfter is how long a repeatable statement waits for one node before it is also sent to the next.
const stalledAfter = time.Second

// repeatable lets a statement that is safe to repeat go to other nodes when one fails or stalls.
// No counter write ever is.
func repeatable(q *gocql.Query) *gocql.Query {
	return q.Idempotent(true).RetryPolicy(&gocql.SimpleRetryPolicy{NumRetries: 2}).
		SetSpeculativeExecutionPolicy(&gocql.SimpleSpeculativeExecution{NumAttempts: 1, TimeoutDelay: stalledAfter})
}

// secondLapPolicy offers a stalled statement the nodes again when it has had them all. The driver takes
// the first outcome of its two tries, so "no hosts available" would fail a read that is merely slow.
type secondLapPolicy struct{ gocql.HostSelectionPolicy }

func (p secondLapPolicy) Pick(q gocql.ExecutableQuery) gocql.NextHost {
	next := p.HostSelectionPolicy.Pick(q)
	if !q.IsIdempotent() {
		return next
	}
	start, lapped := time.Now(), false
	return func() gocql.SelectedHost {
		host := next()
		if host == nil && !lapped && time.Since(start) >= stalledAfter {
			next, lapped = p.HostSelectionPolicy.Pick(q), true
			return next()
		}
		return host
	}
}

// AddHosts lets the driver build the token ring once, and not once for each node.
func (p secondLapPolicy) AddHosts(hosts []*gocql.HostInfo) {
	p.HostSelectionPolicy.(interface{ AddHosts([]*gocql.HostInfo) }).AddHosts(hosts)
}

// A ClaimRetry tries two more nodes, and remembers whether a failed try may have been applied.
type ClaimRetry struct{ perhapsApplied bool }

// Attempt implements [gocql.RetryPolicy].
func (*ClaimRetry) Attempt(q gocql.RetryableQuery) bool { return q.Attempts() <= 2 }

// GetRetryType implements [gocql.RetryPolicy].
func (r *ClaimRetry) GetRetryType(err error) gocql.RetryType {
	r.perhapsApplied = r.perhapsApplied || !transactionRefused(err)
	return gocql.RetryNextHost
}

// Refused reports whether the transaction, which ended with err, was certainly not applied.
func (r *ClaimRetry) Refused(err error) bool { return !r.perhapsApplied && transactionRefused(err) }
