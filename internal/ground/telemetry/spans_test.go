package telemetry_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"
	"time"

	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"viewcount/internal/ground/telemetry"
)

func itself(o telemetry.Origin) telemetry.Origin { return o }

func TestABatchIsLinkedToEachRequestOnce(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	tracer := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder)).Tracer("test")
	firstCtx, first := tracer.Start(t.Context(), "first")
	secondCtx, second := tracer.Start(t.Context(), "second")
	a, b := telemetry.OriginOf(firstCtx), telemetry.OriginOf(secondCtx)

	ctx, end := telemetry.Batch(t.Context(), "batch", []telemetry.Origin{{}, a, b, a, b}, itself)
	telemetry.StoreCall(ctx, "write", time.Now(), errors.New("no disk"))
	end()
	second.End()

	spans := recorder.Ended()
	call, batch, linked := spans[0], spans[1], spans[2]
	if !batch.Parent().Equal(first.SpanContext()) || !call.Parent().Equal(batch.SpanContext()) {
		t.Error("the call is not beneath the batch, beneath the first traced request")
	}
	if links := batch.Links(); len(links) != 1 || !links[0].SpanContext.Equal(second.SpanContext()) {
		t.Errorf("the batch has the links %v", links)
	}
	if links := linked.Links(); len(links) != 1 || !links[0].SpanContext.Equal(batch.SpanContext()) {
		t.Errorf("the second request has the links %v", links)
	}
	if status := call.Status(); status.Code != codes.Error || status.Description != "no disk" {
		t.Errorf("a failed call has the status %v", status)
	}
}

func TestAFailedRequestIsMarked(t *testing.T) {
	recorder := tracetest.NewSpanRecorder()
	serve := telemetry.Route(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder)).Tracer("test"), "/beacon", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	serve(httptest.NewRecorder(), httptest.NewRequest("INVENTED", "/beacon", nil))
	if span := recorder.Ended()[0]; span.Name() != "_OTHER /beacon" || span.Status().Code != codes.Error {
		t.Errorf("the span is %q, with the status %v", span.Name(), span.Status())
	}
}

// hooks are all that a view passes through.
func hooks(tb testing.TB) func() {
	ctx, origins, start := tb.Context(), make([]telemetry.Origin, 1), time.Now()
	return func() {
		origins[0] = telemetry.OriginOf(ctx)
		ctx, end := telemetry.Batch(ctx, "batch", origins, itself)
		telemetry.StoreCall(ctx, "write", start, nil)
		end()
	}
}

func TestOffCostsNothing(t *testing.T) {
	if allocations := testing.AllocsPerRun(100, hooks(t)); allocations != 0 {
		t.Errorf("the hooks allocate %v times", allocations)
	}
	if reflect.ValueOf(telemetry.Route(nil, "/", http.NotFound)).Pointer() != reflect.ValueOf(http.NotFound).Pointer() {
		t.Error("a route is wrapped")
	}
}

func BenchmarkOff(b *testing.B) {
	for run := hooks(b); b.Loop(); {
		run()
	}
}
