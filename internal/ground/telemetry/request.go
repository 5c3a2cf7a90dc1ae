package telemetry

import (
	"cmp"
	"net/http"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// A Tracer starts traces. It is nil when they are off.
type Tracer = trace.Tracer

// Route gives each request to a route a span, which continues the caller's traceparent. The span holds
// nothing else that the caller sent: otelhttp would add its address and agent, which we never record.
func Route(tracer Tracer, route string, serve http.HandlerFunc) http.HandlerFunc {
	if tracer == nil {
		return serve
	}
	return func(w http.ResponseWriter, r *http.Request) {
		method := r.Method
		if !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodOptions}, method) {
			method = "_OTHER"
		}
		ctx, span := tracer.Start(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header)), method+" "+route,
			trace.WithSpanKind(trace.SpanKindServer),
			trace.WithAttributes(attribute.String("http.request.method", method), attribute.String("http.route", route)))
		defer span.End()
		if !span.IsRecording() {
			serve(w, r)
			return
		}
		reply := &statusWriter{ResponseWriter: w}
		serve(reply, r.WithContext(ctx))
		span.SetAttributes(attribute.Int("http.response.status_code", cmp.Or(reply.status, http.StatusOK)))
		if reply.status >= http.StatusInternalServerError {
			span.SetStatus(codes.Error, "")
		}
	}
}

type statusWriter struct {
	http.ResponseWriter
	status int
}

func (w *statusWriter) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap is for [http.ResponseController].
func (w *statusWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
