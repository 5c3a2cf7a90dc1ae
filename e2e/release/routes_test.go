package release_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

type probe struct {
	name, method, path, body string
	header                   []string // names and values in turn
	// whole is set if the body's every byte is promised. Otherwise only its error codes are.
	whole bool
	// since is the first release that has it, if not all do.
	since string
}

func graphQL(name, query string, header ...string) probe {
	body, _ := json.Marshal(map[string]string{"query": query})
	return probe{name: name, method: http.MethodPost, path: "/graphql", body: string(body), header: header}
}

func answered(p probe) probe {
	p.whole = true
	return p
}

const (
	episode   = `serviceId: "s", contentId: "c", episodeId: "e"`
	increment = `mutation { incrementView(` + episode + `) { outcome } }`
	beacon    = `{"serviceId": "s", "contentId": "c", "episodeId": "e"}`
	origin    = "https://example.com"
)

func probes() []probe {
	get := func(path string, header ...string) probe {
		return probe{name: "GET " + path, method: http.MethodGet, path: path, header: header}
	}
	admin := []string{"Authorization", "Bearer " + token}
	first := []probe{
		get("/"), get("/dashboard"), get("/healthz"), get("/readyz"), get("/export"), {name: "admin's export", method: http.MethodGet, path: "/export", header: admin},
		{name: "import", method: http.MethodPost, path: "/import"},
		{name: "bad beacon", method: http.MethodPost, path: "/beacon", body: "{}"},
		{name: "foreign beacon", method: http.MethodPost, path: "/beacon", body: beacon, header: []string{"Origin", "https://example.org"}},
		{name: "preflight", method: http.MethodOptions, path: "/graphql", header: []string{"Origin", origin, "Access-Control-Request-Method", "POST"}},
		get("/graphql", "Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Version", "13",
			"Sec-WebSocket-Key", "dGhlIHNhbXBsZSBub25jZQ==", "Sec-WebSocket-Protocol", "graphql-transport-ws"),
		graphQL("events", `{ __typename }`, "Accept", "text/event-stream"),
		graphQL("response type", `{ nothing }`, "Accept", "application/graphql-response+json"),
		answered(graphQL("view", increment)),
		answered(graphQL("crawler", increment, "User-Agent", "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)")),
		answered(graphQL("viewer and key", `mutation { incrementViews(views: [{`+episode+`, viewerId: "v"}, {`+episode+`, idempotencyKey: "k"}]) { outcome } }`)),
		answered(graphQL("decrement", `mutation { decrementView(`+episode+`) { outcome episode { viewCount } } }`, admin...)),
		// Clients cache ids, and may hold a cursor across an upgrade.
		answered(graphQL("reads", `{ services episodes(serviceId: "s", keys: [{contentId: "c", episodeId: "e"}]) { id viewCount }
			content(serviceId: "s", contentId: "c") { id viewCount some: viewCount(episodeIds: ["e"]) episodes { edges { cursor } pageInfo { hasNextPage endCursor } }
				history(from: "2026-03-28T12:00:00Z", to: "2026-03-30T12:00:00Z", timeZone: "Europe/Paris") { start views } }
			topContents(serviceId: "s") { entries { views } } topEpisodes(serviceId: "s", period: ALL_TIME) { entries { views } } }`)),
		answered(get("/graphql?query=" + url.QueryEscape(`{ episode(`+episode+`) { viewCount } }`))),
		answered(probe{name: "batch", method: http.MethodPost, path: "/graphql", body: `[{"query": "{ __typename }"}, {"query": "{ services }"}]`}),
		graphQL("bad input", `{ episode(serviceId: "", contentId: "c", episodeId: "e") { viewCount } }`),
		graphQL("forbidden", `mutation { decrementView(`+episode+`) { outcome } }`),
		graphQL("limit", `{ services(first: 1001) }`),
		graphQL("rate", `mutation { incrementViews(views: [`+strings.Repeat(`{serviceId: "s", contentId: "c", episodeId: "rate"}`, 300)+`]) { outcome } }`, "X-Forwarded-For", "203.0.113.7"),
		graphQL("parse", `{`),
		graphQL("validation", `{ nothing }`),
		{name: "persisted", method: http.MethodPost, path: "/graphql", body: `{"extensions": {"persistedQuery": {"version": 1, "sha256Hash": "` + strings.Repeat("a", 64) + `"}}}`},
	}
	second := []probe{
		get("/client.js"), get("/badge.svg?serviceId=s&contentId=c"), get("/badge.svg"), get("/backup"),
		answered(graphQL("hide", `mutation { setHidden(serviceId: "s", contentId: "c", hidden: true, reason: "r") { kind actor views } }`, admin...)),
		answered(graphQL("move", `mutation { moveEpisode(serviceId: "s", from: {contentId: "c", episodeId: "e"}, to: {contentId: "d", episodeId: "e"},
			reason: "r", idempotencyKey: "move") { kind views toContentId } }`, admin...)),
		answered(graphQL("clear", `mutation { clearViews(serviceId: "s", contentId: "d", reason: "r", idempotencyKey: "clear") { kind views episodeId } }`, admin...)),
		graphQL("key reused", `mutation { clearViews(serviceId: "s", contentId: "c", reason: "r", idempotencyKey: "clear") { kind } }`, admin...),
		answered(graphQL("later reads", `{ service(serviceId: "s") { id viewCount contents { edges { cursor node { contentId hidden } } } }
			corrections(serviceId: "s") { nodes { kind views } } }`, admin...)),
	}
	for i := range second {
		second[i].since = apptest.Format2
	}
	// No browser reads a beacon's answer. It goes last, since its view now counts a moment later.
	return append(slices.Concat(first, second), probe{name: "beacon", method: http.MethodPost, path: "/beacon", body: beacon, header: []string{"Origin", origin}})
}

