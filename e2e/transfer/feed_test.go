package transfer_test

import (
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/transfer"
)

// A table has the views of each row, under all of its other cells.
type table map[string]string

// upsert returns how many rows the file has.
func (tb table) upsert(t *testing.T, file string) int {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(file)).ReadAll()
	if err != nil {
		t.Fatalf("%v in:\n%.1000s", err, file)
	}
	for _, row := range rows[1:] {
		var key string
		for i, cell := range row {
			if cell != "" && rows[0][i] != "view_count" {
				key += rows[0][i] + "=" + cell + " "
			}
		}
		if tb[key] = row[3]; row[3] == "0" {
			delete(tb, key)
		}
	}
	return len(rows) - 1
}

// equals fails the test unless the table has just the rows of a full export.
func (tb table) equals(s site, when string, flags ...string) {
	s.t.Helper()
	full := table{}
	full.upsert(s.t, s.export(append(flags, "--history")...))
	for _, key := range slices.Concat(slices.Collect(maps.Keys(full)), slices.Collect(maps.Keys(tb))) {
		if tb[key] != full[key] {
			s.t.Fatalf("%s, the table has %q for %s, and an export %q", when, tb[key], key, full[key])
		}
	}
}

// A warehouse follows a site.
type warehouse struct {
	table
	site
	state string
}

func newWarehouse(s site) warehouse {
	return warehouse{table{}, s, filepath.Join(s.t.TempDir(), "state")}
}

// load returns how many rows the feed had.
func (w warehouse) load(when string) int {
	w.t.Helper()
	n := w.upsert(w.t, w.export("--history", "--since", w.state))
	w.equals(w.site, when)
	return n
}

func (w warehouse) loads(want int, when string) {
	w.t.Helper()
	if got := w.load(when); got != want {
		w.t.Fatalf("%s, the feed has %d rows, not %d", when, got, want)
	}
}

func slotsAgo(n int) string {
	return time.Now().UTC().Truncate(15 * time.Minute).Add(-time.Duration(n) * 15 * time.Minute).Format(time.RFC3339)
}

func (s site) clear(content, episode, key string) {
	s.t.Helper()
	s.ask(fmt.Sprintf(`mutation { clearViews(serviceId: "tv", contentId: %q, episodeId: %q, reason: "fake", idempotencyKey: %q) { views } }`, content, episode, key))
}

func (s site) moveViews(from, to, key string) {
	s.t.Helper()
	s.ask(fmt.Sprintf(`mutation { moveEpisode(serviceId: "tv", from: {contentId: "a", episodeId: %q}, to: {contentId: "a", episodeId: %q}, reason: "a typo", idempotencyKey: %q) { views } }`, from, to, key))
}

func TestTheFeedHasJustTheRowsThatChanged(t *testing.T) {
	t.Parallel()
	apptest.EachStore(t, func(t *testing.T, store []string) {
		s := serve(t, append(store, "--tag", "country=KR,JP", "--history-days", "60")...)
		w, old, recent := newWarehouse(s), slotsAgo(40*96), slotsAgo(300)
		const columns = header + ",at,tag_country\n"
		w.loads(0, "in an empty store")
		s.imports(columns + "tv,a,1,100,,\ntv,a,1,5," + old + ",KR\ntv,a,1,7," + recent + ",\ntv,a,2,3," + recent + ",JP\ntv,b,1,9,,\nradio,a,1,1,,\n")
		w.loads(6, "at first")
		w.loads(0, "with no change")

		s.expectView("a", "one", "COUNTED")
		w.loads(1, "after a view")
		s.moveViews("2", "3", "move")
		w.loads(2, "after a move that leaves the content's sums as they were")
		s.run(true, []string{"import", save(t, columns+"tv,a,1,4,"+recent+",KR\n"), "--within-totals"})
		s.imports(columns + "tv,a,3,4,,\n")
		w.loads(3, "after as many views were dated as came undated")

		if err := s.Restart(t.Context()); err != nil {
			t.Fatal(err)
		}
		s.clear("b", "1", "clear")
		w.loads(1, "after a restart and a clearing")

		if err := s.Stop(); err != nil {
			t.Fatal(err)
		}
		w.site = serve(t, append(store, "--tag", "country=KR,JP", "--history-days", "31")...)
		w.loads(2, "after a day expired")
		w.loads(0, "in the end")

		span := table{}
		if n := span.upsert(t, w.export("--history", "--from", recent, "--to", slotsAgo(290))); n != 3 {
			t.Errorf("a span has the rows %v", span)
		}
		for key, views := range span {
			if w.table[key] != views || !strings.Contains(key, recent) {
				t.Errorf("a span has %s for %s", views, key)
			}
		}
		before, _ := time.Parse(time.RFC3339, recent)
		w.exports(columns, "--history", "--from", slotsAgo(400), "--to", before.Format(time.RFC3339))
	})
}

