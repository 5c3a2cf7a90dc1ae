package transfer_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
	"viewcount/internal/transfer"
)

const dated = header + ",at\n"

func (s site) undoes(ok bool, file string, want ...string) {
	s.t.Helper()
	s.run(ok, []string{"import", save(s.t, file), "--undo"}, want...)
}

func (s site) clears(args string) {
	s.t.Helper()
	s.ask(fmt.Sprintf(`mutation { clearViews(serviceId: "tv", %s, reason: "bots", idempotencyKey: %q) { views } }`, args, args))
}

// threeChunks returns a file with a row in each of three services.
func threeChunks(views int) string {
	return fmt.Sprintf("%[1]sblog,a,1,%[2]d,\nradio,a,1,%[2]d,%[3]s\ntv,a,1,%[2]d,%[3]s\n", dated, views, daysAgo(2))
}

// cutAfter returns the site behind a proxy that passes n requests that write, and loses the answer to the last.
// It reports whether a command got that far.
func (s site) cutAfter(n int32) (site, func() bool) {
	var passed atomic.Int32
	var one sync.Mutex // so that no request is at the server when the command gives up
	return s.behind(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		one.Lock()
		defer one.Unlock()
		switch step := r.URL.Query().Get("step"); {
		case step != transfer.StepBegin && step != transfer.StepFinish && step != transfer.StepWrite && step != transfer.StepCancel && !isOldWrite(r),
			passed.Add(1) < n:
			server.ServeHTTP(w, r)
			return
		case passed.Load() == n:
			server.ServeHTTP(httptest.NewRecorder(), r)
		}
		w.WriteHeader(http.StatusBadGateway)
	}), func() bool { return passed.Load() >= n }
}

// isOldWrite is isWrite for the releases.
func isOldWrite(r *http.Request) bool { return r.URL.Query().Get("step") == "write" }

func TestAnUndoneFileIsOffTheRecord(t *testing.T) {
	eachPair(t, func(t *testing.T, a, b site) {
		day := time.Now().UTC().AddDate(0, 0, -3).Format(time.DateOnly)
		file := save(t, dated+"tv,a,1,7,"+day+" 12:00\n")
		in := func(zone string, flags ...string) []string {
			return append([]string{"import", file, "--time-zone", zone}, flags...)
		}
		a.run(false, in("UTC", "--undo"), "never imported")
		a.run(true, in("UTC"))
		b.run(false, in("Asia/Seoul"), `--time-zone "UTC"`, "--undo")
		b.run(false, in("Asia/Seoul", "--undo"), `--time-zone "UTC"`)
		b.run(true, in("UTC", "--undo", "--dry-run"), "would take back 1 row")
		a.exports(dated+"tv,a,1,7,"+day+"T12:00:00Z\n", "--history")

		b.run(true, in("UTC", "--undo"), "Took back 1 row")
		a.run(true, in("UTC", "--undo"), "already undone")
		a.exports(dated, "--history")
		a.run(false, in("UTC", "--replaces", file), "nothing to replace")
		for _, zone := range [][2]string{{"Asia/Seoul", "03"}, {"UTC", "12"}} {
			a.run(true, in(zone[0]), "Imported 1 row")
			b.run(true, in(zone[0]), "nothing was added")
			a.exports(dated+"tv,a,1,7,"+day+"T"+zone[1]+":00:00Z\n", "--history")
			b.run(true, in(zone[0], "--undo"))
		}
		a.answers(`{ corrections(serviceId: "tv") { nodes { views } } }`,
			`{"corrections":{"nodes":[{"views":-7},{"views":7},{"views":-7},{"views":7},{"views":-7},{"views":7}]}}`)
	})
}

func TestUndoingTheNewestDumpFreesItsChain(t *testing.T) {
	s, dump := serve(t), func(n int) string { return fmt.Sprintf("%s\ntv,a,1,%d\n", header, n) }
	s.imports(dump(7))
	s.replaces(true, dump(7), dump(9))
	s.replaces(true, dump(9), dump(12))
	s.undoes(false, dump(7), "give the newest file")
	s.undoes(true, dump(12))
	s.exports(header + "\n")
	s.imports(dump(7), "Imported 1 row")
	s.replaces(true, dump(7), dump(9))
	s.exports(dump(9))

	// An import of the negated rows has taken the views, and left the file on record.
	s.imports(dump(-9))
	s.replaces(false, dump(9), dump(11), "Give that negated file with --undo first")
	s.undoes(true, dump(-9))
	s.replaces(true, dump(9), dump(11))
	s.exports(dump(11))
}

