package admin

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"viewcount/cassandra/session"
	"viewcount/internal/ground/clock"
)

// The pause between two looks at the cluster doubles from the first to the second, since nodes that were
// away at a server's start tend to follow it soon.
const firstLook, longestLook = 10 * time.Second, 5 * time.Minute

// A Lookout follows, for one server, the settings that keep counts exact.
type Lookout struct {
	cfg      session.Config
	accepted bool
	findings []Finding
}

// Vet looks at the cluster before a server touches it. Unless drift is accepted, it refuses if it sees a node
// with the stock commit log or counter cache.
func Vet(ctx context.Context, cfg session.Config, acceptDrift bool) (*Lookout, error) {
	findings, err := CheckCluster(ctx, cfg)
	if nodes := drifting(findings); err == nil && nodes != nil && !acceptDrift {
		err = fmt.Errorf("a crash can lose or double counts on %s; put `commitlog_sync: batch` (with no commitlog_sync_period) and `counter_cache_size: 0MiB` "+
			"in each node's cassandra.yaml and restart it, or pass --cassandra-accept-drift to run without exact counts", strings.Join(nodes, ", "))
	}
	return &Lookout{cfg, acceptDrift, findings}, err
}

func drifting(findings []Finding) (nodes []string) {
	for _, f := range findings {
		if f.drifts {
			nodes = append(nodes, f.Subject)
		}
	}
	return slices.Compact(nodes)
}

// Start reports what [Vet] found, and then in the background what changes, until ctx ends. It never stops
// the server: that would turn one node's wrong setting into an outage.
func (l *Lookout) Start(ctx context.Context) {
	nodes := promauto.With(l.cfg.Metrics).NewGaugeVec(prometheus.GaugeOpts{
		Name: "viewcount_drifting_nodes", Help: "Cassandra nodes that were last seen with the stock commit log or counter cache.",
	}, []string{"accepted"})
	nodes.WithLabelValues("false")
	report := func(known []Finding) {
		nodes.WithLabelValues(strconv.FormatBool(l.accepted)).Set(float64(len(drifting(l.findings))))
		for _, f := range l.findings {
			switch {
			case slices.Contains(known, f):
			case f.drifts && !l.accepted:
				l.cfg.Log.Error("a Cassandra node can make counts drift, and no server will start until it is set right", "where", f.Subject, "finding", f.Text)
			case f.Verdict == Fail:
				l.cfg.Log.Warn("Cassandra is not set up to keep counts exact", "where", f.Subject, "finding", f.Text)
			case f.Verdict == Unknown:
				l.cfg.Log.Warn("could not check that Cassandra keeps counts exact", "where", f.Subject, "finding", f.Text)
			}
		}
	}
	report(nil)
	go func() {
		for pause := firstLook; clock.Sleep(ctx, pause) == nil; pause = min(2*pause, longestLook) {
			if findings, err := CheckCluster(ctx, l.cfg); err == nil { // an outage has alarms of its own
				findings, l.findings = l.findings, findings
				report(findings)
			}
		}
	}()
}
