package session

import (
	"fmt"
	"testing"

	"github.com/gocql/gocql"
)

// Paxos v1 asks for the ordinary level only once the value is accepted.
func TestOnlyARefusalBeforeAcceptanceIsCertain(t *testing.T) {
	beforeAccepting := &gocql.RequestErrUnavailable{Consistency: gocql.Consistency(gocql.Serial)}
	for _, test := range []struct {
		err     error
		refused bool
	}{
		{beforeAccepting, true},
		{gocql.ErrNoConnections, true},
		{&gocql.RequestErrUnavailable{Consistency: gocql.Quorum}, false},
		{&gocql.RequestErrUnavailable{Consistency: gocql.LocalQuorum}, false},
		{&gocql.RequestErrWriteTimeout{}, false},
		{gocql.ErrTimeoutNoResponse, false},
	} {
		if got := transactionRefused(fmt.Errorf("claiming: %w", test.err)); got != test.refused {
			t.Errorf("%#v is taken for a refusal: %t", test.err, got)
		}
		var retry ClaimRetry
		retry.GetRetryType(test.err)
		if retry.GetRetryType(beforeAccepting); retry.perhapsApplied == test.refused {
			t.Errorf("after %#v and then a refusal, the claim may stand: %t", test.err, retry.perhapsApplied)
		}
	}
}
