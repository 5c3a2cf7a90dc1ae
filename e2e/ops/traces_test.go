package ops_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"viewcount/internal/testkit/apptest"
)

// A collector keeps what is sent to it over OTLP/HTTP.
type collector struct {
	mu    sync.Mutex
	raw   []byte
	spans []*tracepb.Span
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var data tracepb.TracesData // on the wire, the same as an export request
	body, err := io.ReadAll(r.Body)
	if err != nil || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &data) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.raw = append(c.raw, body...)
	for _, resource := range data.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			c.spans = append(c.spans, scope.Spans...)
		}
	}
}

// paths returns the way down to each span beneath parent, as in "a > b".
func (c *collector) paths(traceID, parent string) (paths []string) {
	for _, span := range c.spans {
		if hex.EncodeToString(span.TraceId) == traceID && hex.EncodeToString(span.ParentSpanId) == parent {
			paths = append(paths, span.Name)
			for _, path := range c.paths(traceID, hex.EncodeToString(span.SpanId)) {
				paths = append(paths, span.Name+" > "+path)
			}
		}
	}
	return paths
}

func TestTraces(t *testing.T) {
	const caller, token, viewer, key, agent = "00f067aa0ba902b7", "a-token-0123456789abcdef", "reader-4711", "key-4712", "Agent/4713"
	view := fmt.Sprintf(`{"query": "mutation { incrementViews(views: [{serviceId: \"s\", contentId: \"c\", episodeId: \"e\", viewerId: \"%s\", idempotencyKey: \"%s\"}]) { outcome } }"}`, viewer, key)
	const read = `{"query": "{ episode(serviceId: \"s\", contentId: \"c\", episodeId: \"e\") { viewCount } }"}`

	apptest.EachStore(t, func(t *testing.T, store []string) {
		var c collector
		endpoint := httptest.NewServer(&c)
		defer endpoint.Close()
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.URL)
		t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "3600000") // so that only stopping the server sends anything
		server := apptest.Serve(t, append(store, "--admin-token", token)...)

		const write = "POST /graphql > write batch > "
		tests := []struct {
			path, body, sampled string
			embedded, cassandra []string
		}{
			{"/graphql", view, "01", []string{write + "store write"}, []string{write + "store write", write + "UPDATE", write + "BATCH"}},
			{"/graphql", read, "01", []string{"POST /graphql > store counts"}, []string{"POST /graphql > read batch > store counts", "POST /graphql > read batch > SELECT"}},
			{
				"/beacon?viewerId=" + viewer, `{"serviceId": "s", "contentId": "c", "episodeId": "e"}`, "01",
				[]string{"POST /beacon > write batch > store write"}, []string{"POST /beacon > write batch > UPDATE"},
			},
			{"/graphql", view, "00", nil, nil},
		}
		traceID := func(i int) string { return fmt.Sprintf("%032x", i+1) }
		for i, test := range tests {
			request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+test.path, strings.NewReader(test.body))
			request.Header = http.Header{
				"Content-Type": {"application/json"}, "Authorization": {"Bearer " + token}, "User-Agent": {agent}, "X-Forwarded-For": {"203.0.113.7"},
				"Traceparent": {"00-" + traceID(i) + "-" + caller + "-" + test.sampled}, "Baggage": {"user=" + viewer},
			}
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				t.Fatal(err)
			}
			if _ = response.Body.Close(); response.StatusCode >= 300 {
				t.Fatalf("%s was answered %s", test.body, response.Status)
			}
		}
		server.Call(t, episode{"s", "c", "e"}.query(), nil)
		if err := server.Stop(); err != nil {
			t.Fatal(err)
		}

		c.mu.Lock()
		defer c.mu.Unlock()
		for i, test := range tests {
			want, got := test.cassandra, c.paths(traceID(i), caller)
			if store[0] == "--data-dir" {
				want = test.embedded
			}
			if want == nil && got != nil || slices.ContainsFunc(want, func(path string) bool { return !slices.Contains(got, path) }) {
				t.Errorf("%s has the spans %q; want %q", test.body, got, want)
			}
		}
		if !slices.ContainsFunc(c.spans, func(s *tracepb.Span) bool { return s.Name == "POST /graphql" && len(s.ParentSpanId) == 0 }) {
			t.Error("a request without a traceparent began no trace")
		}
		for _, private := range []string{token, viewer, key, agent, "203.0.113.7"} {
			if bytes.Contains(c.raw, []byte(private)) {
				t.Errorf("%s reached the collector", private)
			}
		}
	})
}
