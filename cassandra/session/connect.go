package session

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gocql/gocql"
)

// Connect opens a session that routes by token. Its keyspace must exist.
func (c *Config) Connect() (*Session, error) {
	cluster := c.driver()
	cluster.Keyspace = c.Keyspace
	return c.open(cluster)
}

// driver returns the settings that every session has.
func (c *Config) driver() *gocql.ClusterConfig {
	cluster := gocql.NewCluster(c.Hosts...)
	cluster.ProtoVersion = 4
	cluster.Consistency = gocql.ParseConsistency(c.Consistency)
	// SERIAL, even beside LOCAL_QUORUM. Under LOCAL_SERIAL two data centres could each claim one key, or
	// each resend one write, and count it twice. The price is that keys need most of all the replicas.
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
	if c.isLocal() {
		hosts = localPolicy{hosts}
	}
	cluster.PoolConfig.HostSelectionPolicy = secondLapPolicy{gocql.TokenAwareHostPolicy(hosts, gocql.ShuffleReplicas())}
	cluster.Authenticator = login{gocql.PasswordAuthenticator{Username: c.Username, Password: c.Password}, c.TLS != nil && len(c.TLS.Certificates) > 0}
	if c.TLS != nil {
		cluster.HostDialer = newTLSDialer(c)
	}
	if c.Traced {
		cluster.QueryObserver, cluster.BatchObserver = statementSpans{}, statementSpans{}
	}
	return cluster
}

// localPolicy has no remote node to fall back on. One would take its own data centre for the local one, and
// answer a read without views that were acknowledged here.
type localPolicy struct{ gocql.HostSelectionPolicy }

func (p localPolicy) AddHost(host *gocql.HostInfo) {
	if p.IsLocal(host) {
		p.HostSelectionPolicy.AddHost(host)
	}
}

func (p localPolicy) HostUp(host *gocql.HostInfo) { p.AddHost(host) }

// open fails with the cause that a node gave, and its cure.
func (c *Config) open(cluster *gocql.ClusterConfig) (*Session, error) {
	s := &Session{Config: c, found: map[string]*gocql.HostInfo{}, failures: map[string]error{}}
	cluster.HostFilter, cluster.ConnectObserver = s, s
	var err error
	if s.Session, err = cluster.CreateSession(); err != nil {
		return nil, fmt.Errorf("cannot connect to Cassandra at %s: %w", strings.Join(c.Hosts, ","), s.explain(err))
	}
	if sizes := s.PerDataCentre(); c.LocalDC != "" && sizes[c.LocalDC] == 0 {
		s.Close()
		return nil, fmt.Errorf("--cassandra-local-dc: the cluster has no data centre %q; it has %s", c.LocalDC, strings.Join(slices.Sorted(maps.Keys(sizes)), ", "))
	}
	return s, nil
}
