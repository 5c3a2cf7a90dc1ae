package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync/atomic"
)

// tracing shows what traces cost. No build lacks them, so their cost when off is read from a CPU profile.
func (l *lab) tracing(ctx context.Context) error {
	var received atomic.Int64
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		received.Add(n)
	}))
	l.stops = append(l.stops, collector.Close)

	var servers []*server
	for _, kind := range l.Stores {
		off, err := l.serveData(ctx, kind, l.usual().copyFor("plain"))
		if err != nil {
			return err
		}
		on, err := l.serveWith(ctx, "OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL, kind, l.usual().copyFor("extra"))
		if err != nil {
			return err
		}
		on.name += " traced"
		servers = append(servers, off, on)
	}
	r, err := l.rounds(ctx, servers, []workload{mix()}, l.schedule())
	if err != nil {
		return err
	}
	l.heading("store", "tracing code's share of the server's CPU, off", "on", "`mix` a second, on against off")
	for i, kind := range l.Stores {
		row := []any{kind}
		for _, srv := range servers[2*i:][:2] {
			share, err := l.tracingShare(ctx, srv)
			if err != nil {
				return err
			}
			row = append(row, share)
		}
		c := cell{mix().name, kind, l.Connections[0]}
		l.line(append(row, r.ratio(c.on(kind+" traced"), c, rateOf))...)
	}
	if err := l.verifyAll(ctx, servers...); err != nil {
		return err
	}
	for _, srv := range servers {
		// A server sends its last spans as it stops.
		if err := srv.app.Stop(); err != nil {
			return err
		}
	}
	if received.Load() == 0 {
		return fmt.Errorf("no span reached %s", collector.URL)
	}
	return nil
}

// tracingShare returns the part of a profile that is in or beneath the functions that make and send spans.
// It leaves out Route, since all of a traced request is beneath that.
func (l *lab) tracingShare(ctx context.Context, srv *server) (string, error) {
	path, err := l.profile(ctx, srv, mix(), l.dir)
	if err != nil {
		return "", err
	}
	top, err := output(command(ctx, "go", "tool", "pprof", "-top", "-nodefraction=0", "-symbolize=none",
		`-focus=go\.opentelemetry\.io|internal/ground/telemetry\.(Origin|Batch|StoreCall)`, path))
	if err != nil {
		return "", err
	}
	found := regexp.MustCompile(`accounting for \S+, (\S+%) of (\S+) total`).FindStringSubmatch(top)
	if found == nil {
		return "", fmt.Errorf("pprof printed no share:\n%s", top)
	}
	return found[1] + " of " + found[2], nil
}
