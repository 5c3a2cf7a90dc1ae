package main

import (
	"context"
	"slices"
	"strings"
	"time"
)

const staleness = time.Second

// peers compares viewcount with the other ways to build a view counter.
func (l *lab) peers(ctx context.Context) error {
	var servers []*server
	for _, kind := range l.Stores {
		more, err := l.startRivals(ctx, kind)
		if err != nil {
			return err
		}
		servers = append(servers, more...)
	}
	s := schedule{l.Connections, l.Rounds, l.Duration}
	r, err := l.rounds(ctx, servers, l.chosen(hot(), spread(), hotRead(), spreadRead(), viewers(), keyed(), page(), totals(), mix()), s)
	if err != nil {
		return err
	}
	l.printPeers(r)
	l.printFigures(r, s)
	if err := l.verifyAll(ctx, slices.DeleteFunc(servers, func(s *server) bool { return s.name == "bare" })...); err != nil || l.Chart == "" {
		return err
	}
	return drawChart(l.Chart, r, l.Connections[0])
}

// startRivals starts viewcount on a kind of store, and all that it is compared with.
func (l *lab) startRivals(ctx context.Context, kind string) ([]*server, error) {
	ours, err := l.serveData(ctx, kind, l.usual())
	if err != nil {
		return nil, err
	}
	servers := []*server{ours}
	for _, rival := range []struct {
		name  string
		start func(context.Context, string) (*server, error)
	}{{"peer", l.startPeer}, {"stale", l.startStale}, {"bare", l.startBare}} {
		if !l.with(rival.name) || rival.name == "bare" && kind != "embedded" {
			continue
		}
		srv, err := rival.start(ctx, kind)
		if err != nil {
			return nil, err
		}
		servers = append(servers, srv)
	}
	for _, srv := range servers {
		if kind == "cassandra" && srv.skips == nil {
			srv.skips = func(w string) bool { return strings.HasSuffix(w, "-read") }
		}
	}
	return servers, nil
}

func (l *lab) startStale(ctx context.Context, kind string) (*server, error) {
	d := l.usual()
	if kind == "embedded" {
		d = d.copyFor("stale")
	}
	srv, err := l.serveData(ctx, kind, d, "--max-staleness", staleness.String())
	if err != nil {
		return nil, err
	}
	srv.name, srv.site, srv.skips = kind+" stale", srv.site.lagging(staleness), func(w string) bool { return w != "mix" }
	return srv, nil
}

func peerOf(kind string) string {
	return map[string]string{"embedded": "mercurius", "cassandra": "textbook"}[kind]
}

func (l *lab) printPeers(r results) {
	goals := map[string]map[string]float64{
		"embedded":        {"hot-read": 1.2, "spread-read": 1.1, "page": 1.5},
		"cassandra":       {"hot": 8, "spread": 2, "viewers": 1.5, "totals": 10, "mix": 3},
		"cassandra stale": {"mix": 8},
	}
	end := l.inManual()
	l.heading("workload", "requests/s", "against its peer", "target", "CPU µs", "alone, ms")
	for _, c := range r.cells {
		kind, stale := strings.CutSuffix(c.server, " stale")
		if c.connections != l.Connections[0] || peerOf(kind) == "" {
			continue
		}
		name, cpu, alone := kind+" `"+c.workload+"`", whole(r.at(c, 0.5, func(f figures) float64 { return f.cpu * 1e6 })), ""
		if stale {
			name += ", stale"
		}
		if kind == "cassandra" {
			cpu += "+" + whole(r.at(c, 0.5, func(f figures) float64 { return f.dbCPU * 1e6 }))
		}
		if single := (cell{c.workload, c.server, 1}); r.runs[single] != nil {
			alone = millis(r.at(single, 0.5, p50Of))
		}
		peer := r.ratio(c, c.on(peerOf(kind)), rateOf)
		l.line(name, whole(r.at(c, 0.5, rateOf)), peer, peer.against(atLeast, goals[c.server][c.workload]), cpu, alone)
	}
	end()
	if slices.Contains(l.Connections, 1) {
		l.heading("store", "workload", "time on one connection, against its peer")
	}
	for _, c := range r.cells {
		if c.connections == 1 && peerOf(c.server) != "" {
			l.line(c.server, c.workload, r.ratio(c, c.on(peerOf(c.server)), p50Of))
		}
	}
}
