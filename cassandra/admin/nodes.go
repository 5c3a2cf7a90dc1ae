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
	Note    Verdict = "note"    // counts are exact, and an outage would cost more than one might think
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
}

// A report is the findings about one subject.
type report struct {
	subject  string
	findings []Finding
}

func (r *report) add(verdict Verdict, format string, args ...any) {
	r.findings = append(r.findings, Finding{r.subject, verdict, fmt.Sprintf(format, args...)})
}

// CheckCluster reports whether each node, and then the keyspace, is set up to keep counts exact.
// It changes nothing.
func CheckCluster(ctx context.Context, cfg session.Config) ([]Finding, error) {
	if err := cfg.Normalize(); err != nil {
		return nil, err
	}
	return checkCluster(ctx, &cfg)
}

// WarnOfFlaws logs what `viewcount check` would fail on.
func WarnOfFlaws(ctx context.Context, c *session.Config) {
	findings, err := checkCluster(ctx, c)
	if err != nil {
		findings = []Finding{{"the cluster", Unknown, err.Error()}}
	}
	for _, f := range findings {
		switch f.Verdict {
		case Fail:
			c.Log.Warn("Cassandra is not set up to keep counts exact", "where", f.Subject, "finding", f.Text)
		case Unknown:
			c.Log.Warn("could not check that Cassandra keeps counts exact", "where", f.Subject, "finding", f.Text)
		default:
		}
	}
}

func checkCluster(ctx context.Context, c *session.Config) ([]Finding, error) {
	db, err := c.ConnectToAsk()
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
		r.add(Fail, "commitlog_sync: %v, so a crash can forget counted views; set batch or group in cassandra.yaml", row["value"])
	}
	// The cache's own size, since its setting is blank by default, and nodetool can overrule it.
	switch row, err := db.Ask(ctx, host, `SELECT capacity_bytes FROM system_views.caches WHERE name = 'counters'`); {
	case err != nil:
		r.add(Unknown, "cannot read the counter cache's size; %s (%v)", needs, err)
	case row["capacity_bytes"] == int64(0):
		r.add(OK, "the counter cache is off")
	default:
		r.add(Fail, "the counter cache is on, and can keep a write that failed; set counter_cache_size: 0MiB in cassandra.yaml")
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
