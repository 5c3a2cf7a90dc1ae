package transfer_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

func TestAFileCountsOnce(t *testing.T) {
	apptest.EachStore(t, func(t *testing.T, store []string) {
		s, file := serve(t, store...), manyRows(3000)
		s.run(true, []string{"import", save(t, file), "--dry-run"}, "would import 3000 rows")
		s.exports(header + "\n")

		// Two chunks land, the answer to the second is lost, and the command is killed.
		var writes atomic.Int32
		landed := make(chan struct{}, 2)
		cut := s.behind(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if !isWrite(r) {
				server.ServeHTTP(w, r)
				return
			}
			switch writes.Add(1) {
			case 1:
				server.ServeHTTP(w, r)
				landed <- struct{}{}
			case 2:
				server.ServeHTTP(httptest.NewRecorder(), r)
				landed <- struct{}{}
				fallthrough
			default:
				w.WriteHeader(http.StatusBadGateway)
			}
		})
		cmd := apptest.Binary(t).Command(t.Context(), cut.args("import", save(t, file))...)
		cmd.Env = append(cmd.Env, "TMPDIR="+t.TempDir())
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		apptest.Eventually(t, "two chunks have landed", func() bool { return len(landed) == 2 })
		if err := cmd.Process.Kill(); err != nil {
			t.Fatal(err)
		}
		_ = cmd.Wait()

		// The same rows, as a spreadsheet saves them after sorting.
		lines := slices.Collect(strings.Lines(file))
		slices.Reverse(lines[1:])
		saved := "\ufeffViews\r\n" + strings.NewReplacer(",", ";", "\n", "\r\n").Replace(strings.Join(lines, ""))
		s.imports(saved, "already imported 2000 rows", "Imported 1000 rows")
		s.exports(file)

		if err := s.Restart(t.Context()); err != nil {
			t.Fatal(err)
		}
		s.imports(file, "nothing was added")
		s.exports(file)
	})
}

func TestAnImportIsOnRecordOnceForEachService(t *testing.T) {
	eachPair(t, func(t *testing.T, a, b site) {
		const records = `{ corrections(serviceId: %q) { nodes { kind actor reason views } } }`
		const record = `{"kind":"IMPORT","actor":"kim","reason":%q,"views":%d}`
		signed := strings.TrimSpace(apptest.Run(t, "token", "--jwt-secret", jwtSecret, "--sub", "kim", "--role", "admin").Stdout)
		imports := func(s site, code int, args ...string) {
			if got := apptest.Run(t, append([]string{"import", "--url", s.URL, "--admin-token", signed}, args...)...); got.Code != code {
				t.Fatalf("import %.200q: %+v", args, got)
			}
		}
		first, second := save(t, manyRows(1100)+"radio,a,1,7\n"), save(t, manyRows(1100)+"radio,a,1,4\n")
		imports(a, 0, first, "--dry-run")
		imports(a, 1, first, "--reason", strings.Repeat("x", 1001))
		a.answers(fmt.Sprintf(records, "tv"), `{"corrections":{"nodes":[]}}`)

		imports(a, 0, first, "--reason", "the old site")
		imports(b, 0, first, "--reason", "again")
		imports(b, 0, second, "--replaces", first, "--reason", "a typo")
		b.answers(fmt.Sprintf(records, "tv"), fmt.Sprintf(`{"corrections":{"nodes":[`+record+`]}}`, "the old site", 1100*1101/2))
		a.answers(fmt.Sprintf(records, "radio"), fmt.Sprintf(`{"corrections":{"nodes":[`+record+`,`+record+`]}}`, "a typo", -3, "the old site", 7))
		if !strings.Contains(a.Logs(), `"actor":"kim","reason":"the old site"`) {
			t.Errorf("the import is not in the log:\n%s", a.Logs())
		}
	})
}

