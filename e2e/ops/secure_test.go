package ops_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

const wrongPassword, secureAdminToken = "not-the-password-4711", "an-admin-token-0123456789abcdef"

// A secured cluster is two data centres of one node each, whose certificate holds no address. East asks
// for a password. West asks for a client certificate, and has its counter cache on.
type secured struct {
	*cassandratest.Cluster
	eastAuthenticator string
	// These are flags. The store is in both data centres, and is reached through east.
	store, login, trust, certificate []string
}

func (c *secured) flags(more ...string) []string {
	return slices.Concat(c.store, c.login, c.trust, c.certificate, more)
}

// A node is slow to start, so the steps share these two, and run in order.
func TestSecuredCassandra(t *testing.T) {
	t.Parallel()
	c := &secured{}
	c.Cluster = cassandratest.New(t, cassandratest.Options{
		Nodes: 2, Passwords: true, TLS: true, Quick: true, HeapMB: 512, CommitLog: "batch", TrieIndex: true,
		Vary: func(node int, o *cassandratest.Options) {
			o.DataCentre, o.Authenticator, o.NoCounterCache = "east", c.eastAuthenticator, true
			if node == 1 {
				o.DataCentre, o.Authenticator, o.NoCounterCache = "west", cassandratest.MutualTLS, false
			}
		},
	})
	passwordFile := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(passwordFile, []byte(cassandratest.Password+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c.store = []string{
		"--cassandra-hosts", strings.Replace(c.Hosts()[0], "127.0.0.1", "localhost", 1), "--cassandra-timeout", "30s",
		"--cassandra-local-dc", "east", "--cassandra-consistency", "LOCAL_QUORUM",
	}
	c.login = []string{"--cassandra-username", cassandratest.Username, "--cassandra-password-file", passwordFile}
	c.trust = []string{"--cassandra-tls", "--cassandra-ca-file", c.CAFile()}
	c.certificate = []string{"--cassandra-cert-file", c.CAFile(), "--cassandra-key-file", c.KeyFile()}
	apptest.Migrate(t, c.flags()...)
	server := apptest.Serve(t, c.flags("--admin-token", secureAdminToken, "--log-level", "debug")...)

	t.Run("wrong settings stop the server", c.refuseWrongSettings)
	t.Run("each node is checked", func(t *testing.T) { c.checkEachNode(t, server) })
	t.Run("the server's own data centre is lost", func(t *testing.T) {
		c.eastAuthenticator = cassandratest.MutualTLSOrPassword
		c.rideOutOutage(t, server)
	})
	t.Run("the other is lost", func(t *testing.T) { c.loseWest(t, server) })
	t.Run("a certificate or a password", func(t *testing.T) {
		for _, flags := range [][]string{slices.Concat(c.store, c.trust, c.certificate), slices.Concat(c.store, c.login)} {
			expectCheck(t, 1, flags, "ok      commitlog_sync: batch")
		}
	})
	expectNoSecret(t, server.Logs())
}

func expectNoSecret(t *testing.T, text string) {
	t.Helper()
	for _, secret := range []string{cassandratest.Password, wrongPassword, secureAdminToken} {
		if strings.Contains(text, secret) {
			t.Errorf("the secret %q is in:\n%s", secret, text)
		}
	}
}

func (c *secured) refuseWrongSettings(t *testing.T) {
	other := t.TempDir()
	if err := cassandratest.WriteCertificate(other); err != nil {
		t.Fatal(err)
	}
	otherCertificate, otherKey := filepath.Join(other, cassandratest.CertificateFile), filepath.Join(other, cassandratest.KeyFile)
	west := []string{"--cassandra-hosts", c.Hosts()[1], "--cassandra-server-name", cassandratest.ServerName}
	for _, test := range []struct {
		name, want string
		flags      []string
	}{
		{"no login", "asks for a login", slices.Concat(c.store, c.trust)},
		{"wrong password", "refused the login", slices.Concat(c.store, c.trust, []string{"--cassandra-username", cassandratest.Username, "--cassandra-password", wrongPassword})},
		{"no TLS", "set --cassandra-tls", slices.Concat(c.store, c.login)},
		{"no authority", "not trusted", slices.Concat(c.store, c.login, []string{"--cassandra-tls"})},
		{"another authority", "not trusted", c.flags("--cassandra-ca-file", otherCertificate)},
		{"wrong server name", "not valid for this host", c.flags("--cassandra-server-name", "other.test")},
		{"an address that the certificate lacks", "not valid for this host", slices.Concat([]string{"--cassandra-hosts", c.Hosts()[0]}, c.login, c.trust)},
		{"a node with its counter cache on", "counts on node " + c.Hosts()[1] + " in west;", c.flags("--cassandra-accept-drift=false")},
		{"no client certificate", "check --cassandra-cert-file", slices.Concat(west, c.login, c.trust)},
		{"another client certificate", "check --cassandra-cert-file", slices.Concat(west, c.trust, []string{"--cassandra-cert-file", otherCertificate, "--cassandra-key-file", otherKey})},
	} {
		t.Run(test.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute) // ends a server that waits, as it would for an outage
			defer cancel()
			result, err := apptest.Binary(t).Run(ctx, slices.Concat([]string{"serve", "--listen", "127.0.0.1:0", "--log-level", "debug"}, test.flags)...)
			if err != nil || result.Code != 1 || !strings.Contains(result.Stderr, test.want) {
				t.Errorf("want a failure that says %q; got %v, %+v", test.want, err, result)
			}
			expectNoSecret(t, result.Stderr)
		})
	}
}

