package httpapi

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/cassandra"
	"viewcount/cassandra/admin"
	"viewcount/internal/testkit/cassandratest"
	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views/core"
)

func TestStatementsThatReachCassandra(t *testing.T) {
	cluster := cassandratest.Shared(t)
	cfg := cassandra.Config{Hosts: cluster.Hosts(), Keyspace: cassandratest.Keyspace, Table: cluster.Table(), Timeout: time.Minute}
	_, err := admin.Migrate(t.Context(), cfg, "")
	storetest.Equal(t, "migrating", err, nil)
	store, err := cassandra.Open(t.Context(), cfg)
	storetest.Equal(t, "opening", err, nil)
	s := newSiteOn(t, store, core.Options{}, Options{}) // reads are not shared, so the dataloaders alone group them
	s.post(`mutation { incrementViews(views: [` + texttest.Repeat(100, `{serviceId: "s", contentId: "c#", episodeId: "e"}`) + `]) { outcome } }`)

	var tuples, totals, others atomic.Int64
	defer cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		switch {
		case r.Mentions(cfg.Table + `_totals" `):
			totals.Add(1)
		case !r.Mentions(cfg.Table + `" `):
		case r.Mentions("WHERE service_id = ? AND (content_id, episode_id) IN ?"):
			tuples.Add(1)
		default:
			others.Add(1)
		}
		return cassandratest.Pass
	})()

	const keys, ids = `query($k: [EpisodeKey!]!) `, `query($c: [ID!]!) `
	entities := keyList(200)
	for _, key := range entities {
		key["__typename"], key["serviceId"] = "Episode", "s"
	}
	variables := map[string]any{"e": keyList(200), "r": entities, "k": keyList(100), "c": strings.Fields(texttest.Repeat(100, "c#"))}
	for _, tt := range []struct {
		name, query            string
		ones                   int // counts of 1 in the answer
		tuples, totals, others int64
	}{
		{"100 episodes", keys + `{ episodes(serviceId: "s", keys: $k) { n: viewCount } }`, 100, 1, 0, 0},
		{"100 totals", ids + `{ contents(serviceId: "s", contentIds: $c) { n: viewCount } }`, 100, 0, 1, 0},
		{"ids alone", keys + `{ episodes(serviceId: "s", keys: $k) { id content { id } } }`, 0, 0, 0, 0},
		{"fragments and nested contents", keys + `{ episodes(serviceId: "s", keys: $k) { ...e m: viewCount } } fragment e on Episode { n: viewCount content { n: viewCount } }`, 300, 1, 1, 0},
		{"chosen episodes", ids + `{ contents(serviceId: "s", contentIds: $c) { n: viewCount(episodeIds: ["e", "f"]) } }`, 100, 2, 0, 0},
		{"pages and their contents", `{ contents(serviceId: "s", contentIds: ["c1", "c2", "c3"]) { episodes { nodes { n: viewCount content { n: viewCount } } } } }`, 6, 0, 1, 3},
		{"200 keys", `query($e: [EpisodeKey!]!) { episodes(serviceId: "s", keys: $e) { n: viewCount } }`, 100, 2, 0, 0},
		{"200 entities", `query($r: [_Any!]!) { _entities(representations: $r) { ... on Episode { n: viewCount } } }`, 100, 2, 0, 0},
		{"two services", keys + `{ a: episodes(serviceId: "s", keys: $k) { n: viewCount } b: episodes(serviceId: "t", keys: $k) { n: viewCount } }`, 100, 2, 0, 0},
		{"one count twice", `{ episode(serviceId: "s", contentId: "c1", episodeId: "e") { a: viewCount b: viewCount } }`, 2, 1, 0, 0},
		{"aliased sets", `{ content(serviceId: "s", contentId: "c1") {` + texttest.Repeat(40, `a#x: viewCount(episodeIds: ["e", "#"])`) + `} }`, 40, 1, 0, 0},
		{"aliases beside a failure", `{` + texttest.Repeat(30, `a#: episode(serviceId: "s", contentId: "c#", episodeId: "e") { n: viewCount content { n: viewCount } }`) +
			`__typename bad: topContents(serviceId: "") { asOf } worse: topContents(serviceId: "s", period: ALL_TIME) @skip(if: true) { asOf } }`, 60, 1, 1, 0},
		{"100 aliases", `{` + texttest.Repeat(100, `a#: episode(serviceId: "s", contentId: "c#", episodeId: "e") { n: viewCount }`) + `}`, 100, 1, 0, 0},
		{"100 aliased totals", `{` + texttest.Repeat(100, `a#: content(serviceId: "s", contentId: "c#") { n: viewCount }`) + `}`, 100, 0, 1, 0},
	} {
		start := time.Now()
		got := s.do(http.MethodPost, "/graphql", payload(tt.query, variables)).body
		_, data, _ := strings.Cut(got, `"data":`)
		storetest.Equal(t, tt.name+": counts of 1", strings.Count(data, `":1`), tt.ones)
		// The driver sends a read once more if it has waited a second for it.
		sends := int64(1)
		if time.Since(start) >= time.Second {
			sends = 2
		}
		within := func(n, want int64) bool { return n >= want && n <= want*sends }
		if a, b, c := tuples.Swap(0), totals.Swap(0), others.Swap(0); !within(a, tt.tuples) || !within(b, tt.totals) || !within(c, tt.others) {
			t.Errorf("%s took %d tuple reads, %d reads of totals and %d others", tt.name, a, b, c)
		}
	}
}
