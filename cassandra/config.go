package cassandra

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gocql/gocql"
	"github.com/prometheus/client_golang/prometheus"
)

// A Config says where the store is and how to reach it.
type Config struct {
	Hosts []string
	// Keyspace and Table are read as CQL reads them: in lower case unless they are in double quotes.
	Keyspace, Table    string
	Username, Password string
	TLS                *tls.Config // the server is always verified
	LocalDC            string
	Consistency        string        // defaults to QUORUM
	Timeout            time.Duration // of one statement; defaults to 6 s
	ResendAfter        time.Duration // the wait before an unconfirmed write is sent again; defaults to 25 s

	Log     *slog.Logger          // defaults to none
	Metrics prometheus.Registerer // defaults to none
}

// levels leaves out ANY, which reports a counter's timeout as success, the serial levels, which
// cannot write, and EACH_QUORUM, which the read side of some versions refuses.
var levels = []string{"ONE", "TWO", "THREE", "QUORUM", "ALL", "LOCAL_ONE", "LOCAL_QUORUM"}

var identifier = regexp.MustCompile(`^(\w+|"\w+")$`)

// normalize fills in the defaults, and refuses a wrong setting by its flag's name.
func (c *Config) normalize() error {
	c.Consistency = strings.ToUpper(cmp.Or(c.Consistency, "QUORUM"))
	c.Timeout = cmp.Or(c.Timeout, 6*time.Second)
	c.ResendAfter = cmp.Or(c.ResendAfter, 25*time.Second)
	c.Log = cmp.Or(c.Log, slog.New(slog.DiscardHandler))
	if !slices.Contains(levels, c.Consistency) {
		return fmt.Errorf("--cassandra-consistency: counters cannot be kept at %q; use one of %s", c.Consistency, strings.Join(levels, ", "))
	}
	if strings.HasPrefix(c.Consistency, "LOCAL_") && c.LocalDC == "" {
		return fmt.Errorf("--cassandra-consistency %s needs --cassandra-local-dc to say which data centre is local", c.Consistency)
	}
	for flag, name := range map[string]*string{"--cassandra-keyspace": &c.Keyspace, "--cassandra-table": &c.Table} {
		if !identifier.MatchString(*name) {
			return fmt.Errorf("%s: %q is not a CQL name; use letters, digits and underscores", flag, *name)
		}
		if unquoted, ok := strings.CutPrefix(*name, `"`); ok {
			*name = strings.TrimSuffix(unquoted, `"`)
		} else {
			*name = strings.ToLower(*name)
		}
	}
	return nil
}

// quorum is the level of the store's own records, which must be exact whatever level the counts use.
func (c *Config) quorum() gocql.Consistency {
	if strings.HasPrefix(c.Consistency, "LOCAL_") {
		return gocql.LocalQuorum
	}
	return gocql.Quorum
}

// name returns the full CQL name of one of the store's tables.
func (c *Config) name(t table) string {
	return fmt.Sprintf(`"%s"."%s%s"`, c.Keyspace, c.Table, t.suffix)
}

// connect opens a session, and counts the nodes in each data centre. Only a session that names its
// keyspace routes by token.
func (c *Config) connect(keyspace string) (*gocql.Session, map[string]int, error) {
	cluster := gocql.NewCluster(c.Hosts...)
	// The filter is the driver's only window on the nodes that it finds.
	var dataCentres sync.Map
	cluster.HostFilter = gocql.HostFilterFunc(func(host *gocql.HostInfo) bool {
		if dc := host.DataCenter(); dc != "" {
			dataCentres.Store(host.HostID(), dc)
		}
		return true
	})
	cluster.Keyspace = keyspace
	cluster.ProtoVersion = 4
	cluster.Consistency = gocql.ParseConsistency(c.Consistency)
	cluster.SerialConsistency = gocql.Serial
	cluster.Timeout, cluster.ConnectTimeout = c.Timeout, c.Timeout
	cluster.ReconnectInterval = time.Second
	cluster.ReconnectionPolicy = &gocql.ConstantReconnectionPolicy{MaxRetries: 1}
	cluster.WriteCoalesceWaitTime = 0 // writes are merged before they reach the driver
	cluster.Logger = slog.NewLogLogger(c.Log.With("from", "driver").Handler(), slog.LevelDebug)
	// Any policy here would replay counter batches, idempotent or not.
	cluster.RetryPolicy = nil

	hosts := gocql.RoundRobinHostPolicy()
	if c.LocalDC != "" {
		hosts = gocql.DCAwareRoundRobinPolicy(c.LocalDC)
	}
	cluster.PoolConfig.HostSelectionPolicy = gocql.TokenAwareHostPolicy(hosts, gocql.ShuffleReplicas())
	if c.Username != "" {
		cluster.Authenticator = gocql.PasswordAuthenticator{Username: c.Username, Password: c.Password}
	}
	if c.TLS != nil {
		cluster.SslOpts = &gocql.SslOptions{Config: c.TLS, EnableHostVerification: true}
	}
	session, err := cluster.CreateSession()
	if err != nil {
		return nil, nil, fmt.Errorf("cannot connect to Cassandra at %s: %s (%w)", strings.Join(c.Hosts, ","), connectCure(err), err)
	}
	nodes := map[string]int{}
	for _, dc := range dataCentres.Range {
		nodes[dc.(string)]++
	}
	if c.LocalDC != "" && nodes[c.LocalDC] == 0 {
		session.Close()
		return nil, nil, fmt.Errorf("--cassandra-local-dc: the cluster has no data centre %q; it has %s", c.LocalDC, strings.Join(slices.Sorted(maps.Keys(nodes)), ", "))
	}
	return session, nodes, nil
}

// connectCure reads the text of err, since the driver flattens the errors of connecting.
func connectCure(err error) string {
	switch text := err.Error(); {
	case strings.Contains(text, "authentication required"):
		return "it asks for a login; set --cassandra-username and --cassandra-password"
	case strings.Contains(text, "password"):
		return "it refused the login; check --cassandra-username and --cassandra-password"
	case strings.Contains(text, "unknown authority"):
		return "its certificate is not trusted; name its authority with --cassandra-ca-file"
	case strings.Contains(text, "x509"):
		return "its certificate is not valid for this host; check it, or set --cassandra-server-name"
	default:
		return "check --cassandra-hosts, that a node is up, and whether it needs --cassandra-tls"
	}
}
