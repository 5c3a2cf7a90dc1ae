package transfer_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

// view counts one of content's episode 1, and returns the outcome, or "" if none came.
func (s site) view(content, key string) string {
	response, _ := s.Post(s.t.Context(), apptest.Request{Token: token, Query: fmt.Sprintf(
		`mutation { incrementViews(views: [{serviceId: "tv", contentId: %q, episodeId: "1", idempotencyKey: %q}]) { outcome } }`, content, key)})
	var data struct{ IncrementViews [1]struct{ Outcome string } }
	_ = json.Unmarshal(response.Data, &data) // no data is no outcome
	return data.IncrementViews[0].Outcome
}

func (s site) expectView(content, key, want string) {
	s.t.Helper()
	if got := s.view(content, key); got != want {
		s.t.Fatalf("the key %q was answered %q, not %s", key, got, want)
	}
}

// A move follows "Move with reshard" in the manual.
type move struct {
	t         *testing.T
	cluster   *cassandratest.Cluster
	old, next string // tables
}

func newMove(t *testing.T) move {
	cluster := cassandratest.Shared(t)
	return move{t, cluster, cluster.Table(), cluster.Table()}
}

func (m move) flags(table string, more ...string) []string {
	return slices.Concat(apptest.CassandraFlags(m.cluster, table), []string{"--cassandra-timeout", "30s", "--cassandra-resend-after", "1s"}, more)
}

func (m move) reshard(ok bool, want, table string, args ...string) {
	m.t.Helper()
	got := apptest.Run(m.t, slices.Concat([]string{"reshard"}, args, m.flags(table))...)
	if (got.Code == 0) != ok || !strings.Contains(got.Stdout+got.Stderr, want) {
		m.t.Fatalf("reshard %s: want %q, got %+v", args, want, got)
	}
}

func (m move) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// drop loses the old store's counter batches that name a content, and tells the server so if timeOut.
func (m move) drop(content string, timeOut bool) (dropped *atomic.Bool, heal func()) {
	dropped = new(atomic.Bool)
	heal = sync.OnceFunc(m.cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		if !r.Mentions(m.old) || !r.Mentions("batches") || r.Kind != cassandratest.Batch || !r.Carries(content) {
			return cassandratest.Pass
		}
		if dropped.Store(true); timeOut {
			r.TimeOut()
		}
		return cassandratest.DropRequest
	}))
	m.t.Cleanup(heal)
	return dropped, heal
}

func TestALiveSiteMovesToMoreShards(t *testing.T) {
	t.Parallel()
	m := newMove(t)
	old := serve(t, append(apptest.Migrate(t, m.flags(m.old)...), "--unique-viewers", "UTC")...)
	_, file := fortnight()
	old.imports(file)
	const clearing = `mutation { clearViews(serviceId: "tv", contentId: "c1", episodeId: "1", reason: "fake", idempotencyKey: "clear") { at views } }`
	const hiding = `mutation { setHidden(serviceId: "tv", contentId: "c2", hidden: %t, reason: "a dispute") { kind } }`
	const viewing = `mutation { incrementView(serviceId: "radio", contentId: "a", episodeId: "%d", viewerId: %q) { outcome } }`
	cleared := old.ask(clearing)
	old.ask(fmt.Sprintf(hiding, true))
	old.ask(fmt.Sprintf(viewing, 1, "kim"))
	old.ask(fmt.Sprintf(viewing, 1, "lee"))

	// A reader sends each view until it is answered, to whichever server has the traffic.
	var balancer atomic.Pointer[site]
	var answered atomic.Int64
	var stopping atomic.Bool
	var reader sync.WaitGroup
	balancer.Store(&old)
	reader.Go(func() {
		for ; !stopping.Load() && t.Context().Err() == nil; time.Sleep(20 * time.Millisecond) {
			if n := answered.Load(); balancer.Load().view(fmt.Sprint("live", n%8), fmt.Sprint("key", n)) != "" {
				answered.Add(1)
			}
		}
	})
	t.Cleanup(reader.Wait)
	traffic := func() {
		from := answered.Load()
		apptest.Eventually(t, "views are counted", func() bool { return answered.Load() > from+8 })
	}

	traffic()
	m.reshard(false, "is in use", m.old, "begin", m.old, "--cassandra-shards", "1")
	m.reshard(false, "was not made by", m.old, "finish")
	for range 2 {
		m.reshard(true, "is ready", m.next, "begin", m.old, "--cassandra-shards", "4")
	}
	next := serve(t, m.flags(m.next, "--unique-viewers", "UTC")...)
	first := old.export("--history")
	next.imports(first)
	traffic()

	var late sync.Once
	heal := m.cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		if r.Mentions(m.next + `_keys" (key_hash, claim) VALUES (?, ?) USING`) {
			late.Do(func() { old.view("live0", "meanwhile") })
		}
		return cassandratest.Pass
	})
	m.reshard(false, "took writes meanwhile", m.next, "finish")
	heal()

	m.must(old.Stop())
	m.reshard(true, "Copied", m.next, "finish")
	m.must(next.Restart(t.Context()))
	balancer.Store(&next)
	traffic()
	m.must(old.Restart(t.Context()))
	next.replaces(true, first, old.export("--history"))
	stopping.Store(true)
	reader.Wait()

	want := map[string]int64{"live0": 1}
	for n := range answered.Load() {
		want[fmt.Sprint("live", n%8)]++
		next.expectView(fmt.Sprint("live", n%8), fmt.Sprint("key", n), "ALREADY_APPLIED")
	}
	next.expectView("live0", "meanwhile", "ALREADY_APPLIED")
	next.imports(file, "nothing was added")
	for content, views := range want {
		next.answers(fmt.Sprintf(`{ content(serviceId: "tv", contentId: %q) { viewCount views(from: %q, to: %q) } }`, content, daysAgo(1), daysAgo(-1)),
			fmt.Sprintf(`{"content":{"viewCount":%d,"views":%[1]d}}`, views))
	}
	imported := func(s site) []string {
		return slices.DeleteFunc(slices.Collect(strings.Lines(s.export("--history"))), func(line string) bool { return strings.HasPrefix(line, "tv,live") })
	}
	if got := imported(next); len(got) < 500 || !slices.Equal(got, imported(old)) {
		t.Errorf("the history differs from the old store's:\n%.1000s", strings.Join(got, ""))
	}

	if again := next.ask(clearing); again != cleared {
		t.Errorf("a correction that gave %s gave %s when it was sent again", cleared, again)
	}
	if got := next.ask(`{ topContents(serviceId: "tv", period: ALL_TIME) { entries { content { contentId } } } }`); strings.Contains(got, `"c2"`) || !strings.Contains(got, `"c3"`) {
		t.Errorf("c2 alone is hidden, and the ranking is %s", got)
	}
	next.ask(fmt.Sprintf(viewing, 2, "kim"))
	next.answers(fmt.Sprintf(`{ content(serviceId: "radio", contentId: "a") { viewCount uniqueViewers(from: %q, to: %q) } }`, daysAgo(1), daysAgo(-1)),
		`{"content":{"viewCount":3,"uniqueViewers":2}}`)

	// A repeat undoes nothing that the new store has done since.
	next.ask(fmt.Sprintf(hiding, false))
	m.reshard(true, "Copied", m.next, "finish")
	next.ask(fmt.Sprintf(hiding, true))
	next.answers(`{ corrections(serviceId: "tv", contentId: "c2") { nodes { kind } } }`, `{"corrections":{"nodes":[{"kind":"HIDE"},{"kind":"SHOW"},{"kind":"HIDE"}]}}`)
}

