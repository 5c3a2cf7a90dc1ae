package cassandra

import (
	"fmt"
	"strings"
	"testing"

	"viewcount/cassandra/admin"
	"viewcount/cassandra/layout"
	"viewcount/internal/testkit/cassandratest"
	"viewcount/internal/testkit/storetest"
	"viewcount/views"
)

// newKeyspace returns a store in a keyspace that its migration creates.
func newKeyspace(t *testing.T) Config {
	cfg := newConfig(t)
	cfg.Keyspace, cfg.LocalDC, cfg.Consistency = cfg.Table, "datacenter1", "local_quorum"
	_, err := Open(t.Context(), cfg)
	wantError(t, err, "viewcount migrate")
	_, err = admin.Migrate(t.Context(), cfg, "three")
	wantError(t, err, "--cassandra-replication")

	site := storetest.NewSite(t, opener(migrated(t, cfg)))
	site.Expect(storetest.Keyed(site.View("c", "e"), "k"), views.Counted)
	storetest.Equal(t, "replication", fmt.Sprint(exec(t, cfg, `select replication from system_schema.keyspaces where keyspace_name = ?`, cfg.Keyspace)),
		"[map[replication:map[class:org.apache.cassandra.locator.NetworkTopologyStrategy datacenter1:1]]]")

	elsewhere := cfg
	elsewhere.LocalDC = "elsewhere"
	_, err = Open(t.Context(), elsewhere)
	wantError(t, err, "--cassandra-local-dc", "datacenter1")
	site.Stop()
	return cfg
}

func TestMigrateAdoptsASitesTable(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t)
	exec(t, cfg, `create table T (site text, "Title" text, chapter text, hits counter,
		primary key (site, "Title", chapter)) with clustering order by ("Title" asc, chapter desc) and comment = 'ours'`)
	exec(t, cfg, `update T set hits = hits + 41 where site = ? and "Title" = 'c' and chapter = 'e'`, t.Name())
	schema := func() string {
		return fmt.Sprint(exec(t, cfg, `select id, comment, compaction, compression from system_schema.tables where keyspace_name = ? and table_name = ?`, cfg.Keyspace, cfg.Table))
	}
	before := schema()

	_, err := Open(t.Context(), cfg)
	wantError(t, err, "viewcount migrate", cfg.Table+"_meta")
	sharded := cfg
	sharded.Shards = 2
	_, err = admin.Migrate(t.Context(), sharded, "")
	wantError(t, err, "--cassandra-shards", "one partition")

	typed := cfg
	typed.Table = strings.ToUpper(cfg.Table) // CQL reads it in lower case
	for _, want := range []int{len(layout.Tables()) - 1, 0} {
		created, err := admin.Migrate(t.Context(), typed, "")
		storetest.Equal(t, "the error", err, nil)
		storetest.Equal(t, "tables created", len(created), want)
	}
	storetest.Equal(t, "the site's table", schema(), before)

	site := storetest.NewSite(t, opener(cfg))
	site.Expect(site.View("c", "e"), views.Counted)
	storetest.Equal(t, "the count", site.Count("c", "e"), 42)
	storetest.Equal(t, "the dated part", site.Dated("c", "e"), 1)
	storetest.RunCounts(t, opener(cfg))

	exec(t, cfg, `update T_meta set value = '4' where name = 'format'`)
	_, err = Open(t.Context(), cfg)
	wantError(t, err, `format "4"`)
	_, err = admin.Migrate(t.Context(), cfg, "")
	wantError(t, err, `format "4"`)
}

func TestAnUnconfirmedTableNamesItsCure(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t)
	heal := cassandratest.Shared(t).Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		if !r.Mentions("CREATE TABLE") || !r.Mentions(cfg.Table) {
			return cassandratest.Pass
		}
		r.TimeOut()
		return cassandratest.DropRequest
	})
	defer heal()
	_, err := admin.Migrate(t.Context(), cfg, "")
	wantError(t, err, cfg.Table+"_meta", "run this again", "--cassandra-timeout")
}

func TestTableOfAnotherShapeIsRefused(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t)
	exec(t, cfg, `create table T (content_id text, service_id text, episode_id int, views counter, likes counter, primary key (content_id, service_id, episode_id))`)
	created, err := admin.Migrate(t.Context(), cfg, "")
	storetest.Equal(t, "tables created", len(created), 0)
	_, openErr := Open(t.Context(), cfg)
	for _, err := range []error{err, openErr} {
		wantError(t, err, "lacks view_count", "extra column likes", "episode_id is (int", "content_id is (text, partition key 1)")
	}
}
