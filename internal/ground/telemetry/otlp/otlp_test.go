package otlp_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"viewcount/internal/ground/telemetry/otlp"
)

func TestTheVariablesDecide(t *testing.T) {
	var posts atomic.Int64
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if posts.Add(1); r.URL.Path != "/v1/traces" {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	defer collector.Close()
	const endpoint, own = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
	type variables = map[string]string
	for name, test := range map[string]struct {
		set   variables
		posts int64
		logs  string
	}{
		"none":               {},
		"an endpoint":        {set: variables{endpoint: collector.URL}, posts: 1},
		"one for traces":     {set: variables{own: collector.URL + "/v1/traces"}, posts: 1},
		"as JSON":            {set: variables{endpoint: collector.URL, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, posts: 1},
		"a trailing comma":   {set: variables{endpoint: collector.URL, "OTEL_RESOURCE_ATTRIBUTES": "team=views,"}, posts: 1, logs: "OTEL_RESOURCE_ATTRIBUTES"},
		"an exporter alone":  {set: variables{"OTEL_TRACES_EXPORTER": "otlp"}},
		"disabled":           {set: variables{endpoint: collector.URL, "OTEL_SDK_DISABLED": "TRUE"}},
		"no exporter":        {set: variables{endpoint: collector.URL, "OTEL_TRACES_EXPORTER": "none"}},
		"gRPC":               {set: variables{endpoint: collector.URL, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, logs: "http/protobuf"},
		"no scheme":          {set: variables{endpoint: strings.TrimPrefix(collector.URL, "http://")}, logs: "must be a URL"},
		"a path that is not": {set: variables{own: collector.URL + "/wrong"}, posts: 1, logs: "did not take some spans"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(endpoint, "")
			t.Setenv(own, "")
			for variable, value := range test.set {
				t.Setenv(variable, value)
			}
			var logs strings.Builder
			tracer, stop := otlp.Start(t.Context(), "1.0", slog.New(slog.NewTextHandler(&logs, nil)))
			if on := tracer != nil; on != (test.posts > 0) {
				t.Fatalf("traces are on: %t", on)
			} else if on {
				_, span := tracer.Start(t.Context(), "work")
				span.End()
			}
			stop()
			if got := posts.Swap(0); got != test.posts || !strings.Contains(logs.String(), test.logs) || test.logs == "" && logs.Len() > 0 {
				t.Errorf("the collector got %d posts, and the log is %q", got, logs.String())
			}
		})
	}
}
