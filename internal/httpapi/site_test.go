package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"viewcount/embedded"
	"viewcount/internal/testkit/cassandratest"
	"viewcount/internal/testkit/storetest"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/core"
)

func TestMain(m *testing.M) { cassandratest.Main(m) }

const (
	listed    = "https://site.example"
	jwtSecret = "a secret of more than thirty-two bytes"
	asAdmin   = "Authorization: Bearer admin"
	increment = `mutation { incrementView(serviceId: "s", contentId: "c", episodeId: "e") { outcome } }`
	counted1  = `{"data":{"incrementView":{"outcome":"COUNTED"}}}`
)

// A site is the whole handler on a real store, behind a real listener.
type site struct {
	*httptest.Server
	t       testing.TB
	handler *Handler
}

func newSite(t testing.TB, rules core.Options, opts Options) *site {
	store, err := embedded.Open(t.TempDir(), slog.New(slog.DiscardHandler))
	storetest.Equal(t, "opening", err, nil)
	opts.Store = store
	return newSiteOn(t, store, rules, opts)
}

func newSiteOn(t testing.TB, store views.Store, rules core.Options, opts Options) *site {
	domain, err := core.New(t.Context(), store, rules)
	storetest.Equal(t, "starting", err, nil)
	opts.Origins, opts.Log = []string{listed}, cmp.Or(opts.Log, slog.New(slog.NewTextHandler(t.Output(), nil)))
	if opts.Keyring == nil {
		opts.Keyring = access.NewKeyring(access.Keys{Admin: []string{"admin"}, Writer: []string{"backend"}, Secrets: []string{jwtSecret}}, time.Now)
	}
	s := &site{t: t, handler: New(domain, opts)}
	s.Server = httptest.NewServer(s.handler)
	t.Cleanup(func() {
		s.handler.EndStreams()
		s.Close()
		s.handler.Close()
		domain.Close()
		storetest.Equal(t, "closing", store.Close(), nil)
	})
	return s
}

type answer struct {
	status int
	header http.Header
	body   string
}

// request takes its headers as "Name: value".
func (s *site) request(method, path, body string, headers ...string) *http.Request {
	r, err := http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body))
	storetest.Equal(s.t, "building the request", err, nil)
	r.Header.Set("Content-Type", "application/json")
	for _, h := range headers {
		name, value, _ := strings.Cut(h, ": ")
		r.Header.Set(name, value)
	}
	return r
}

func (s *site) do(method, path, body string, headers ...string) answer {
	s.t.Helper()
	response, err := s.Client().Do(s.request(method, path, body, headers...))
	storetest.Equal(s.t, "sending", err, nil)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	storetest.Equal(s.t, "reading", err, nil)
	return answer{response.StatusCode, response.Header, string(text)}
}

func payload(query string, variables any) string {
	text, _ := json.Marshal(map[string]any{"query": query, "variables": variables})
	return string(text)
}

func (s *site) post(query string, headers ...string) string {
	s.t.Helper()
	return s.do(http.MethodPost, "/graphql", payload(query, nil), headers...).body
}

func (s *site) expectCount(want int) {
	s.t.Helper()
	storetest.Equal(s.t, "the count", s.post(`{ episode(serviceId: "s", contentId: "c", episodeId: "e") { viewCount } }`),
		fmt.Sprintf(`{"data":{"episode":{"viewCount":%d}}}`, want))
}

func keyList(n int) (keys []map[string]any) {
	for i := range n {
		keys = append(keys, map[string]any{"contentId": fmt.Sprint("c", i), "episodeId": "e"})
	}
	return keys
}
