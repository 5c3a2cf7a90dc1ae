package session

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gocql/gocql"

	"viewcount/internal/ground/batch"
)

// NodesAtOnce bounds the nodes that are asked something together.
const NodesAtOnce = 16

// Accept implements [gocql.HostFilter], which is the driver's only window on the nodes that it finds.
func (s *Session) Accept(host *gocql.HostInfo) bool {
	if host.DataCenter() != "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.found[host.HostID()] = host
	}
	return true
}

// ObserveConnect implements [gocql.ConnectObserver].
func (s *Session) ObserveConnect(attempt gocql.ObservedConnect) {
	address := attempt.Host.ConnectAddressAndPort()
	s.mu.Lock()
	defer s.mu.Unlock()
	if attempt.Err == nil {
		delete(s.failures, address)
	} else {
		s.failures[address] = attempt.Err
	}
}

// Nodes returns the cluster's nodes, up or down, by data centre and address.
func (s *Session) Nodes() []*gocql.HostInfo {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.found), func(a, b *gocql.HostInfo) int {
		return cmp.Or(cmp.Compare(a.DataCenter(), b.DataCenter()), cmp.Compare(a.ConnectAddressAndPort(), b.ConnectAddressAndPort()))
	})
}

// PerDataCentre counts the nodes of each.
func (s *Session) PerDataCentre() map[string]int {
	sizes := map[string]int{}
	for _, host := range s.Nodes() {
		sizes[host.DataCenter()]++
	}
	return sizes
}

// ConnectToAsk opens a session that can [Session.Ask].
func (c *Config) ConnectToAsk() (*Session, error) { return c.open(c.addressable()) }

func (c *Config) addressable() *gocql.ClusterConfig {
	cluster := c.driver()
	cluster.NumConns = 1
	cluster.PoolConfig.HostSelectionPolicy = chosenPolicy{cluster.PoolConfig.HostSelectionPolicy}
	return cluster
}

// Ask reads one row of a table that each node keeps for itself.
func (s *Session) Ask(ctx context.Context, host *gocql.HostInfo, cql string) (map[string]any, error) {
	row := map[string]any{}
	err := s.Session.Query(cql).WithContext(context.WithValue(ctx, chosen{}, host)).Consistency(gocql.One).MapScan(row)
	if err != nil {
		return nil, cmp.Or(s.Failure(host.ConnectAddressAndPort()), err)
	}
	return row, nil
}

// chosenPolicy sends a query to the node that its context names, if it names one.
type chosenPolicy struct{ gocql.HostSelectionPolicy }

func (p chosenPolicy) Pick(q gocql.ExecutableQuery) gocql.NextHost {
	host, ok := q.Context().Value(chosen{}).(*gocql.HostInfo)
	if !ok {
		return p.HostSelectionPolicy.Pick(q)
	}
	var next gocql.SelectedHost = chosen{host}
	return func() (first gocql.SelectedHost) {
		first, next = next, nil
		return first
	}
}

type chosen struct{ host *gocql.HostInfo }

func (c chosen) Info() *gocql.HostInfo { return c.host }
func (chosen) Mark(error)              {}

// ConnectToAlter opens a session for [Session.Alter], and names the nodes that it must do without.
func (c *Config) ConnectToAlter() (*Session, error) {
	cluster := c.addressable()
	cluster.Timeout = max(c.Timeout, 30*time.Second) // a schema change is flushed to disk
	// The driver would wait a silent minute after each change for a node that is down.
	cluster.MaxWaitSchemaAgreement = 0
	s, err := c.open(cluster)
	if err != nil {
		return nil, err
	}
	for _, host := range s.Nodes() {
		if err := s.Failure(host.ConnectAddressAndPort()); err != nil {
			c.Log.Warn("going on without a node, which learns of new tables from its peers", "node", host.ConnectAddressAndPort(), "cause", err)
		}
	}
	return s, nil
}

// Alter changes the schema, and waits until every node that answers has the same one.
func (s *Session) Alter(ctx context.Context, cql string) error {
	const longestWait, reportEvery = 2 * time.Minute, 5 * time.Second
	// It is not sent again: two nodes that create one table at once give it two ids.
	if err := s.Session.Query(cql).WithContext(ctx).Exec(); Unreachable(err) {
		return fmt.Errorf("the node did not confirm it, and may still be busy with other changes of the schema, such as a DROP; "+
			"wait for those, then run this again, with a longer --cassandra-timeout if need be (%w)", err)
	} else if err != nil {
		return err
	}
	for start, reported := s.Now(), s.Now(); ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		schemas := s.schemas(ctx, reportEvery)
		switch {
		case len(schemas) <= 1:
			return ctx.Err()
		case s.Now().Sub(start) > longestWait:
			return fmt.Errorf("after %s the nodes still have different schemas, %v; see `nodetool describecluster`, then run this again", longestWait, schemas)
		case s.Now().Sub(reported) > reportEvery:
			s.Log.Info("waiting for the nodes to agree on the schema", "schemas", schemas)
			reported = s.Now()
		}
	}
	return ctx.Err()
}

// schemas groups the addresses of the nodes that answer by their schema's version.
func (s *Session) schemas(ctx context.Context, slow time.Duration) map[string][]string {
	hosts := s.Nodes()
	rows := make([]map[string]any, len(hosts))
	_ = batch.Each(len(hosts), NodesAtOnce, func(i int) (err error) { // a node that fails is left out
		defer time.AfterFunc(slow, func() {
			s.Log.Info("waiting for a node to say which schema it has", "node", hosts[i].ConnectAddressAndPort())
		}).Stop()
		rows[i], err = s.Ask(ctx, hosts[i], `SELECT schema_version FROM system.local`)
		return err
	})
	schemas := map[string][]string{}
	for i, row := range rows {
		if row != nil {
			version := fmt.Sprint(row["schema_version"])
			schemas[version] = append(schemas[version], hosts[i].ConnectAddressAndPort())
		}
	}
	return schemas
}
