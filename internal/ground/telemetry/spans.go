package telemetry

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

// Scope names this program's spans to a collector.
const Scope = "viewcount"

// An Origin is the traced request that some work is done for. The zero Origin is none.
type Origin struct{ span trace.Span }

// OriginOf returns the request that ctx works for, so that it can wait in a queue without its context.
func OriginOf(ctx context.Context) Origin {
	if span := trace.SpanFromContext(ctx); span.IsRecording() {
		return Origin{span}
	}
	return Origin{}
}

func (o Origin) start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	return o.span.TracerProvider().Tracer(Scope).Start(trace.ContextWithSpan(ctx, o.span), name, options...)
}

// Batch starts the span of work that several requests share, and returns the context to do it under.
// A span has one parent, so the first traced request is that, and each other is linked both ways.
func Batch[T any](ctx context.Context, name string, items []T, originOf func(T) Origin) (_ context.Context, end func()) {
	var span trace.Span
	var seen map[Origin]bool
	for _, item := range items {
		switch origin := originOf(item); {
		case origin.span == nil || seen[origin]:
		case span == nil:
			ctx, span = origin.start(ctx, name, trace.WithAttributes(attribute.Int("viewcount.batch.size", len(items))))
			seen = map[Origin]bool{origin: true}
		default:
			span.AddLink(trace.Link{SpanContext: origin.span.SpanContext()})
			origin.span.AddLink(trace.Link{SpanContext: span.SpanContext()})
			seen[origin] = true
		}
	}
	if span == nil {
		return ctx, nothing
	}
	return ctx, func() { span.End() }
}

// nothing is named because a literal inside a generic function is allocated.
func nothing() {}

// StoreCall records a call to the store that began at start and has just ended.
func StoreCall(ctx context.Context, operation string, start time.Time, err error) {
	if origin := OriginOf(ctx); origin.span != nil {
		origin.record("store "+operation, start, err)
	}
}

// A Statement is one try at a CQL statement or batch, which has just ended.
type Statement struct {
	Operation string // such as SELECT
	Text      string // with placeholders, and never their values
	Size      int    // statements in the batch, or 0
	Node      string
	Port      int
	Start     time.Time
	Err       error
}

// Statement records s beneath o, which must not be zero.
func (o Origin) Statement(s Statement) {
	attributes := []attribute.KeyValue{
		attribute.String("db.system.name", "cassandra"), attribute.String("db.operation.name", s.Operation), attribute.String("db.query.text", s.Text),
		attribute.String("server.address", s.Node), attribute.Int("server.port", s.Port),
	}
	if s.Size > 0 {
		attributes = append(attributes, attribute.Int("db.operation.batch.size", s.Size))
	}
	o.record(s.Operation, s.Start, s.Err, trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attributes...))
}

func (o Origin) record(name string, start time.Time, err error, options ...trace.SpanStartOption) {
	_, span := o.start(context.Background(), name, append(options, trace.WithTimestamp(start))...)
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	span.End()
}