func (c *secured) checkEachNode(t *testing.T, server *apptest.Server) {
	sound := func(node int, dataCentre string) string {
		return fmt.Sprintf("node %s in %s\n  ok      Cassandra %s\n  ok      commitlog_sync: batch\n", c.Hosts()[node], dataCentre, cassandratest.Version())
	}
	expectCheck(t, 1, c.flags(),
		sound(0, "east")+"  ok      the counter cache is off\n", sound(1, "west")+"  FAIL    the counter cache is on", "keys need 2 of all 2 replicas",
		"ok      the trie index is on")
	if logs := server.Logs(); strings.Count(logs, "the counter cache is on") != 1 || !strings.Contains(logs, c.Hosts()[1]+" in west") {
		t.Errorf("the server did not warn of west's cache alone:\n%s", logs)
	}
	expectCheck(t, 1, slices.Concat(c.store, c.login, c.trust), "in west\n  UNKNOWN cannot ask it: it refused the TLS handshake")

	if _, err := c.Nodes[1].Nodetool(t.Context(), "setcachecapacity", "0", "0", "0"); err != nil {
		t.Fatal(err)
	}
	expectCheck(t, 0, c.flags(), "checks pass.")
	apptest.Serve(t, c.flags("--cassandra-accept-drift=false")...)
}

