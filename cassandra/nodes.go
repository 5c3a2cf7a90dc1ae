package cassandra

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gocql/gocql"

	"viewcount/internal/ground/batch"
)

const nodesAtOnce = 16

// nodes is a session, and what its driver has learnt of each node.
type nodes struct {
	cfg     *Config
	session *gocql.Session

	mu       sync.Mutex
	found    map[string]*gocql.HostInfo // by host id
	failures map[string]error           // of the last connection, by address
}

// Accept implements [gocql.HostFilter], which is the driver's only window on the nodes that it finds.
func (n *nodes) Accept(host *gocql.HostInfo) bool {
	if host.DataCenter() != "" {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.found[host.HostID()] = host
	}
	return true
}

// ObserveConnect implements [gocql.ConnectObserver].
func (n *nodes) ObserveConnect(attempt gocql.ObservedConnect) {
	address := attempt.Host.ConnectAddressAndPort()
	n.mu.Lock()
	defer n.mu.Unlock()
	if attempt.Err == nil {
		delete(n.failures, address)
	} else {
		n.failures[address] = attempt.Err
	}
}

// all returns the cluster's nodes, up or down, by data centre and address.
func (n *nodes) all() []*gocql.HostInfo {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.SortedFunc(maps.Values(n.found), func(a, b *gocql.HostInfo) int {
		return cmp.Or(cmp.Compare(a.DataCenter(), b.DataCenter()), cmp.Compare(a.ConnectAddressAndPort(), b.ConnectAddressAndPort()))
	})
}

func (n *nodes) perDataCentre() map[string]int {
	sizes := map[string]int{}
	for _, host := range n.all() {
		sizes[host.DataCenter()]++
	}
	return sizes
}

// addressable returns the settings of a session that can [nodes.ask].
func (c *Config) addressable() *gocql.ClusterConfig {
	cluster := c.driver()
	cluster.NumConns = 1
	cluster.PoolConfig.HostSelectionPolicy = chosenPolicy{cluster.PoolConfig.HostSelectionPolicy}
	return cluster
}

// ask reads one row of a table that each node keeps for itself.
func (n *nodes) ask(ctx context.Context, host *gocql.HostInfo, cql string) (map[string]any, error) {
	row := map[string]any{}
	err := n.session.Query(cql).WithContext(context.WithValue(ctx, chosen{}, host)).Consistency(gocql.One).MapScan(row)
	if err != nil {
		return nil, cmp.Or(n.failure(host.ConnectAddressAndPort()), err)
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

// connectToAlter opens a session for [nodes.alter], and names the nodes that it must do without.
func (c *Config) connectToAlter() (*nodes, error) {
	cluster := c.addressable()
	cluster.Timeout = max(c.Timeout, 30*time.Second) // a schema change is flushed to disk
	// The driver would wait a silent minute after each change for a node that is down.
	cluster.MaxWaitSchemaAgreement = 0
	n, err := c.open(cluster)
	if err != nil {
		return nil, err
	}
	for _, host := range n.all() {
		if err := n.failure(host.ConnectAddressAndPort()); err != nil {
			c.Log.Warn("going on without a node, which learns of new tables from its peers", "node", host.ConnectAddressAndPort(), "cause", err)
		}
	}
	return n, nil
}

// alter changes the schema, and waits until every node that answers has the same one.
func (n *nodes) alter(ctx context.Context, cql string) error {
	const longestWait, reportEvery = 2 * time.Minute, 5 * time.Second
	// It is not sent again: two nodes that create one table at once give it two ids.
	if err := n.session.Query(cql).WithContext(ctx).Exec(); Unreachable(err) {
		return fmt.Errorf("the node did not confirm it, and may still be busy with other changes of the schema, such as a DROP; "+
			"wait for those, then run this again, with a longer --cassandra-timeout if need be (%w)", err)
	} else if err != nil {
		return err
	}
	for start, reported := time.Now(), time.Now(); ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		schemas := n.schemas(ctx, reportEvery)
		switch {
		case len(schemas) <= 1:
			return ctx.Err()
		case time.Since(start) > longestWait:
			return fmt.Errorf("after %s the nodes still have different schemas, %v; see `nodetool describecluster`, then run this again", longestWait, schemas)
		case time.Since(reported) > reportEvery:
			n.cfg.Log.Info("waiting for the nodes to agree on the schema", "schemas", schemas)
			reported = time.Now()
		}
	}
	return ctx.Err()
}

// schemas groups the addresses of the nodes that answer by their schema's version.
func (n *nodes) schemas(ctx context.Context, slow time.Duration) map[string][]string {
	hosts := n.all()
	rows := make([]map[string]any, len(hosts))
	_ = batch.Each(len(hosts), nodesAtOnce, func(i int) (err error) { // a node that fails is left out
		defer time.AfterFunc(slow, func() {
			n.cfg.Log.Info("waiting for a node to say which schema it has", "node", hosts[i].ConnectAddressAndPort())
		}).Stop()
		rows[i], err = n.ask(ctx, hosts[i], `SELECT schema_version FROM system.local`)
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
