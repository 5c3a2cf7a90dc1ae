package ops_test

import (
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

func expectCheck(t *testing.T, code int, flags []string, says ...string) {
	t.Helper()
	result := apptest.Run(t, append([]string{"check"}, flags...)...)
	output := result.Stdout + result.Stderr
	if result.Code != code || slices.ContainsFunc(says, func(s string) bool { return !strings.Contains(output, s) }) {
		t.Errorf("want status %d and %q; got status %d and:\n%s", code, says, result.Code, output)
	}
}

// The shared node has Cassandra's own defaults.
func TestCheckCassandra(t *testing.T) {
	t.Parallel()
	cluster := cassandratest.Shared(t)
	keyspace := cluster.Table()
	flags := []string{"--cassandra-hosts", cluster.Hosts()[0], "--cassandra-keyspace", keyspace, "--cassandra-timeout", "30s"}
	expectCheck(t, 1, flags, "FAIL    commitlog_sync: periodic", "FAIL    the counter cache is on", "note    the trie index is off", "FAIL    it does not exist; run `viewcount migrate`")

	apptest.Migrate(t, flags...)
	expectCheck(t, 1, flags, "ok      durable_writes is on", "note    QUORUM needs 1 of 1 replicas", "ok      read repair is on")

	for _, cql := range []string{"ALTER TABLE " + keyspace + ".view_counts WITH read_repair = 'NONE'", "ALTER KEYSPACE " + keyspace + " WITH durable_writes = false"} {
		if err := cluster.Session().Query(cql).Exec(); err != nil {
			t.Fatal(err)
		}
	}
	flaws := []string{"commitlog_sync: periodic", "the counter cache is on", "durable_writes is off", "view_counts has read_repair = 'NONE'"}
	expectCheck(t, 1, flags, flaws...)
	logs := apptest.Serve(t, flags...).Logs()
	for _, flaw := range flaws {
		if !strings.Contains(logs, flaw) {
			t.Errorf("the server did not warn that %s:\n%s", flaw, logs)
		}
	}
}

func TestCheckEmbedded(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	flags := []string{"--data-dir", dir}
	expectCheck(t, 1, flags, "there is no store in")
	if _, err := os.Stat(dir); err == nil {
		t.Error("check made the folder")
	}

	server := apptest.Serve(t, flags...)
	countBeforeBackup(t, server)
	expectCheck(t, 1, flags, "if a server has it open")
	server.Kill()
	expectCheck(t, 0, flags, "records can be read", "checks pass.")

	tables, _ := filepath.Glob(filepath.Join(dir, "*.sst"))
	if tables == nil {
		t.Fatal("the store has no table file to damage")
	}
	data, err := os.ReadFile(tables[0])
	if err == nil {
		data[10] ^= 1
		err = os.WriteFile(tables[0], data, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	expectCheck(t, 1, flags, "FAIL    it is damaged")
}

// It is not parallel, since it hides the node's settings from every server of the package.
func TestAStockNodeStopsANewServerAndAlarmsARunningOne(t *testing.T) {
	cluster := cassandratest.Shared(t)
	flags := append(apptest.Cassandra(t), "--cassandra-timeout", "30s", "--cassandra-accept-drift=false")
	server, err := apptest.Binary(t).Serve(t.Context(), flags...)
	if err == nil {
		server.Kill()
		t.Fatal("a server started on a stock node")
	}
	for _, want := range []string{"node 127.0.0.1:", "commitlog_sync: batch", "counter_cache_size: 0MiB", "cassandra.yaml", "--cassandra-accept-drift"} {
		if !strings.Contains(err.Error(), want) {
			t.Errorf("the refusal lacks %q: %v", want, err)
		}
	}

	show := cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		if !r.Mentions("system_views") {
			return cassandratest.Pass
		}
		r.TimeOut()
		return cassandratest.DropRequest
	})
	defer show()
	server = apptest.Serve(t, flags...)
	drifting := func() float64 {
		metrics, _ := server.Metrics(t.Context())
		return metrics[`viewcount_drifting_nodes{accepted="false"}`]
	}
	if logs := server.Logs(); drifting() != 0 || !strings.Contains(logs, "could not check") {
		t.Errorf("a server that could not look has %v nodes drifting, and logged:\n%s", drifting(), logs)
	}
	show()
	apptest.Eventually(t, "the server raises an alarm", func() bool {
		time.Sleep(200 * time.Millisecond)
		return drifting() == 1 && strings.Contains(server.Logs(), `"level":"ERROR","msg":"a Cassandra node can make counts drift`)
	})
	if outcome, err := (episode{"webtoon", "tower", "1"}).view(t.Context(), server); outcome != "COUNTED" || server.Status(t.Context(), "/readyz") != http.StatusOK {
		t.Errorf("after the alarm the server is not ready, or answered a view with %q, %v", outcome, err)
	}
}