// Each round cuts an import off one request later, and then its undoing at each request in turn.
func TestUndoIsExactWhereverARunIsCutOff(t *testing.T) {
	apptest.EachStore(t, func(t *testing.T, store []string) {
		s, file := serve(t, store...), threeChunks(7)
		path := save(t, file)
		for i := range int32(5) {
			cut, _ := s.cutAfter(i + 1)
			cut.run(false, []string{"import", path, "--retry-for", "0s"}, "run it again")
			for n := 1 + i%2; ; n += 2 {
				cut, reached := s.cutAfter(n)
				if result := apptest.Run(t, cut.args("import", path, "--undo", "--retry-for", "0s")...); !reached() && result.Code != 0 {
					t.Fatalf("%+v", result)
				} else if result.Code == 0 {
					break
				}
			}
			s.exports(dated, "--history")
		}
		s.imports(file, "Imported 3 rows")
		s.exports(file, "--history")
		for _, service := range []string{"blog", "radio", "tv"} {
			if got := s.recordedViews(service); got != 7 {
				t.Errorf("the records of %s add up to %d views, and it has 7", service, got)
			}
		}
	})
}

func (s site) recordedViews(service string) (sum int64) {
	var got struct {
		Corrections struct{ Nodes []struct{ Views int64 } }
	}
	s.Call(s.t, apptest.Request{Query: fmt.Sprintf(`{ corrections(serviceId: %q, first: 100) { nodes { views } } }`, service), Token: token}, &got)
	for _, record := range got.Corrections.Nodes {
		sum += record.Views
	}
	return sum
}

func TestAChunkThatArrivesAfterItsUndoingDoesNotCount(t *testing.T) {
	eachPair(t, func(t *testing.T, a, b site) {
		file, undone := threeChunks(7), make(chan struct{})
		var held atomic.Bool
		slow := a.behind(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			body, _ := io.ReadAll(r.Body)
			if r.Body = io.NopCloser(bytes.NewReader(body)); isWrite(r) && bytes.Contains(body, []byte("radio")) {
				held.Store(true)
				<-undone
			}
			server.ServeHTTP(w, r)
		})
		var late sync.WaitGroup
		program, args := apptest.Binary(t), slow.args("import", save(t, file))
		late.Go(func() {
			if result, err := program.Run(t.Context(), args...); err != nil || !strings.Contains(result.Stderr, "has overtaken its import") {
				t.Errorf("%v %+v", err, result)
			}
		})
		release := sync.OnceFunc(func() { close(undone); late.Wait() })
		defer release()
		apptest.Eventually(t, "two chunks have counted", func() bool { return held.Load() && strings.Count(b.export(), ",7") == 2 })
		b.undoes(true, file, "Took back 2 rows")
		release()
		b.exports(dated, "--history")
		b.answers(`{ corrections(serviceId: "radio") { nodes { views } } }`, `{"corrections":{"nodes":[]}}`)
	})
}

func TestFilesThatTheReleasesImported(t *testing.T) {
	for _, commit := range []string{apptest.Format1, apptest.Format2} {
		for _, kind := range []string{"embedded", "cassandra"} {
			t.Run(commit+"/"+kind, func(t *testing.T) {
				release := apptest.ReleaseAt(t, commit)
				server := release.Start(t, append(storeOf(t, release, kind == "cassandra"), "--admin-token", token)...)
				s := site{server, t, server.URL}
				// Each file has a content of its own, which its successors share.
				of := func(content string, views int) string {
					return strings.ReplaceAll(threeChunks(views), ",a,", ","+content+",")
				}
				before := func(s site, code int, file string, flags ...string) {
					if got, err := release.Run(t.Context(), s.args(append([]string{"import", save(t, file), "--retry-for", "0s"}, flags...)...)...); err != nil || got.Code != code {
						t.Fatalf("%v: %+v", err, got)
					}
				}
				cut := func() site { cut, _ := s.cutAfter(1); return cut }
				before(s, 0, of("whole", 7))
				before(s, 0, of("rerun", 7))
				before(cut(), 1, of("part", 7))
				if commit == apptest.Format2 {
					before(s, 0, of("chain", 7))
					before(s, 0, of("chain", 9), "--replaces", save(t, of("chain", 7)))
					before(s, 0, of("half", 7))
					before(cut(), 1, of("half", 9), "--replaces", save(t, of("half", 7)))
				}
				if err := s.Replace(t.Context(), apptest.Binary(t)); err != nil {
					t.Fatal(err)
				}

				s.imports(of("rerun", 7), "nothing was added")
				s.refuses(strings.Replace(of("rerun", 7), ",7,", ",8,", 1), "shares many rows")
				s.undoes(true, of("rerun", 7), "Took back 3 rows")
				s.undoes(true, of("whole", 7), "Took back 3 rows")
				s.undoes(true, of("part", 7), "Took back 1 row")
				if commit == apptest.Format2 {
					s.imports(of("chain", 9), "nothing was added")
					s.imports(of("chain", 7), "Another file has replaced it")
					s.replaces(true, of("chain", 7), of("chain", 9), "nothing was added")
					s.replaces(false, of("chain", 7), of("chain", 11), "already replaced")
					s.undoes(true, of("chain", 9), "Took back 3 rows")
					s.undoes(true, of("chain", 7), "changes no count")
					s.imports(of("chain", 7), "Imported 3 rows")
					s.undoes(true, of("chain", 7), "Took back 3 rows")

					s.refuses(of("half", 9), "has begun and not finished")
					s.undoes(false, of("half", 9), "has begun and not finished")
					s.replaces(true, of("half", 7), of("half", 9), "already imported 1 row", "Imported 2 rows")
					s.undoes(true, of("half", 9))
				}
				s.exports(dated, "--history")
				s.imports(of("part", 7), "Imported 3 rows")
				s.exports(of("part", 7), "--history")
			})
		}
	}
}

