package cassandra

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gocql/gocql"

	"viewcount/cassandra/admin"
	"viewcount/internal/testkit/cassandratest"
	"viewcount/internal/testkit/storetest"
	"viewcount/views"
)

func TestMain(m *testing.M) { cassandratest.Main(m) }

func newConfig(t *testing.T) Config {
	c := cassandratest.Shared(t)
	return Config{Hosts: c.Hosts(), Keyspace: cassandratest.Keyspace, Table: c.Table(), Timeout: time.Minute}
}

func migrated(t *testing.T, cfg Config) Config {
	t.Helper()
	patient := cfg
	patient.Timeout = 2 * time.Minute // the shared node makes all tests' tables one at a time
	if _, err := admin.Migrate(t.Context(), patient, ""); err != nil {
		t.Fatal(err)
	}
	return cfg
}

func opener(cfg Config) storetest.Opener {
	return func(t *testing.T) views.Store {
		s, err := Open(t.Context(), cfg)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
}

// exec runs plain CQL, in which T stands for the counter table's full name.
func exec(t *testing.T, cfg Config, cql string, args ...any) []map[string]any {
	t.Helper()
	cql = strings.ReplaceAll(cql, " T", " "+cfg.Keyspace+"."+cfg.Table)
	rows, err := cassandratest.Shared(t).Session().Query(cql, args...).Consistency(gocql.One).Iter().SliceMap()
	if err != nil {
		t.Fatalf("%s: %v", cql, err)
	}
	return rows
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want an error with %q", err, text)
		}
	}
}

// connected returns a store that does nothing in the background, and closes with the test.
func connected(t *testing.T, cfg Config) *Store {
	t.Helper()
	s, err := connect(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

const sitesTable = `create table T (service_id text, content_id text, episode_id text, view_count counter,
	primary key (service_id, content_id, episode_id)) with clustering order by (content_id desc, episode_id desc)`

// adopted returns a store around a table that was there first.
func adopted(t *testing.T, create string) Config {
	cfg := newConfig(t)
	exec(t, cfg, create)
	return migrated(t, cfg)
}

// Tables are slow to make, so each test below runs all that needs its kind of store. The suite goes last,
// since it moves the retention limit.

func TestOneShard(t *testing.T) {
	t.Parallel()
	cfg := newKeyspace(t)
	t.Run("a slow read", func(t *testing.T) { slowReadOfTheOnlyNode(t, cfg) })
	t.Run("premise", func(t *testing.T) { onePartitionKeyIsOneCommitLogRecord(t, cfg) })
	storetest.Run(t, opener(cfg))
}

func TestShards(t *testing.T) {
	t.Parallel()
	cfg := newConfig(t)
	cfg.Shards = 4
	migrated(t, cfg)
	cfg.Shards = 5
	_, err := Open(t.Context(), cfg)
	wantError(t, err, "--cassandra-shards is 5", "made with 4")
	cfg.Shards = 0

	t.Run("totals", func(t *testing.T) { checkingTotals(t, cfg) })
	t.Run("another server's rankings", func(t *testing.T) {
		storetest.RunRankings(storetest.NewSite(t, opener(cfg)), storetest.NewSite(t, opener(cfg)), 2, 6)
	})
	t.Run("settling", func(t *testing.T) { settling(t, cfg) })
	t.Run("bidding", func(t *testing.T) { bidding(t, cfg) })
	t.Run("correcting", func(t *testing.T) { correcting(t, cfg) })
	t.Run("sweeping", func(t *testing.T) { sweeping(t, cfg) })
	storetest.Run(t, opener(cfg))
}

func TestAdopted(t *testing.T) {
	t.Parallel()
	cfg := adopted(t, sitesTable)
	_, err := Check(t.Context(), cfg, checking(false))
	storetest.Equal(t, "no totals to check", errors.Is(err, ErrNoTotals), true)
	storetest.Run(t, opener(cfg))
}

func TestWrongSettingsAreNamed(t *testing.T) {
	for want, cfg := range map[string]Config{
		"--cassandra-consistency: counters cannot be kept at \"ANY\"":    {Keyspace: "k", Table: "t", Consistency: "any"},
		"--cassandra-consistency: counters cannot be kept at \"SERIAL\"": {Keyspace: "k", Table: "t", Consistency: "SERIAL"},
		"needs --cassandra-local-dc":                                     {Keyspace: "k", Table: "t", Consistency: "LOCAL_ONE"},
		"--cassandra-table":                                              {Keyspace: "k", Table: `t"; drop`},
		"--cassandra-keyspace":                                           {Table: "t"},
	} {
		_, err := Open(t.Context(), cfg)
		wantError(t, err, want)
	}
}
