package session

import (
	"errors"

	"github.com/gocql/gocql"
)

// Refused reports whether a one-partition write that failed with err was certainly not applied.
// Any other may have landed: a timeout, even with no replica's answer, or an overloaded node.
func Refused(err error) bool {
	if request, ok := errors.AsType[gocql.RequestError](err); ok {
		switch request.Code() {
		case gocql.ErrCodeUnavailable, gocql.ErrCodeInvalid, gocql.ErrCodeSyntax, gocql.ErrCodeUnauthorized:
			return true
		}
	}
	return errors.Is(err, gocql.ErrNoConnections) || errors.Is(err, gocql.ErrNoStreams) ||
		errors.Is(err, gocql.ErrSessionClosed) || errors.As(err, new(gocql.MarshalError))
}

// transactionRefused is refused for a lightweight transaction. Under Paxos v1 one can be accepted, and
// then find too few replicas to commit at the ordinary level, so only the serial level's refusal is certain.
func transactionRefused(err error) bool {
	if unavailable, ok := errors.AsType[*gocql.RequestErrUnavailable](err); ok {
		return unavailable.Consistency == gocql.Consistency(gocql.Serial)
	}
	return Refused(err)
}

// Found treats an absent row as no error.
func Found(err error) error {
	if errors.Is(err, gocql.ErrNotFound) {
		return nil
	}
	return err
}

// Invalid reports whether a statement does not fit the schema.
func Invalid(err error) bool {
	request, ok := errors.AsType[gocql.RequestError](err)
	return ok && request.Code() == gocql.ErrCodeInvalid
}