func (c *secured) loseWest(t *testing.T, server *apptest.Server) {
	e := episode{"webtoon", "island", "1"}
	if outcome := e.viewOnce(t, server, "both up"); outcome != "COUNTED" {
		t.Errorf("a key was answered %s", outcome)
	}
	fake := episode{"webtoon", "fake", "1"}
	clearing := apptest.Request{Query: `mutation { clearViews(serviceId: "webtoon", contentId: "fake", reason: "bots", idempotencyKey: "once") { views } }`, Token: secureAdminToken}
	for range 2 {
		server.Call(t, fake.increment(), nil)
		server.Call(t, clearing, nil)
	}
	fake.expect(t, server, 1)

	if err := c.Nodes[1].Shutdown(); err != nil {
		t.Fatal(err)
	}
	if outcome, err := e.view(t.Context(), server); outcome != "COUNTED" {
		t.Errorf("a view without a key was answered %q, %v", outcome, err)
	}
	keyed, err := server.Post(t.Context(), apptest.Request{
		Query: `mutation { incrementViews(views: [{serviceId: "webtoon", contentId: "island", episodeId: "1", idempotencyKey: "west down"}]) { outcome } }`,
	})
	if err != nil || len(keyed.Errors) != 1 || !slices.Contains([]string{"UNAVAILABLE", "OUTCOME_UNKNOWN"}, keyed.Errors[0].Extensions.Code) {
		t.Errorf("a key that half the replicas could not see was answered %s, %+v, %v", keyed.Data, keyed.Errors, err)
	}
	e.expect(t, server, 2)
	// East alone cannot tell which corrections west has finished. An export need not know.
	if again, err := server.Post(t.Context(), clearing); err != nil || len(again.Errors) != 1 || again.Errors[0].Extensions.Code != "UNAVAILABLE" {
		t.Errorf("a correction was answered %s, %+v, %v", again.Data, again.Errors, err)
	}
	if export := apptest.Run(t, "export", "--url", server.URL, "--admin-token", secureAdminToken); export.Code != 0 || !strings.Contains(export.Stdout, "webtoon,island,1,2\n") {
		t.Errorf("export: %+v", export)
	}

	east := c.flags("--cassandra-keyspace", "east_only", "--cassandra-replication", "east:1")
	result := apptest.Run(t, append([]string{"migrate"}, east...)...)
	if result.Code != 0 || strings.Count(result.Stderr, "going on without a node") != 1 || !strings.Contains(result.Stderr, c.Hosts()[1]) {
		t.Errorf("migrate did not name the node that is down, and go on: %+v", result)
	}
	expectCheck(t, 1, east, "in west\n  UNKNOWN cannot ask it: no answer")
	if logs := apptest.Serve(t, east...).Logs(); !strings.Contains(logs, "could not check") {
		t.Errorf("a new server did not say that it could not look at west:\n%s", logs)
	}
}

// West stays up, and must not answer in east's place: it may lack views that east has acknowledged.
func (c *secured) rideOutOutage(t *testing.T, server *apptest.Server) {
	node := c.Nodes[0]
	awaitReadiness := func(server *apptest.Server, status int) {
		t.Helper()
		apptest.Eventually(t, "/readyz says "+http.StatusText(status), func() bool { return server.Status(t.Context(), "/readyz") == status })
	}
	e := episode{"webtoon", "tower", "1"}
	increment := e.increment()
	increment.Token = secureAdminToken
	awaitReadiness(server, http.StatusOK)
	server.Call(t, increment, nil)

	if err := node.Shutdown(); err != nil {
		t.Fatal(err)
	}
	awaitReadiness(server, http.StatusServiceUnavailable)
	if status := server.Status(t.Context(), "/healthz"); status != http.StatusOK {
		t.Errorf("/healthz answers %d, which would get a sound server restarted", status)
	}
	if outcome, err := e.view(t.Context(), server); outcome != "UNAVAILABLE" {
		t.Errorf("a view was answered %q, %v", outcome, err)
	}
	read, err := server.Post(t.Context(), e.query())
	var data struct{ It struct{ ViewCount *int64 } }
	if err != nil || json.Unmarshal(read.Data, &data) != nil || data.It.ViewCount != nil || len(read.Errors) != 1 || read.Errors[0].Extensions.Code != "UNAVAILABLE" {
		t.Errorf("a read was answered %s, %+v, %v", read.Data, read.Errors, err)
	}

	// These start before Cassandra does.
	early := apptest.Serve(t, c.flags()...)
	if alive, ready := early.Status(t.Context(), "/healthz"), early.Status(t.Context(), "/readyz"); alive != http.StatusOK || ready != http.StatusServiceUnavailable {
		t.Errorf("without Cassandra, /healthz answers %d and /readyz %d", alive, ready)
	}
	doomed := map[string]*apptest.Server{
		"refused the login": apptest.Serve(t, slices.Concat(c.store, []string{"--cassandra-username", cassandratest.Username, "--cassandra-password", wrongPassword})...),
		"viewcount migrate": apptest.Serve(t, c.flags("--cassandra-table", "absent")...),
	}

	if err := node.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	awaitReadiness(server, http.StatusOK)
	server.Call(t, increment, nil)
	awaitReadiness(early, http.StatusOK)
	e.expect(t, early, 2)
	for cause, s := range doomed {
		apptest.Eventually(t, "a server stops with "+cause, func() bool { return s.Status(t.Context(), "/healthz") == 0 && strings.Contains(s.Logs(), cause) })
	}
}
