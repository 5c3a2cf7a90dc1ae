package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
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
		counts[key{r.content, r.episode}] = r.views
		counts[key{ContentID: r.content}] += r.views
	}
	var mu sync.Mutex
	var views int
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct {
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
	for _, w := range []workload{hot(), spread(), viewers(), keyed(), page(), list(), totals(), mix()} {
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
		"another outcome":      {hot(), "COUNTED", "NOT_A_VIEWER"},
		"counts too high":      {page(), `"viewCount":`, `"viewCount":1`},
		"counts too low":       {page(), `"viewCount":`, `"viewCount":-`},
		"totals too high":      {totals(), `"viewCount":`, `"viewCount":1`},
		"other episodes":       {list(), `"e0`, `"e1`},
		"an episode too many":  {page(), "]", `,{"episodeId":"e0000","viewCount":1}]`},
		"a reply that is torn": {page(), "]}}", ""},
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
