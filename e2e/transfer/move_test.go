package transfer_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

const moved = "has all that the old one has"

func moveArgs(state string, store []string) []string {
	return slices.Concat([]string{"move", "--state", state}, store)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The site goes through each of the stores in turn, and has traffic during each first run.
func TestAMoveLosesNothing(t *testing.T) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) { testMoves(t, apptest.Embedded(t)) })
	t.Run("cassandra", func(t *testing.T) {
		m := newMove(t)
		testMoves(t, apptest.Migrate(t, m.flags(m.old)...), m.flags(m.next, "--cassandra-shards", "3"), apptest.Embedded(t))
	})
}

func testMoves(t *testing.T, stores ...[]string) {
	settings := []string{"--tag", "country=KR,JP", "--unique-viewers", "UTC"}
	old := serve(t, settings...)
	_, file := fortnight()
	old.imports(file)
	old.imports(header + ",at,tag_country\ntv,c1,1,5," + slotsAgo(200) + ",KR\ntv,c1,1,50,,\n")
	old.run(true, []string{"describe", save(t, "service_id,content_id,name,groups\ntv,c1,달빛,kim\ntv,c3,Tower,\n")})
	const clearing = `mutation { clearViews(serviceId: "tv", contentId: "c4", episodeId: "1", reason: "fake", idempotencyKey: "clear") { id at views } }`
	const viewing = `mutation { incrementView(serviceId: "radio", contentId: "a", episodeId: "1", viewerId: "kim", idempotencyKey: %q) { outcome } }`
	cleared := old.ask(clearing)
	old.ask(`mutation { setHidden(serviceId: "tv", contentId: "c2", hidden: true, reason: "a dispute") { kind } }`)
	old.ask(fmt.Sprintf(`mutation { closeStatement(serviceId: "tv", name: "week", from: %q, to: %q) { digest } }`, slotsAgo(900), slotsAgo(100)))
	old.ask(fmt.Sprintf(viewing, "first"))
	old.ask(fmt.Sprintf(viewing, "repeat"))
	everything := fmt.Sprintf(`{
		topContents(serviceId: "tv", period: ALL_TIME) { entries { content { contentId name viewCount } } }
		corrections(serviceId: "tv") { nodes { id kind views } }
		content(serviceId: "radio", contentId: "a") { uniqueViewers(from: %q, to: %q) } }`, daysAgo(1), daysAgo(-1))
	w := newWarehouse(old)
	w.load("before the move")

	var sent atomic.Int64
	for i, store := range stores {
		args := moveArgs(filepath.Join(t.TempDir(), "state"), store)
		var stopping atomic.Bool
		var reader sync.WaitGroup
		reader.Go(func() {
			for ; !stopping.Load() && t.Context().Err() == nil; time.Sleep(50 * time.Millisecond) {
				if n := sent.Load(); old.view(fmt.Sprint("live", n%4), fmt.Sprint("key", n)) != "" {
					sent.Add(1)
				}
			}
		})
		t.Cleanup(reader.Wait)
		old.run(true, args, "Compared")
		stopping.Store(true)
		reader.Wait()
		old.expectView("late", fmt.Sprint("late", i), "COUNTED")
		old.clear("c5", fmt.Sprint(i), fmt.Sprint("between", i))
		old.run(true, []string{"describe", "--clear-empty", save(t, "service_id,content_id,name\ntv,c3,\n")})
		old.run(true, args, moved, "the counts are the same")

		next := serve(t, slices.Concat(store, settings)...)
		next.exports(old.export("--history"), "--history")
		next.answers(everything, old.ask(everything))
		statement := []string{"statement", "week", "--service", "tv"}
		if got, want := next.run(true, statement).Stdout, old.run(true, statement).Stdout; got != want || len(got) < 500 {
			t.Errorf("the statement was\n%.500s\nand is\n%.500s", want, got)
		}
		for n := range sent.Load() {
			next.expectView(fmt.Sprint("live", n%4), fmt.Sprint("key", n), "ALREADY_APPLIED")
		}
		next.expectView("late", fmt.Sprint("late", i), "ALREADY_APPLIED")
		next.answers(fmt.Sprintf(viewing, "repeat"), `{"incrementView":{"outcome":"REPEAT_VIEW"}}`)
		next.answers(clearing, cleared)
		next.imports(file, "nothing was added")
		w.site = next
		w.load("after a move")

		// Both stores count a view, and a last run adds the old one's.
		both, embedded := fmt.Sprint("both", i), store[0] == "--data-dir"
		old.expectView(both, both+"there", "COUNTED")
		next.expectView(both, both+"here", "COUNTED")
		if embedded {
			must(t, next.Stop())
		} else {
			next.run(false, args, "a server of the new store")
		}
		old.run(true, args, moved, "views of its own")
		if embedded {
			must(t, next.Restart(t.Context()))
		}
		next.expectView(both, both+"there", "ALREADY_APPLIED")
		next.answers(fmt.Sprintf(`{ content(serviceId: "tv", contentId: %q) { viewCount } }`, both), `{"content":{"viewCount":2}}`)
		must(t, old.Stop())
		old = next
	}
	// A correction's deltas came along.
	before := len(old.export("--history"))
	old.ask(fmt.Sprintf(`mutation { revertCorrection(serviceId: "tv", id: %q, reason: "real", idempotencyKey: "revert") { views } }`, strings.Split(cleared, `"`)[5]))
	if len(old.export("--history")) <= before {
		t.Error("reverting a clearing brought no rows back")
	}
}