func TestImportsBesideLiveViewsAndLostAnswers(t *testing.T) {
	apptest.EachStore(t, func(t *testing.T, store []string) {
		s, file := serve(t, store...), manyRows(2100)
		var calls atomic.Int32
		flaky := s.behind(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if isWrite(r) && calls.Add(1)%2 == 1 {
				server.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			server.ServeHTTP(w, r)
		})

		var imports sync.WaitGroup
		var finished atomic.Int32
		path := save(t, file)
		for _, through := range []site{s, flaky} {
			imports.Go(func() {
				defer finished.Add(1)
				if result, err := apptest.Binary(t).Run(t.Context(), through.args("import", path)...); err != nil || result.Code != 0 {
					t.Errorf("%v %+v", err, result)
				}
			})
		}
		defer imports.Wait()
		live := 0
		for ; live == 0 || finished.Load() < 2; live++ {
			time.Sleep(20 * time.Millisecond)
			s.Call(t, apptest.Request{Query: `mutation { incrementView(serviceId: "tv", contentId: "c0", episodeId: "0") { outcome } }`}, nil)
		}
		s.exports(strings.Replace(file, "tv,c0,0,1\n", fmt.Sprintf("tv,c0,0,%d\n", 1+live), 1))
	})
}

func TestAChunkWhoseAnswerCassandraLosesCountsOnce(t *testing.T) {
	cluster, file := cassandratest.Shared(t), manyRows(50)
	s := serve(t, append(apptest.Cassandra(t), "--cassandra-timeout", "2s")...)
	var lost atomic.Bool
	defer cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		if r.Kind == cassandratest.Batch && r.Mentions("view_count") && lost.CompareAndSwap(false, true) {
			return cassandratest.DropReply
		}
		return cassandratest.Pass
	})()
	s.imports(file, "Imported 50 rows")
	if !lost.Load() {
		t.Error("no answer was lost")
	}
	s.exports(file)
}

func TestOnlyRecentDatesJoinTheHistory(t *testing.T) {
	apptest.EachStore(t, func(t *testing.T, store []string) {
		s, now := serve(t, store...), time.Now().UTC()
		day := func(ago int) string { return now.AddDate(0, 0, -ago).Format(time.DateOnly) }
		file := header + ",at\ntv,a,007,5000000000,\ntv,a,007,20," + day(500) + "\ntv,a,007,3," + day(3) + "\n"
		s.run(true, []string{"import", save(t, file), "--time-zone", "UTC"}, "2 dated, 1 undated", "totals alone: 1 row")

		var got struct {
			Episode struct {
				ViewCount int64
				History   []struct {
					Start string
					Views int64
				}
			}
			TopEpisodes struct{ Entries []struct{ Views int64 } }
		}
		s.Call(t, apptest.Request{Query: fmt.Sprintf(`{
			episode(serviceId: "tv", contentId: "a", episodeId: "007") { viewCount history(from: "%sT00:00:00Z", to: "%sT00:00:00Z") { start views } }
			topEpisodes(serviceId: "tv", period: LAST_24_HOURS) { entries { views } }
		}`, day(3), day(-1))}, &got)
		if want := fmt.Sprintf("{{5000000023 [{%sT00:00:00Z 3} {%sT00:00:00Z 0} {%sT00:00:00Z 0} {%sT00:00:00Z 0}]} {[]}}", day(3), day(2), day(1), day(0)); fmt.Sprint(got) != want {
			t.Errorf("got  %v\nwant %s", got, want)
		}
	})
}