func TestNoImportTakesAFigureBelowZero(t *testing.T) {
	apptest.EachStore(t, func(t *testing.T, store []string) {
		s := serve(t, store...)
		rows := strings.NewReplacer("HEAD\n", dated, "OLD", daysAgo(3), "NEW", daysAgo(2)).Replace
		old := rows("HEAD\ntv,kept,1,5,\ntv,a,1,700,\n")
		s.imports(old)
		s.clears(`contentId: "a"`)
		const sinks = `the count of episode "1" of content "a" would go below zero, from 0 to `
		next := rows("HEAD\ntv,a,1,3,\ntv,kept,1,6,\n")
		s.replaces(false, old, next, "line 2: "+sinks+"-697")
		s.run(false, []string{"import", save(t, next), "--replaces", save(t, old), "--dry-run"}, "line 2: "+sinks+"-697")
		s.replaces(false, old, rows("HEAD\ntv,kept,1,6,\n"), "line 3 of the old file: "+sinks+"-700")
		s.undoes(false, old, "line 3: "+sinks+"-700", "only the rows of those episodes")
		s.refuses(rows("HEAD\ntv,a,1,-1,\n"), "line 2: "+sinks+"-1")

		// Later views cover the loss in the count, but they are dated ones.
		s.imports(rows("HEAD\ntv,a,1,900,NEW\n"))
		s.undoes(false, old, `line 3: the undated part of episode "1" of content "a" would go below zero, from 0 to -700`)
		s.replaces(true, old, rows("HEAD\ntv,a,1,700,\n")) // as advised
		s.exports(rows("HEAD\ntv,a,1,900,NEW\n"), "--history")

		days := rows("HEAD\ntv,b,1,4,OLD\ntv,b,1,50,NEW\n")
		s.imports(days)
		s.clears(fmt.Sprintf(`contentId: "b", from: %q, to: %q`, daysAgo(3), daysAgo(2)))
		slot := `line 2: the history of episode "1" of content "b" at ` + daysAgo(3) + " would go below zero, from 0 to "
		s.replaces(false, days, rows("HEAD\ntv,b,1,1,OLD\ntv,b,1,50,NEW\n"), slot+"-3")
		s.refuses(rows("HEAD\ntv,b,1,-2,OLD\n"), slot+"-2")
		s.imports(rows("HEAD\ntv,b,1,-50,NEW\ntv,a,1,-100,\n"))
		s.run(true, []string{"import", save(t, rows("HEAD\ntv,b,1,-2,OLD\n")), "--allow-negative"})
		s.exports(rows("HEAD\ntv,a,1,900,NEW\ntv,a,1,-100,\ntv,b,1,-2,OLD\n"), "--history")
	})
}

func TestTheCheckForFiguresBelowZeroWaitsForOpenWrites(t *testing.T) {
	store, file := apptest.Cassandra(t), header+"\ntv,a,1,7\n"
	s := serve(t, store...)
	s.imports(file)
	table := store[slices.Index(store, "--cassandra-table")+1]
	var lost atomic.Bool
	defer cassandratest.Shared(t).Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		if r.Kind == cassandratest.Batch && r.Mentions(table) && r.Mentions("view_count") && lost.CompareAndSwap(false, true) {
			r.TimeOut()
			return cassandratest.DropRequest
		}
		return cassandratest.Pass
	})()
	s.answers(`mutation { decrementView(serviceId: "tv", contentId: "a", episodeId: "1", by: 2) { outcome } }`, `{"decrementView":{"outcome":"PENDING"}}`)
	s.undoes(false, file, "would go below zero, from 5 to -2")
}