func TestAMoveGoesOnAfterAKill(t *testing.T) {
	t.Parallel()
	apptest.EachStore(t, func(t *testing.T, store []string) {
		old, state := serve(t), filepath.Join(t.TempDir(), "state")
		old.imports(manyRows(3000))
		args := moveArgs(state, store)
		kill := func(s site, when func(*os.Process)) {
			cmd := apptest.Binary(t).Command(t.Context(), s.args(args...)...)
			must(t, cmd.Start())
			when(cmd.Process)
			if cmd.Wait() == nil {
				t.Fatal("the move was not killed")
			}
		}
		for _, step := range []int64{2, 6} { // among the keys, and among the counts
			var requests atomic.Int64
			reached, killed := make(chan struct{}), make(chan struct{})
			kill(old.behind(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if requests.Add(1) == step {
					close(reached)
					<-killed
				}
				server.ServeHTTP(w, r)
			}), func(p *os.Process) { <-reached; must(t, p.Kill()); close(killed) })
		}
		if store[0] != "--data-dir" {
			// One write lands, and the move dies without hearing of it.
			var landed atomic.Bool
			heal := cassandratest.Shared(t).Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
				if r.Kind == cassandratest.Batch && r.Mentions(store[len(store)-1]+"_receipts") && landed.CompareAndSwap(false, true) {
					return cassandratest.DropReply
				}
				return cassandratest.Pass
			})
			kill(old, func(p *os.Process) { apptest.Eventually(t, "a write is sent", landed.Load); must(t, p.Kill()) })
			heal()
			args = append(args, "--cassandra-timeout", "3s", "--cassandra-resend-after", "1s")
		}
		old.run(true, args, moved, "Compared 3000 rows")
		old.run(true, args, moved, "Copied 0 rows")
		serve(t, store...).exports(manyRows(3000))
	})
}

func TestAMoveRefusesWhatWouldCountTwiceAndSeesWhatIsMissing(t *testing.T) {
	t.Parallel()
	old, other, store, state := serve(t), serve(t), apptest.Embedded(t), filepath.Join(t.TempDir(), "state")
	old.imports(manyRows(50))
	other.imports(manyRows(5))
	args := moveArgs(state, store)
	old.run(false, []string{"move", "--state", state}, "either --cassandra-hosts or --data-dir")
	if got := apptest.Run(t, append(args, "--url", old.URL, "--admin-token", strings.TrimSpace(apptest.Run(t, "token", "--role", "admin", "--services", "tv", "--jwt-secret", jwtSecret).Stdout))...); got.Code == 0 {
		t.Errorf("an admin of one service moved the store: %+v", got)
	}
	old.run(true, args, moved)
	stale, err := os.ReadFile(state)
	must(t, err)
	old.expectView("c1", "later", "COUNTED")
	old.run(true, args, moved, "Copied 1 row")
	old.run(false, moveArgs(save(t, string(stale)), store), "an older copy")
	old.run(false, moveArgs(state+"2", store), "another file")
	old.run(false, moveArgs(state, apptest.Embedded(t)), "a move to another store")
	other.run(false, args, "another store than the one at --url")

	used := apptest.Embedded(t)
	s := serve(t, used...)
	s.expectView("a", "a", "COUNTED")
	must(t, s.Stop())
	old.run(false, moveArgs(state+"3", used), "has counts")

	next := serve(t, store...)
	next.clear("c3", "3", "lost")
	must(t, next.Stop())
	old.run(false, args, "lower in 1 row", `episode "3" of content "c3"`)
}

func TestAMoveKeepsWhatTheNewStoreHasChanged(t *testing.T) {
	t.Parallel()
	old, store := serve(t), apptest.Embedded(t)
	args := moveArgs(filepath.Join(t.TempDir(), "state"), store)
	describe := func(s site, rows string) {
		s.run(true, []string{"describe", save(t, "service_id,content_id,name\n"+rows)})
	}
	describe(old, "tv,a,first\ntv,b,first\ntv,c,first\n")
	old.run(true, args, moved)
	next := serve(t, store...)
	describe(next, "tv,a,new\ntv,c,new\n")
	describe(old, "tv,b,old\ntv,c,old\n")
	must(t, next.Stop())
	old.run(true, args, `both stores changed 1 row of "catalogue"`, "but for those")
	must(t, next.Restart(t.Context()))
	for content, name := range map[string]string{"a": "new", "b": "old", "c": "new"} {
		next.answers(fmt.Sprintf(`{ content(serviceId: "tv", contentId: %q) { name } }`, content), `{"content":{"name":"`+name+`"}}`)
	}
}

// Such a store has history in other tables, and no running totals.
func TestAStoreOfTheFirstReleaseFeedsAndMoves(t *testing.T) {
	t.Parallel()
	m, release := newMove(t), apptest.Release(t)
	m.must(release.Migrate(t.Context(), m.flags(m.old)...))
	server := release.Start(t, m.flags(m.old, "--admin-token", token)...)
	_, file := fortnight()
	imported, err := release.Run(t.Context(), site{server, t, server.URL}.args("import", save(t, file))...)
	if err != nil || imported.Code != 0 {
		t.Fatal(imported, err)
	}
	site{server, t, server.URL}.expectView("c1", "early", "COUNTED")
	m.must(server.Stop())

	old, store := serve(t, m.flags(m.old)...), apptest.Embedded(t)
	w := newWarehouse(old)
	w.load("at first")
	old.clear("c1", "1", "clear")
	w.load("after a clearing")
	old.run(true, moveArgs(filepath.Join(t.TempDir(), "state"), store), moved)
	next := serve(t, store...)
	next.exports(old.export("--history"), "--history")
	next.expectView("c1", "early", "ALREADY_APPLIED")
}
