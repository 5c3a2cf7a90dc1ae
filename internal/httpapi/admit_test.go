package httpapi

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"viewcount/internal/ground/fair"
	"viewcount/internal/httpapi/overload"
	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views/core"
)

// gateFullOf returns a gate, on a clock that has stopped, at which one class has a standing queue.
func gateFullOf(class overload.Class) *overload.Gate {
	gate, advance := stoppedGate()
	queue := make([]overload.Work, 2000)
	for i := range queue {
		queue[i] = gate.Begin(flooder(), class)
	}
	for _, work := range queue[:10] {
		advance(200 * time.Millisecond)
		work.End(false)
	}
	gate.Admit(flooder(), func() overload.Class { return class })
	return gate
}

// stoppedGate returns a gate whose probes never come back, and a function that moves its clock.
func stoppedGate() (gate *overload.Gate, advance func(time.Duration)) {
	var clock atomic.Int64
	now := func() time.Time { return time.Unix(1_800_000_000, clock.Load()) }
	return overload.New(20*time.Millisecond, now, func() {}), func(d time.Duration) { clock.Add(int64(d)) }
}

func TestAnImportWaitsWhileViewsAreDelayed(t *testing.T) {
	const step = 200 * time.Millisecond
	gate, advance := stoppedGate()
	s := newSite(t, core.Options{}, Options{Gate: gate})
	view := gate.Begin(flooder(), overload.Views)
	advance(time.Second)
	view.End(false)
	began := time.Now()
	gate.Bulk(t.Context(), func() { advance(step) })
	storetest.Equal(t, "the next step", s.do(http.MethodPost, "/import?step=terms", "{}", asAdmin).status, http.StatusOK)
	storetest.Equal(t, "it waited out the rest", time.Since(began) >= step, true)
}

func TestARefusalIsHeldForAConnectionThatDoesNotWait(t *testing.T) {
	gate, advance := stoppedGate()
	for range 2000 {
		advance(time.Millisecond)
		gate.Admit(flooder(), func() overload.Class { return overload.Pages })
	}
	s := newSite(t, core.Options{}, Options{Gate: gate})
	synctest.Test(t, func(t *testing.T) {
		refusal := func(conn context.Context) time.Duration {
			w, began := httptest.NewRecorder(), time.Now()
			s.handler.ServeHTTP(w, httptest.NewRequestWithContext(conn, http.MethodGet, "/badge.svg?serviceId=s&contentId=c", nil))
			storetest.Equal(t, "the status", w.Code, http.StatusServiceUnavailable)
			return time.Since(began)
		}
		hasty, hangUp := context.WithCancel(overload.WithConnection(t.Context(), nil))
		defer hangUp()
		for n := 0; refusal(hasty) == 0; n++ {
			if n > 1000*runtime.GOMAXPROCS(0) {
				t.Fatalf("none of %d refusals was held", n)
			}
		}
		storetest.Equal(t, "the hold on another connection", refusal(overload.WithConnection(t.Context(), nil)), 0)
		hangUp()
		storetest.Equal(t, "the hold once the client has gone", refusal(hasty), 0)
	})
}

func TestOverloadShedsReportsThenPagesThenViews(t *testing.T) {
	const ranking, page = `{ topContents(serviceId: "s") { asOf } }`, `{ episode(serviceId: "s", contentId: "c", episodeId: "e") { viewCount } }`
	requests := []struct {
		class              overload.Class
		method, path, body string
	}{
		{overload.Reports, http.MethodPost, "/graphql", payload(ranking, nil)},
		{overload.Reports, http.MethodPost, "/graphql", payload(`{ content(serviceId: "s", contentId: "c") { views (from: "2026-01-01T00:00:00Z", to: "2026-01-02T00:00:00Z") } }`, nil)},
		{overload.Reports, http.MethodPost, "/graphql", payload("# no mutation\n"+ranking, nil)},
		{overload.Reports, http.MethodGet, "/graphql?query=" + url.QueryEscape(ranking), ""},
		{overload.Pages, http.MethodPost, "/graphql", payload(page, nil)},
		{overload.Pages, http.MethodPost, "/graphql", payload(`{ content(serviceId: "s", contentId: "history") { viewCount } }`, nil)},
		{overload.Pages, http.MethodPost, "/graphql", `{"query": "{ never parsed`},
		{overload.Pages, http.MethodGet, "/badge.svg?serviceId=s&contentId=c", ""},
		{overload.Views, http.MethodPost, "/graphql", payload(increment, nil)},
		{overload.Views, http.MethodPost, "/beacon", beacon},
	}
	for _, full := range []overload.Class{overload.Reports, overload.Pages, overload.Views} {
		metrics := prometheus.NewRegistry()
		s := newSite(t, core.Options{}, Options{Gate: gateFullOf(full), Metrics: metrics})
		shed := 0
		for _, r := range requests {
			got := s.do(r.method, r.path, r.body, "Origin: "+listed)
			if (got.status == http.StatusServiceUnavailable) != (r.class >= full) {
				t.Errorf("with class %d full, %s %s got %d %s", full, r.path, r.body, got.status, got.body)
			}
			if r.class >= full {
				shed++
				storetest.Equal(t, "the headers", []string{got.header.Get("Retry-After"), got.header.Get("Access-Control-Allow-Origin")}, []string{"1", listed})
			}
		}
		ws, err := s.dial(listed, "{}")
		storetest.Equal(t, "dialling", err, nil)
		ws.start(1, ranking)
		texttest.Expect(t, ws.next(), "overloaded", "UNAVAILABLE")
		storetest.Equal(t, "refusals counted", refusalCounts(t, metrics)[overloaded], shed+1)
		for _, path := range []string{"/healthz", "/readyz"} {
			storetest.Equal(t, path, s.do(http.MethodGet, path, "").status, http.StatusOK)
		}
	}
}

func flooder() fair.Client { return fair.At(netip.MustParseAddr("203.0.113.1"), 0) }