func TestAMoveFromTheFirstReleaseKeepsJustTheKeysThatCounted(t *testing.T) {
	t.Parallel()
	m, release := newMove(t), apptest.Release(t)
	m.must(release.Migrate(t.Context(), m.flags(m.old)...))
	server := release.Start(t, m.flags(m.old, "--admin-token", token)...)
	old := site{server, t, server.URL}
	m.reshard(true, "is ready", m.next, "begin", m.old, "--cassandra-shards", "3")

	// The server dies with one write open, and another of which only the key is claimed.
	old.expectView("whole", "whole", "COUNTED")
	_, healOpen := m.drop("left-open", true)
	old.expectView("left-open", "left-open", "PENDING")
	claimed, healClaimed := m.drop("only-claimed", false)
	var sending sync.WaitGroup
	sending.Go(func() { old.view("only-claimed", "only-claimed") })
	apptest.Eventually(t, "a key is claimed", claimed.Load)
	old.Kill()
	sending.Wait()
	healOpen()
	healClaimed()
	m.reshard(false, "not settled", m.next, "finish")

	m.must(old.Restart(t.Context()))
	apptest.Eventually(t, "the write is settled", func() bool {
		time.Sleep(time.Second) // each try starts a program
		return apptest.Run(t, append([]string{"reshard", "finish"}, m.flags(m.next)...)...).Code == 0
	})
	next := serve(t, m.flags(m.next)...)
	next.imports(old.export("--history"))
	next.expectView("whole", "whole", "ALREADY_APPLIED")
	next.expectView("left-open", "left-open", "ALREADY_APPLIED")
	next.expectView("only-claimed", "only-claimed", "COUNTED")
	next.exports(header + "\ntv,whole,1,1\ntv,left-open,1,1\ntv,only-claimed,1,1\n")
}

func TestAReshardWaitsOnlyUntilADeadServersJournalIsCounted(t *testing.T) {
	t.Parallel()
	m := newMove(t)
	old := serve(t, append(apptest.Migrate(t, m.flags(m.old)...), "--defer-window", "30s")...)
	m.reshard(true, "is ready", m.next, "begin", m.old, "--cassandra-shards", "2")
	const deferring = `mutation { incrementViews(views: [{serviceId: "tv", contentId: "a", episodeId: "1", idempotencyKey: "k"}]%s) { outcome } }`
	old.answers(fmt.Sprintf(deferring, ", deferred: true"), `{"incrementViews":[{"outcome":"ACCEPTED"}]}`)
	old.Kill()
	m.reshard(false, "not settled", m.next, "finish")
	m.must(old.Restart(t.Context()))
	apptest.Eventually(t, "the journal is counted", func() bool {
		time.Sleep(3 * time.Second) // each try starts a program
		return apptest.Run(t, append([]string{"reshard", "finish"}, m.flags(m.next)...)...).Code == 0
	})
	serve(t, m.flags(m.next)...).answers(fmt.Sprintf(deferring, ""), `{"incrementViews":[{"outcome":"ALREADY_APPLIED"}]}`)
}
