package cassandra

import (
	"errors"
	"time"

	"github.com/gocql/gocql"
)

// refused reports whether a one-partition write that failed with err was certainly not applied.
// Any other may have landed: a timeout, even with no replica's answer, or an overloaded node.
func refused(err error) bool {
	if request, ok := errors.AsType[gocql.RequestError](err); ok {
		switch request.Code() {
		case gocql.ErrCodeUnavailable, gocql.ErrCodeInvalid, gocql.ErrCodeSyntax, gocql.ErrCodeUnauthorized:
			return true
		}
	}
	return errors.Is(err, errNotSent) || errors.Is(err, gocql.ErrNoConnections) || errors.Is(err, gocql.ErrNoStreams) ||
		errors.Is(err, gocql.ErrSessionClosed) || errors.As(err, new(gocql.MarshalError))
}

var errNotSent = errors.New("not sent")

// found treats an absent row as no error.
func found(err error) error {
	if errors.Is(err, gocql.ErrNotFound) {
		return nil
	}
	return err
}

// repeatable lets a statement that is safe to repeat go to other nodes when one fails or stalls.
// No counter write ever is.
func repeatable(q *gocql.Query) *gocql.Query {
	return q.Idempotent(true).RetryPolicy(&gocql.SimpleRetryPolicy{NumRetries: 2}).
		SetSpeculativeExecutionPolicy(&gocql.SimpleSpeculativeExecution{NumAttempts: 1, TimeoutDelay: time.Second})
}

// A wary retry tries two more nodes, and remembers whether a failed try may have been applied.
type wary struct{ unsure bool }

func (*wary) Attempt(q gocql.RetryableQuery) bool { return q.Attempts() <= 2 }

func (w *wary) GetRetryType(err error) gocql.RetryType {
	w.unsure = w.unsure || !refused(err)
	return gocql.RetryNextHost
}