var errorCode = regexp.MustCompile(`"code": ?"\w+"`)

// probe returns what a client could depend on in the answer.
func (s *site) probe(base string, p probe) string {
	s.Helper()
	req, err := http.NewRequestWithContext(s.Context(), p.method, base+p.path, strings.NewReader(p.body))
	s.must(err)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "curl/8.5.0")
	for pair := range slices.Chunk(p.header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultClient.Do(req)
	s.must(err)
	defer resp.Body.Close()
	var body []byte
	if resp.StatusCode != http.StatusSwitchingProtocols {
		body, err = io.ReadAll(resp.Body)
		s.must(err)
	}
	kind, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	gist := slices.Compact(errorCode.FindAllString(string(body), -1))
	if p.whole {
		gist = []string{strings.TrimSpace(string(body))}
	}
	return fmt.Sprint(p.name, ": ", resp.StatusCode, " ", kind, " ", resp.Header.Get("Access-Control-Allow-Origin"), gist)
}

// exercise returns a server's answers, and the series that they leave in its metrics.
func (s *site) exercise() (answers, series []string) {
	s.Helper()
	server := s.serve(s.maker, "--cors-origins", origin, "--trusted-proxies", "127.0.0.1")
	for _, p := range probes() {
		if p.since == "" || s.maker != apptest.Format1 {
			answers = append(answers, s.probe(server.URL, p))
		}
	}
	for _, path := range []string{"/debug/pprof/", "/debug/pprof/heap", "/metrics"} {
		answers = append(answers, s.probe(server.MetricsURL, probe{name: path, method: http.MethodGet, path: path}))
	}
	if s.cluster != nil {
		heal := s.cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
			if !r.Mentions(s.table) {
				return cassandratest.Pass
			}
			r.TimeOut()
			return cassandratest.DropRequest
		})
		answers = append(answers, s.probe(server.URL, graphQL("unknown", increment)), s.probe(server.URL, graphQL("unavailable", `{ episode(`+episode+`) { viewCount } }`)))
		heal()
	}
	samples, err := server.Metrics(s.Context())
	s.must(err)
	return answers, slices.Sorted(maps.Keys(samples))
}

func TestRoutesCodesAndMetricsStay(t *testing.T) {
	t.Parallel()
	codes := []string{"BAD_USER_INPUT", "FORBIDDEN", "LIMIT_EXCEEDED", "RATE_LIMITED", "GRAPHQL_PARSE_FAILED", "GRAPHQL_VALIDATION_FAILED", "PERSISTED_QUERY_NOT_FOUND"}
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		compareAnswers(t, codes, func(maker string) *site { return embeddedSite(t, maker) })
	})
	t.Run("cassandra", func(t *testing.T) {
		t.Parallel()
		compareAnswers(t, append(codes, "UNAVAILABLE", "OUTCOME_UNKNOWN"), func(maker string) *site { return cassandraSite(t, cassandratest.Shared(t), maker) })
	})
}

func compareAnswers(t *testing.T, codes []string, newSite func(maker string) *site) {
	answers, series := newSite(today).exercise()
	for _, release := range []string{apptest.Format1, apptest.Format2} {
		oldAnswers, oldSeries := newSite(release).exercise()
		for _, code := range codes {
			if !strings.Contains(fmt.Sprint(oldAnswers), code) {
				t.Errorf("no probe draws %s from %s", code, release)
			}
		}
		for _, want := range oldAnswers {
			name, _, _ := strings.Cut(want, ": ")
			if got := answers[slices.IndexFunc(answers, func(a string) bool { return strings.HasPrefix(a, name+": ") })]; got != want {
				t.Errorf("%s answers\n%s\nand today's server\n%s", release, want, got)
			}
		}
		// The runtime's series come and go with Go's version.
		oldSeries = slices.DeleteFunc(oldSeries, func(name string) bool { return strings.HasPrefix(name, "go_") && name != "go_goroutines" })
		keeps(t, oldSeries, series, `viewcount_views_total{outcome="COUNTED"}`)
	}
}