func TestFilesThatLeaveTooLittleHeadroomAreRefused(t *testing.T) {
	apptest.EachStore(t, func(t *testing.T, store []string) {
		const huge = "3000000000000000000"
		s, full := serve(t, store...), header+"\ntv,a,1,"+huge+"\n"
		s.refuses(header+"\ntv,a,1,9223372036854775807\n", `line 2: the count of episode "1" of content "a" would wrap`)
		s.imports(full, "Imported 1 row")
		s.imports(full, "nothing was added")
		s.refuses(header+"\ntv,b,1,1\ntv,a,1,"+huge[:18]+"1\n", `line 3: the count of episode "1" of content "a" would wrap`)
		s.refuses(header+"\ntv,a,2,"+huge+"\n", `line 2: the total of content "a" would wrap`)
		s.refuses(header+"\nradio,b,1,1\ntv,b,1,"+huge+"\n", `line 3: the counts of service "tv" would add up to 6e+18`)
		s.exports(full)
	})
}

func TestAFilesOwnColumnsAndMissingDates(t *testing.T) {
	s := serve(t)
	file := save(t, "SHOW,PART,NAME,HITS,DAY,UPD_DT\n7,1,달,12,"+daysAgo(1)+",2026-01-01\n7,2,달,8,NULL,2026-01-01\n")
	s.run(false, []string{"import", file}, "--column NAME=HEADER")
	s.run(true, []string{"import", file, "--service", "tv", "--column", "content_id=SHOW", "--column", "episode_id=PART", "--column", "view_count=HITS", "--column", "at=DAY"},
		`Ignoring the columns ["NAME" "UPD_DT"]`, "1 dated, 1 undated")
	s.imports(header+",at\ntv,7,1,12,"+daysAgo(1)+"\ntv,7,2,8,\n", "nothing was added")
}

func TestAFileWithFaultsWritesNothing(t *testing.T) {
	s := serve(t, "--services", "tv")
	s.refuses(manyRows(2500)+"blog,a,1,1\ntv,a,1,many\n",
		`line 2502: the server does not count the service "blog"`, `line 2503: view_count "many"`, "nothing was written: 2 lines have faults")
	s.refuses(header+",at\ntv,a,1,1,\ntv,a,1,1,2999-01-01T00:00:00Z\n", "line 3: at is 2999-01-01T00:00:00Z, which is in the future")
	s.exports(header + "\n")
}

func TestWrongSettingsAreNamed(t *testing.T) {
	s, file := serve(t), save(t, manyRows(1))
	for _, command := range [][]string{{"import", file}, {"export"}} {
		for want, flags := range map[string][]string{
			"VIEWCOUNT_ADMIN_TOKEN": {"--url", s.URL},
			"token":                 {"--url", s.URL, "--admin-token", "not-the-admin-token-at-all"},
			"without /graphql":      {"--url", s.URL + "/graphql", "--admin-token", token},
			"--url must be":         {"--url", strings.TrimPrefix(s.URL, "http://"), "--admin-token", token},
		} {
			if got := apptest.Run(t, slices.Concat(command, flags)...); got.Code == 0 || got.Stdout != "" || !strings.Contains(got.Stderr, want) {
				t.Errorf("%s %q: got %+v, want %q", command[0], flags, got, want)
			}
		}
	}
	s.run(false, []string{"import", file, "--time-zone", "Mars"}, "--time-zone")
	s.exports(header + "\n")

	away := s.behind(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isWrite(r) {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		server.ServeHTTP(w, r)
	})
	away.run(false, []string{"import", file, "--retry-for", "100ms"}, "run it again", "503")
}

func TestAnInterruptEndsAnImportThatWaitsForInput(t *testing.T) {
	s, temp := serve(t), t.TempDir()
	cmd := apptest.Binary(t).Command(t.Context(), s.args("import", "-")...)
	cmd.Env = append(cmd.Env, "TMPDIR="+temp)
	input, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := io.WriteString(input, manyRows(10_000)); err != nil { // more than it searches for a header
		t.Fatal(err)
	}
	leftovers := func() bool {
		entries, err := os.ReadDir(temp)
		return err != nil || len(entries) > 0
	}
	apptest.Eventually(t, "the import has its temporary folder", leftovers)
	if err := cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); err == nil || leftovers() {
		t.Errorf("it ended with %v, and left files behind: %t", err, leftovers())
	}
}
