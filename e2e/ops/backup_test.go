package ops_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

func backedUp() episode { return episode{"웹툰", "신의 탑", "1화"} }

func countBeforeBackup(t *testing.T, server *apptest.Server) {
	t.Helper()
	server.Call(t, backedUp().increment(), nil)
	if outcome := backedUp().viewOnce(t, server, "before"); outcome != "COUNTED" {
		t.Fatalf("a new key was answered %s", outcome)
	}
}

// expectRestored checks that totals, history and keys came back, and that counting goes on from them.
func expectRestored(t *testing.T, server *apptest.Server) {
	t.Helper()
	e := backedUp()
	e.expect(t, server, 2)
	if outcome := e.viewOnce(t, server, "before"); outcome != "ALREADY_APPLIED" {
		t.Errorf("a key from before the backup was answered %s", outcome)
	}
	server.Call(t, e.increment(), nil)
	e.expect(t, server, 3)

	type history struct{ History []struct{ Views int64 } }
	var data struct {
		It struct {
			history
			Content history
		}
	}
	field := fmt.Sprintf("history(from: %q, to: %q) { views }", time.Now().Add(-time.Hour).Format(time.RFC3339), time.Now().Add(time.Hour).Format(time.RFC3339))
	server.Call(t, e.request("query", "episode", field+" content { "+field+" }"), &data)
	for name, h := range map[string]history{"episode": data.It.history, "content": data.It.Content} {
		var views int64
		for _, day := range h.History {
			views += day.Views
		}
		if views != 3 {
			t.Errorf("the %s's history has %d views, want 3", name, views)
		}
	}
}

// The backup is restored into a new keyspace, since nothing may be dropped on the shared node.
func TestCassandraBackup(t *testing.T) {
	t.Parallel()
	cluster := cassandratest.Shared(t)
	node := cluster.Nodes[0]
	migrate := func(keyspace string) []string {
		return apptest.Migrate(t, "--cassandra-hosts", cluster.Hosts()[0], "--cassandra-keyspace", keyspace, "--cassandra-timeout", "30s")
	}
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	keyspace, restored := cluster.Table(), cluster.Table()
	server := apptest.Serve(t, migrate(keyspace)...)
	countBeforeBackup(t, server)
	must(nil, server.Stop())

	must(node.Nodetool(t.Context(), "snapshot", "--tag", keyspace, keyspace))
	backup := t.TempDir()
	snapshots, _ := filepath.Glob(filepath.Join(node.Dir(), "data", keyspace, "*", "snapshots", keyspace))
	for _, snapshot := range snapshots {
		must(nil, os.CopyFS(filepath.Join(backup, tableOf(filepath.Join(snapshot, "..", ".."))), os.DirFS(snapshot)))
	}

	flags := migrate(restored)
	// The new tables hold a new secret, which is younger than the backup's and would replace it.
	must(nil, cluster.Session().Query("TRUNCATE "+restored+".view_counts_meta").Exec())
	command := regexp.MustCompile("`nodetool (import .*?)`").FindStringSubmatch(readFile(t, "../../docs/operations.md"))
	tables, err := os.ReadDir(backup)
	must(nil, err)
	for _, table := range tables {
		dir := filepath.Join(backup, table.Name())
		if sstables, _ := filepath.Glob(filepath.Join(dir, "*-Data.db")); sstables != nil {
			must(node.Nodetool(t.Context(), strings.Fields(strings.NewReplacer("KEYSPACE", restored, "TABLE", table.Name(), "FOLDER", dir).Replace(command[1]))...))
			if _, err := os.Stat(sstables[0]); err != nil {
				t.Errorf("the restore took files out of the backup: %v", err)
			}
		}
	}
	expectRestored(t, apptest.Serve(t, flags...))
}

// tableOf returns the table whose folder, named TABLE-ID, is dir.
func tableOf(dir string) string {
	table, _, _ := strings.Cut(filepath.Base(dir), "-")
	return table
}
