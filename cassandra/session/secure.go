package session

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/gocql/gocql"
)

// A tlsDialer verifies each node, which the driver would do by IP address alone. A certificate passes
// if it holds the node's address or any name in the configured hosts, since the operator vouched for
// each of those as a node. It never goes by a name that DNS or the node itself offers.
type tlsDialer struct {
	config  *tls.Config
	names   []string
	timeout time.Duration
}

func newTLSDialer(c *Config) *tlsDialer {
	d := &tlsDialer{config: c.TLS, timeout: c.Timeout}
	for _, host := range c.Hosts {
		if name := hostOf(host); net.ParseIP(name) == nil {
			d.names = append(d.names, name)
		}
	}
	return d
}

func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}

// DialHost implements [gocql.HostDialer].
func (d *tlsDialer) DialHost(ctx context.Context, host *gocql.HostInfo) (*gocql.DialedHost, error) {
	conn, err := d.dial(ctx, hostOf(host.HostnameAndPort()), host.ConnectAddressAndPort())
	if err != nil {
		return nil, err
	}
	return &gocql.DialedHost{Conn: conn, DisableCoalesce: true}, nil
}

// alert returns a node's refusal of the client's certificate, if one comes. In TLS 1.3 it follows the handshake.
func (d *tlsDialer) alert(address string) error {
	deadline := time.Now().Add(min(d.timeout, 5*time.Second))
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	conn, err := d.dial(ctx, hostOf(address), address)
	if err == nil {
		defer func() { _ = conn.Close() }()
		_ = conn.SetReadDeadline(deadline) // it fails only as the read then does
		_, err = conn.Read(make([]byte, 1))
	}
	if op, _ := errors.AsType[*net.OpError](err); !isAlert(op) {
		return nil
	}
	return err
}

func (d *tlsDialer) dial(ctx context.Context, name, address string) (net.Conn, error) {
	config := d.config.Clone()
	if config.ServerName == "" {
		config.ServerName = name
		config.InsecureSkipVerify = true // crypto/tls takes one name, so verify stands in for it
		config.VerifyConnection = func(state tls.ConnectionState) error {
			return d.verify(state.PeerCertificates, hostOf(address))
		}
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: d.timeout}, Config: config}
	return dialer.DialContext(ctx, "tcp", address)
}

func (d *tlsDialer) verify(chain []*x509.Certificate, address string) error {
	leaf := chain[0] // a client's handshake never gets this far without one
	options := x509.VerifyOptions{DNSName: address, Roots: d.config.RootCAs, Intermediates: x509.NewCertPool()}
	if i := slices.IndexFunc(d.names, func(name string) bool { return leaf.VerifyHostname(name) == nil }); i >= 0 {
		options.DNSName = d.names[i]
	}
	for _, issuer := range chain[1:] {
		options.Intermediates.AddCert(issuer)
	}
	if _, err := leaf.Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

var (
	errNoLogin       = errors.New("it asks for a login; set --cassandra-username and --cassandra-password")
	errNoCertificate = errors.New("it asks for a client certificate; set --cassandra-cert-file and --cassandra-key-file")
)

// A login answers Cassandra 5's two mutual-TLS authenticators, which the driver does not know, and
// leaves the others to the driver.
type login struct {
	gocql.PasswordAuthenticator
	hasCertificate bool
}

// Challenge implements [gocql.Authenticator].
func (l login) Challenge(class []byte) ([]byte, gocql.Authenticator, error) {
	name := strings.TrimPrefix(string(class), "org.apache.cassandra.auth.")
	certificateOnly, either := name == "MutualTlsAuthenticator", name == "MutualTlsWithPasswordFallbackAuthenticator"
	switch {
	case l.hasCertificate && (certificateOnly || either && l.Username == ""):
		return []byte{}, nil, nil // the handshake has said who we are
	case certificateOnly:
		return nil, nil, errNoCertificate
	case l.Username == "":
		return nil, nil, errNoLogin
	case either:
		l.AllowedAuthenticators = []string{string(class)}
	}
	return l.PasswordAuthenticator.Challenge(class)
}
