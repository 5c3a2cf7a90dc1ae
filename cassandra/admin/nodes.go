package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/gocql/gocql"

	"viewcount/cassandra/session"
	"viewcount/internal/ground/batch"
)

// A Verdict says what a [Finding] means for exact counts.
type Verdict string

// The verdicts.
const (
	OK      Verdict = "ok"
	Note    Verdict = "note"    // counts are exact, and something costs more than it need
	Fail    Verdict = "FAIL"    // counts can go wrong
	Unknown Verdict = "UNKNOWN" // it could not be looked at
)

// Passes is false for a flaw, and for what could not be looked at.
func (v Verdict) Passes() bool { return v == OK || v == Note }

// A Finding is one thing that was checked.
type Finding struct {
	Subject string // a node or a keyspace
	Verdict Verdict
	Text    string // what was found, and the cure if it needs one

	drifts bool // a server refuses to start over it
}

// A report is the findings about one subject.
type report struct {
	subject  string
	findings []Finding
}

func (r *report) add(verdict Verdict, format string, args ...any) {
	r.findings = append(r.findings, Finding{r.subject, verdict, fmt.Sprintf(format, args...), false})
}

func (r *report) addDrift(format string, args ...any) {
	r.findings = append(r.findings, Finding{r.subject, Fail, fmt.Sprintf(format, args...), true})
}

// CheckCluster reports whether each node, and then the keyspace, is set up to keep counts exact.
// It changes nothing.
func CheckCluster(ctx context.Context, cfg session.Config) ([]Finding, error) {
	if err := cfg.Normalize(); err != nil {
		return nil, err
	}
	db, err := cfg.ConnectToAsk()
	if err != nil {
		return nil, err
	}
	defer db.Close()
	hosts := db.Nodes()
	findings := make([][]Finding, len(hosts))
	err = batch.Each(len(hosts), session.NodesAtOnce, func(i int) error {
		findings[i] = checkNode(ctx, db, hosts[i])
		return ctx.Err()
	})
	return append(slices.Concat(findings...), checkKeyspace(ctx, db)...), err
}

func checkNode(ctx context.Context, db *session.Session, host *gocql.HostInfo) []Finding {
	r := report{subject: fmt.Sprintf("node %s in %s", host.ConnectAddressAndPort(), host.DataCenter())}
	local, err := db.Ask(ctx, host, `SELECT * FROM system.local`)
	if err != nil {
		r.add(Unknown, "cannot ask it: %v", err)
		return r.findings
	}
	if other := otherProduct(local); other != "" {
		r.add(Fail, "it is %s, which does not apply a counter batch over two tables as one mutation, so a lost answer cannot be settled exactly; use Apache Cassandra", other)
		return r.findings
	}
	r.add(OK, "Cassandra %v", local["release_version"])

	const needs = "that needs Cassandra 4.0 or later, and a login with SELECT on system_views"
	switch row, err := db.Ask(ctx, host, `SELECT value FROM system_views.settings WHERE name = 'commitlog_sync'`); {
	case err != nil:
		r.add(Unknown, "cannot read commitlog_sync; %s (%v)", needs, err)
	case row["value"] == "batch" || row["value"] == "group":
		r.add(OK, "commitlog_sync: %v", row["value"])
	default:
		r.addDrift("commitlog_sync: %v, so a crash can forget counted views; set batch or group in cassandra.yaml", row["value"])
	}
	// The cache's own size, since its setting is blank by default, and nodetool can overrule it.
	switch row, err := db.Ask(ctx, host, `SELECT capacity_bytes FROM system_views.caches WHERE name = 'counters'`); {
	case err != nil:
		r.add(Unknown, "cannot read the counter cache's size; %s (%v)", needs, err)
	case row["capacity_bytes"] == int64(0):
		r.add(OK, "the counter cache is off")
	default:
		r.addDrift("the counter cache is on, and can keep a write that failed; set counter_cache_size: 0MiB in cassandra.yaml")
	}
	switch row, err := db.Ask(ctx, host, `SELECT value FROM system_views.settings WHERE name = 'sstable.selected_format'`); {
	case err != nil: // Cassandra 4 has no choice of index
	case row["value"] == "bti":
		r.add(OK, "the trie index is on")
	default:
		r.add(Note, "the trie index is off, so reads and views cost more; set sstable: {selected_format: bti}, column_index_size: 4KiB and storage_compatibility_mode: NONE in cassandra.yaml")
	}
	return r.findings
}

// otherProduct names what speaks CQL in Cassandra's place, from its row of system.local, or returns "".
func otherProduct(local map[string]any) string {
	if _, ok := local["supported_features"]; ok {
		return "ScyllaDB"
	}
	if partitioner, _ := local["partitioner"].(string); local["cluster_name"] == "Amazon Keyspaces" || strings.HasPrefix(partitioner, "com.amazonaws.") {
		return "Amazon Keyspaces"
	}
	return ""
}
