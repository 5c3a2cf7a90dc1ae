package corrections_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

// The site follows "Move with reshard" in the manual, and its server dies in a clearing between steps 2 and 3.
func TestAKilledClearingLeavesNoFalseRowAndNoFalseCount(t *testing.T) {
	t.Parallel()
	const views = 2700 // three parts of a plan
	old, next := newSite(t, program(t)), unmadeSite(t, program(t))
	server := old.serve()
	old.succeeds(old.through(server, "import", old.history("long", 1, views)))
	old.view(server, "tv", "kept", "1", "")
	old.succeeds(next.run("reshard", "begin", old.table, "--cassandra-shards", "2"))
	successor := next.serve()
	first := old.succeeds(old.through(server, "export", "--history"))
	next.succeeds(next.through(successor, "import", next.file(first)))

	// The first part lands, and nothing after it.
	var parts atomic.Int64
	var killed atomic.Bool
	heal := old.cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		if r.Kind != cassandratest.Batch || !r.Mentions(old.table+"_receipts") {
			return cassandratest.Pass
		}
		if r.Mentions(old.table + countsBatch) {
			parts.Add(1)
		}
		if parts.Load() < 2 {
			return cassandratest.Pass
		}
		if killed.Load() {
			r.TimeOut()
		}
		return cassandratest.DropRequest
	})
	defer heal()
	asked := old.background(func() { old.post(server, clearing("tv", "long", "long"), new(any)) })
	apptest.Eventually(t, "the second part is sent", func() bool { return parts.Load() > 1 })
	server.Kill()
	killed.Store(true)
	<-asked

	server = old.serve("--cassandra-timeout", "5s")
	if n := old.count(server, "long"); n <= 0 || n >= views {
		t.Fatalf("the clearing was not cut short: the count is %d", n)
	}
	if export := old.through(server, "export", "--history"); export.Code == 0 {
		t.Errorf("an export passed half a clearing off as whole, with %d rows", strings.Count(export.Stdout, "\ntv,long,"))
	}
	server.Kill()
	heal()
	old.must(successor.Stop())

	if finish := next.run("reshard", "finish"); finish.Code != 0 {
		if !strings.Contains(finish.Stderr, "server") {
			t.Errorf("the refusal does not advise starting a server: %+v", finish)
		}
		old.must(server.Restart(t.Context()))
		apptest.Eventually(t, "that server has finished the clearing", func() bool {
			time.Sleep(3 * time.Second) // each try starts a program
			return next.run("reshard", "finish").Code == 0
		})
	}
	next.must(successor.Restart(t.Context()))
	old.must(server.Restart(t.Context()))
	for s, server := range map[*site]*apptest.Server{&old: server, &next: successor} {
		if n := s.correct(server, clearing("tv", "long", "long")); n != views {
			t.Errorf("the clearing is on record with %d views, want %d", n, views)
		}
	}
	last := old.succeeds(old.through(server, "export", "--history"))
	next.succeeds(next.through(successor, "import", next.file(last), "--replaces", next.file(first)))
	for s, server := range map[*site]*apptest.Server{&old: server, &next: successor} {
		s.expect(server, "long", dated(0))
		s.expect(server, "kept", dated(1))
	}
}
