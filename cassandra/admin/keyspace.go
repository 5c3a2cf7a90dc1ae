package admin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gocql/gocql"

	"viewcount/cassandra/session"
)

// checkKeyspace reports on what the schema decides for every node.
func checkKeyspace(ctx context.Context, db *session.Session) []Finding {
	c := db.Config
	r := report{subject: "keyspace " + c.Keyspace}
	query := func(cql string) *gocql.Query {
		return db.Query(cql+` WHERE keyspace_name = ?`, c.Keyspace).WithContext(ctx).Consistency(gocql.One)
	}
	var durable bool
	var replication map[string]string
	switch err := query(`SELECT durable_writes, replication FROM system_schema.keyspaces`).Scan(&durable, &replication); {
	case errors.Is(err, gocql.ErrNotFound):
		r.add(Fail, "it does not exist; run `viewcount migrate`")
		return r.findings
	case err != nil:
		r.add(Unknown, "cannot read its settings (%v)", err)
		return r.findings
	case durable:
		r.add(OK, "durable_writes is on")
	default:
		r.add(Fail, `durable_writes is off, so a crash forgets counted views; run ALTER KEYSPACE "%s" WITH durable_writes = true`, c.Keyspace)
	}
	checkReplication(c, &r, replication, db.PerDataCentre())

	rows, err := query(`SELECT table_name, read_repair FROM system_schema.tables`).Iter().SliceMap()
	rows = slices.DeleteFunc(rows, func(row map[string]any) bool {
		name, _ := row["table_name"].(string)
		return name != c.Table && !strings.HasPrefix(name, c.Table+"_")
	})
	sound := len(r.findings)
	for _, row := range rows {
		if row["read_repair"] != "BLOCKING" {
			r.add(Fail, `%s has read_repair = '%s', so a write that reached one replica may never reach the rest; run ALTER TABLE "%s"."%[1]s" WITH read_repair = 'BLOCKING'`,
				row["table_name"], row["read_repair"], c.Keyspace)
		}
	}
	switch {
	case err != nil:
		r.add(Unknown, "cannot read its tables' read_repair (%v)", err)
	case len(rows) == 0:
		r.add(Fail, "it has no table %s; run `viewcount migrate`", c.Table)
	case len(r.findings) == sound:
		r.add(OK, "read repair is on")
	}
	return r.findings
}

// checkReplication judges a keyspace's replication against the nodes in each data centre, and the
// consistency level.
func checkReplication(c *session.Config, r *report, replication map[string]string, nodes map[string]int) {
	const anywhere = "replication_factor" // SimpleStrategy's one option
	local := strings.HasPrefix(c.Consistency, "LOCAL_")
	room := maps.Clone(nodes)
	for _, size := range nodes {
		room[anywhere] += size
	}
	var total, largest int
	factors := map[string]int{}
	for _, place := range slices.Sorted(maps.Keys(replication)) {
		if place == "class" {
			continue
		}
		factor, err := strconv.Atoi(replication[place])
		switch {
		case err != nil:
			r.add(Fail, "%s: %s is transient replication, which counters cannot use; give a whole number", place, replication[place])
			return
		case factor > room[place]:
			r.add(Fail, "%s: %d needs more nodes than the %d there are, and open writes are settled only when every replica answers; lower it, or add nodes", place, factor, room[place])
			return
		}
		factors[place], total, largest = factor, total+factor, max(largest, factor)
	}

	_, simple := factors[anywhere]
	replicas := total // those that the level counts
	if local && !simple {
		replicas = factors[c.LocalDC]
	}
	needed := map[string]int{"ONE": 1, "TWO": 2, "THREE": 3, "QUORUM": replicas/2 + 1, "ALL": replicas}[strings.TrimPrefix(c.Consistency, "LOCAL_")]
	switch {
	case simple && local && len(nodes) > 1:
		r.add(Fail, "SimpleStrategy ignores data centres, so %s may find no replica; use NetworkTopologyStrategy", c.Consistency)
		return
	case replicas == 0 || needed > replicas:
		r.add(Fail, "%s cannot be met by the %d replicas that count towards it; raise the replication, or change --cassandra-consistency or --cassandra-local-dc", c.Consistency, replicas)
		return
	case 2*needed <= replicas:
		r.add(Fail, "%s reads %d of %d replicas, and can miss a counted view; set --cassandra-consistency to QUORUM or LOCAL_QUORUM", c.Consistency, needed, replicas)
	case needed == replicas:
		r.add(Note, "%s needs %d of %d replicas, so counting stops when a node does; 3 replicas at a quorum spare one", c.Consistency, needed, replicas)
	default:
		r.add(OK, "%s needs %d of %d replicas", c.Consistency, needed, replicas)
	}
	if largest < total && total-largest <= total/2 {
		r.add(Note, "keys need %d of all %d replicas, so losing a data centre can stop views that carry an idempotencyKey, and imports; a third of equal size prevents that", total/2+1, total)
	}
}
