package session

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"syscall"

	"github.com/gocql/gocql"
)

var errUnreachable = errors.New("no answer")

// Unreachable reports whether a connection failed only because no node, or too few, could be reached, so that
// waiting may cure it. It is false for a wrong password, certificate, setting or schema.
func Unreachable(err error) bool {
	if request, ok := errors.AsType[gocql.RequestError](err); ok {
		switch request.Code() {
		case gocql.ErrCodeUnavailable, gocql.ErrCodeOverloaded, gocql.ErrCodeBootstrapping, gocql.ErrCodeReadTimeout, gocql.ErrCodeWriteTimeout:
			return true
		}
		// A node that cannot read its roles says so under the code of a wrong password.
		return request.Code() == gocql.ErrCodeCredentials && (strings.Contains(request.Message(), "Unable to perform authentication") ||
			strings.Contains(request.Message(), "Cannot achieve consistency"))
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return !isAlert(op)
	}
	return slices.ContainsFunc([]error{
		errUnreachable, gocql.ErrNoConnections, gocql.ErrConnectionClosed, gocql.ErrTimeoutNoResponse,
		io.EOF, io.ErrUnexpectedEOF, context.DeadlineExceeded,
	}, func(kind error) bool { return errors.Is(err, kind) })
}

// isAlert reports whether the other end of a TLS connection refused it.
func isAlert(op *net.OpError) bool { return op != nil && op.Op == "remote error" }

// explain replaces the driver's error, which is flattened text about whichever node it tried last.
// One node's refusal outweighs the silence of the others.
func (s *Session) explain(flattened error) error {
	s.mu.Lock()
	addresses := slices.Sorted(maps.Keys(s.failures))
	s.mu.Unlock()
	var silence error
	for _, address := range addresses {
		if silence = s.Failure(address); silence != nil && !Unreachable(silence) {
			return silence
		}
	}
	switch text := flattened.Error(); {
	case silence != nil:
		return silence
	case errors.Is(flattened, gocql.ErrNoConnectionsStarted), strings.Contains(text, "strconv."):
		return fmt.Errorf("check --cassandra-hosts and --cassandra-keyspace (%w)", flattened)
	default: // no name resolved, as before a container starts, or a node went away after the login
		return fmt.Errorf("%w; check --cassandra-hosts, and that a node is up (%w)", errUnreachable, flattened)
	}
}

// Failure returns why the last connection to an address failed, with the cure, or nil if it did not.
func (s *Session) Failure(address string) error {
	s.mu.Lock()
	err := s.failures[address]
	s.mu.Unlock()
	// The driver has no name for its own timeout, and reports it too if the node hangs up at the wrong moment.
	unanswered := err != nil && strings.Contains(err.Error(), "no response to connection startup")
	if s.TLS != nil && (unanswered || errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)) {
		err = cmp.Or(newTLSDialer(s.Config).alert(address), err)
	}
	op, _ := errors.AsType[*net.OpError](err)
	request, _ := errors.AsType[gocql.RequestError](err)
	var cure string
	switch {
	case err == nil, errors.Is(err, errNoLogin), errors.Is(err, errNoCertificate):
		return err
	case errors.As(err, new(x509.UnknownAuthorityError)):
		cure = "its certificate is not trusted; name its authority with --cassandra-ca-file"
	case errors.As(err, new(x509.HostnameError)):
		cure = "its certificate is not valid for this host; list each node in --cassandra-hosts by the name in its certificate, or set --cassandra-server-name"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		cure = "its certificate is not valid"
	case errors.As(err, new(tls.RecordHeaderError)):
		cure = "it does not speak TLS; check the port, or drop --cassandra-tls and the settings that imply it"
	case isAlert(op):
		cure = "it refused the TLS handshake; check --cassandra-cert-file and --cassandra-key-file"
	case request == nil && (op == nil || op.Op != "dial") && s.TLS == nil && s.speaksTLS(address):
		return errors.New("it speaks only TLS; set --cassandra-tls")
	case unanswered, Unreachable(err):
		return fmt.Errorf("%w; check --cassandra-hosts, and that the node is up (%w)", errUnreachable, err)
	case request != nil && request.Code() == gocql.ErrCodeCredentials:
		cure = "it refused the login; check --cassandra-username and --cassandra-password, or the identity in --cassandra-cert-file"
	default:
		cure = "check that --cassandra-hosts names Cassandra's port for clients"
	}
	return fmt.Errorf("%s (%w)", cure, err)
}

// speaksTLS tells a node that hangs up on plain text from a proxy that hangs up because its node is down.
func (c *Config) speaksTLS(address string) bool {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: c.Timeout}, Config: &tls.Config{RootCAs: x509.NewCertPool()}}
	_, err := dialer.Dial("tcp", address) // it trusts nobody, so it never connects
	return errors.As(err, new(*tls.CertificateVerificationError))
}
