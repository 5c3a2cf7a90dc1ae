package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A flaw is how a counter in memory goes wrong. The zero flaw is an honest counter.
type flaw struct {
	// step is what the nth view adds, and edit rewrites a reply.
	step func(n int) int64
	edit *strings.Replacer
}

func serveFlawed(t *testing.T, f flaw) *server {
	t.Helper()
	s := newSite(totalsSize, episodesEach)
	type key struct{ ContentID, EpisodeID string }
	counts := map[key]int64{}
	for r := range s.openingCounts() {
		counts[key{r.Content, r.Episode}] = r.By
		counts[key{ContentID: r.Content}] += r.By
	}
	var mu sync.Mutex
	var views int
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Query     string
			Variables struct {
				key
				Keys []key
				IDs  []string
			}
		}
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		v := request.Variables
		var items []string
		field := "episodes"
		for _, k := range v.Keys {
			items = append(items, fmt.Sprintf(`{"episodeId":%q,"viewCount":%d}`, k.EpisodeID, counts[k]))
		}
		for _, id := range v.IDs {
			field, items = "contents", append(items, fmt.Sprintf(`{"contentId":%q,"viewCount":%d}`, id, counts[key{ContentID: id}]))
		}
		reply := `{"data":{"` + field + `":[` + strings.Join(items, ",") + `]}}`
		if items == nil {
			by := int64(1)
			if views++; f.step != nil {
				by = f.step(views)
			}
			counts[v.key] += by
			counts[key{ContentID: v.ContentID}] += by
			reply = `{"data":{"incrementView":{"outcome":"COUNTED"}}}`
			if strings.Contains(request.Query, "viewCount") {
				reply = fmt.Sprintf(`{"data":{"incrementView":{"outcome":"COUNTED","episode":{"viewCount":%d}}}}`, counts[v.key])
			}
		}
		if f.edit != nil {
			reply = f.edit.Replace(reply)
		}
		_, _ = w.Write([]byte(reply))
	}))
	t.Cleanup(web.Close)
	return &server{name: "flawed", addr: web.Listener.Addr().String(), site: s}
}

func TestAnHonestServerPasses(t *testing.T) {
	srv := serveFlawed(t, flaw{})
	for _, w := range []workload{hot(), spread(), hotRead(), spreadRead(), viewers(), keyed(), page(), list(), totals(), mix()} {
		if err := driveExactly(t.Context(), srv, w, 4, 100); err != nil {
			t.Error(err)
		}
	}
	// A run that ends by the clock must still account for the requests that were in flight.
	if _, err := drive(t.Context(), srv, spread(), 16, during(50*time.Millisecond)); err != nil {
		t.Error(err)
	}
	if err := verify(t.Context(), srv); err != nil || srv.site.unanswered() != 0 {
		t.Errorf("the final check: %v, with %d views unanswered", err, srv.site.unanswered())
	}
}

func TestAWrongReplyFailsTheRun(t *testing.T) {
	for name, c := range map[string]struct {
		w        workload
		from, to string
	}{
		"another outcome":            {hot(), "COUNTED", "NOT_A_VIEWER"},
		"a count read back too high": {hotRead(), `"viewCount":`, `"viewCount":1`},
		"counts too high":            {page(), `"viewCount":`, `"viewCount":1`},
		"counts too low":             {page(), `"viewCount":`, `"viewCount":-`},
		"totals too high":            {totals(), `"viewCount":`, `"viewCount":1`},
		"other episodes":             {list(), `"e0`, `"e1`},
		"an episode too many":        {page(), "]", `,{"episodeId":"e0000","viewCount":1}]`},
		"a reply that is torn":       {page(), "]}}", ""},
	} {
		t.Run(name, func(t *testing.T) {
			err := driveExactly(t.Context(), serveFlawed(t, flaw{edit: strings.NewReplacer(c.from, c.to)}), c.w, 2, 10)
			if err == nil || !strings.Contains(err.Error(), "wrong reply") {
				t.Errorf("got %v, want a wrong reply", err)
			}
		})
	}
}

func TestOneMiscountedViewFailsTheFinalCheck(t *testing.T) {
	for name, by := range map[string]int64{"lost": 0, "counted twice": 2} {
		t.Run(name, func(t *testing.T) {
			srv := serveFlawed(t, flaw{step: func(n int) int64 {
				if n == 50 {
					return by
				}
				return 1
			}})
			if err := driveExactly(t.Context(), srv, spread(), 4, 100); err != nil {
				t.Fatal(err)
			}
			if err := verify(t.Context(), srv); err == nil || !strings.Contains(err.Error(), "wrong reply") {
				t.Errorf("got %v, want a wrong count", err)
			}
		})
	}
}

func TestACountReadBackMustIncludeItsView(t *testing.T) {
	err := driveExactly(t.Context(), serveFlawed(t, flaw{step: func(int) int64 { return 0 }}), hotRead(), 1, 1)
	if err == nil || !strings.Contains(err.Error(), "wrong reply") {
		t.Errorf("got %v, want a wrong reply", err)
	}
}

func TestALaggingServerGetsItsBoundAndNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(1, 1).lagging(time.Second)
		s.record(0, 5, 5)
		for i, want := range []int64{0, 0, 5} {
			if got := s.oldFloors()[0]; got != want {
				t.Errorf("after %d bounds the floor is %d, want %d", i, got, want)
			}
			time.Sleep(time.Second + 1)
		}
	})
}

func TestAStreamAccountsForEveryRequest(t *testing.T) {
	srv := serveFlawed(t, flaw{})
	// A connection's first request counts a view of no episode here, which the ledger does not hold.
	s := &stream{w: spread(), rate: 2000, connections: 4}
	var asked atomic.Int64
	if err := offer(t.Context(), srv, func() func() bool { return func() bool { return asked.Add(1) < 100 } }, s); err != nil {
		t.Fatal(err)
	}
	if err := verify(t.Context(), srv); err != nil || s.sent == 0 || s.sent != len(s.served) || srv.site.unanswered() != 0 {
		t.Errorf("sent %d and served %d: %v", s.sent, len(s.served), err)
	}
}

func TestTheManualHasAPlaceForEachHeadline(t *testing.T) {
	page, err := os.ReadFile("../docs/performance.md")
	if err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(t.TempDir(), "performance.md")
	if err := os.WriteFile(path, page, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"peers", "prices"} {
		for _, text := range []string{"outdated", "new"} {
			if err := (&report{headline: text + " figures"}).publish(path, name); err != nil {
				t.Fatal(err)
			}
		}
	}
	page, err = os.ReadFile(path)
	if n := strings.Count(string(page), "new figures"); err != nil || n != 2 || strings.Contains(string(page), "outdated figures") {
		t.Errorf("%d suites were published: %v\n%s", n, err, page)
	}
}

func TestARefusedViewMustNotCount(t *testing.T) {
	srv := serveFlawed(t, flaw{edit: strings.NewReplacer(`{"outcome":"COUNTED"}}`, `null},"errors":[{"extensions":{"code":"UNAVAILABLE"}}]`)})
	left := 5
	got, err := drive(t.Context(), srv, hot(), 1, func() bool { left--; return left >= 0 })
	if err != nil || len(got.refused) != 5 || len(got.served) != 0 {
		t.Fatalf("got %+v and %v, want 5 refusals", got, err)
	}
	if err := verify(t.Context(), srv); err == nil {
		t.Error("the final check passed a server that counted what it refused")
	}
}