// A cutWriter takes all that it is given, and says that it failed.
type cutWriter struct{ strings.Builder }

func (w *cutWriter) Write(p []byte) (int, error) {
	if !strings.Contains(string(p), "CUT SHORT") {
		w.Builder.Write(p)
	}
	return 0, errors.New("the pipe broke")
}

func TestATableThatFollowsTheFeedEqualsAnExport(t *testing.T) {
	t.Parallel()
	s := serve(t, "--tag", "country=KR,JP")
	w, random := newWarehouse(s), rand.New(rand.NewPCG(23, 1))
	// More contents than a page has.
	file := header + ",at\n"
	for i := range 1100 {
		file += fmt.Sprintf("tv,c%d,1,%d,%s\n", i, i+1, slotsAgo(i))
	}
	s.imports(file)
	var left atomic.Int64
	failing := s.behind(func(rw http.ResponseWriter, r *http.Request, server http.Handler) {
		if left.Add(-1) < 0 {
			rw.WriteHeader(http.StatusBadGateway)
		} else {
			server.ServeHTTP(rw, r)
		}
	})
	client, err := transfer.NewClient(s.URL, token)
	if err != nil {
		t.Fatal(err)
	}
	cut := func() {
		var out cutWriter
		if _, err := client.Feed(t.Context(), &out, "", w.state, func(int) {}); err == nil {
			t.Fatal("a run whose output failed did not")
		}
		w.upsert(t, out.String())
	}
	w.load("at first")

	// The table takes a row from a run that fails, and the row is gone again by the next.
	s.expectView("brief", "brief", "COUNTED")
	cut()
	s.clear("brief", "1", "brief")
	w.loads(1, "after a run that was cut short")

	for step := range 40 {
		episode, key := fmt.Sprint(random.IntN(3)), fmt.Sprint("step", step)
		switch random.IntN(7) {
		case 0:
			s.clear("a", episode, key)
		case 1:
			s.moveViews(episode, "9", key)
		case 2:
			s.imports(fmt.Sprintf("%s\ntv,a,%s,%d\ntv,c%d,2,1\n", header, episode, step+1, random.IntN(1100)))
		case 3:
			left.Store(random.Int64N(4))
			failing.run(false, []string{"export", "--history", "--since", w.state, "--retry-for", "0s"}, "502")
		case 4:
			cut()
		default:
			s.imports(fmt.Sprintf("%s,at,tag_country\ntv,a,%s,%d,%s,%s\n", header, episode, step+1, slotsAgo(random.IntN(4)*60), []string{"", "KR", "JP"}[random.IntN(3)]))
		}
		if step%4 == 3 {
			w.load("at " + key)
		}
	}
}

func TestTheFeedKeepsToItsTokenAndItsFile(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.imports(header + ",at\ntv,mine,1,1," + slotsAgo(9) + "\ntv,mine,2,2,\ntv,theirs,1,3," + slotsAgo(9) + "\n")
	state, other := filepath.Join(t.TempDir(), "state"), save(t, manyRows(2000))
	feed := func(scope ...string) apptest.Result {
		signed := apptest.Run(t, append([]string{"token", "--role", "analyst", "--jwt-secret", jwtSecret}, scope...)...)
		return apptest.Run(t, "export", "--history", "--since", state, "--url", s.URL, "--admin-token", strings.TrimSpace(signed.Stdout))
	}
	if got := feed("--contents", "mine"); strings.Count(got.Stdout, "tv,mine") != 2 || strings.Contains(got.Stdout, "theirs") {
		t.Errorf("a creator's feed is %+v", got)
	}
	if got := feed("--contents", "mine", "--episodes", "1"); got.Code == 0 || !strings.Contains(got.Stderr, "some episodes") {
		t.Errorf("the feed of a token for one episode is %+v", got)
	}
	if got := apptest.Run(t, "export", "--history", "--since", state, "--url", s.URL, "--admin-token", "wrong"); got.Code == 0 || got.Stdout != "" {
		t.Errorf("a stranger's feed is %+v", got)
	}
	s.run(false, []string{"export", "--since", state}, "needs --history")
	s.run(false, []string{"export", "--history", "--since", state, "--service", "tv"}, "a file of its own")
	s.run(false, []string{"export", "--history", "--since", other}, "must be a new file")
	if text, _ := os.ReadFile(other); string(text) != manyRows(2000) {
		t.Error("a file that is no feed's was changed")
	}
}
