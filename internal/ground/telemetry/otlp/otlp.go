// Package otlp sends traces to the collector that OpenTelemetry's standard variables name.
package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"viewcount/internal/ground/telemetry"
)

// flushWait is how long a collector that is down can delay the end of the program.
const flushWait = 3 * time.Second

// Wanted reports whether the variables ask for traces.
func Wanted() bool {
	exporters := strings.Split(strings.ReplaceAll(strings.ToLower(cmp.Or(env("TRACES_EXPORTER"), "otlp")), " ", ""), ",")
	return setting("ENDPOINT") != "" && !strings.EqualFold(env("SDK_DISABLED"), "true") && slices.Contains(exporters, "otlp")
}

func env(name string) string { return strings.TrimSpace(os.Getenv("OTEL_" + name)) }

func setting(name string) string {
	return cmp.Or(env("EXPORTER_OTLP_TRACES_"+name), env("EXPORTER_OTLP_"+name))
}

// Start returns a tracer, or nil if traces are off, and a function that sends the last spans. Variables
// that it cannot follow are only warned of, since a platform often sets them for every program alike.
func Start(ctx context.Context, version string, log *slog.Logger) (tracer telemetry.Tracer, stop func()) {
	if !Wanted() {
		return nil, func() {}
	}
	provider, err := newProvider(ctx, version, log)
	if err != nil {
		log.Warn("traces are off", "cause", err)
		return nil, func() {}
	}
	return provider.Tracer(telemetry.Scope), func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushWait)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			log.Warn("the last spans were not sent", "cause", err)
		}
	}
}

func newProvider(ctx context.Context, version string, log *slog.Logger) (*sdk.TracerProvider, error) {
	// Given one that it cannot read, the exporter would send to an address that nobody named.
	if u, err := url.Parse(setting("ENDPOINT")); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT, or its TRACES twin, must be a URL such as http://collector:4318")
	}
	if protocol := cmp.Or(setting("PROTOCOL"), "http/protobuf"); protocol != "http/protobuf" && protocol != "http/json" {
		return nil, fmt.Errorf("OTLP cannot be sent as %q; set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, and name the collector's HTTP port, usually 4318", protocol)
	}
	// No detector is added: those for clouds call metadata addresses.
	service, err := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", "viewcount"), attribute.String("service.version", version)), resource.WithFromEnv())
	if err != nil { // the resource has all that could be read
		log.Warn("part of OTEL_RESOURCE_ATTRIBUTES is left out; write it as key=value,key=value", "cause", err)
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, err
	}
	return sdk.NewTracerProvider(sdk.WithResource(service), sdk.WithBatcher(&logged{exporter, log, rate.Sometimes{Interval: time.Minute}})), nil
}

// A logged exporter reports its own failures, which the SDK would print every time.
type logged struct {
	sdk.SpanExporter
	log     *slog.Logger
	logging rate.Sometimes
}

func (e *logged) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	if err := e.SpanExporter.ExportSpans(ctx, spans); err != nil {
		e.logging.Do(func() { e.log.Warn("the collector did not take some spans, which are lost", "cause", err) })
	}
	return nil
}
