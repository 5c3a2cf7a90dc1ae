package main

import (
	"context"
	"fmt"
	"slices"
)

// peers compares viewcount with the other ways to build a view counter.
func (l *lab) peers(ctx context.Context) error {
	workloads := l.chosen(hot(), spread(), viewers(), page(), totals(), mix())
	if slices.Contains(l.Workloads, "list") {
		workloads = append(workloads, list())
	}
	var servers []*server
	for _, name := range l.Servers {
		srv, err := l.start(ctx, name)
		if err != nil {
			return err
		}
		servers = append(servers, srv)
	}
	fmt.Printf("\n%s contents of %d episodes. Every store syncs a write before it answers.\n", whole(l.Contents), episodesEach)
	if l.cluster != nil {
		fmt.Printf("Cassandra is one node, with its counter cache %s and its %s index.\n",
			map[bool]string{true: "on", false: "off"}[l.CounterCache], map[bool]string{true: "default", false: "trie"}[l.StockIndex])
	}
	r, err := l.rounds(ctx, servers, workloads, l.Connections)
	if err != nil {
		return err
	}
	l.print(r, workloads)
	printRatios(r)
	if err := verifyAll(ctx, slices.DeleteFunc(servers, func(s *server) bool { return s.name == "bare" })...); err != nil {
		return err
	}
	if l.Chart != "" {
		return drawChart(l.Chart, r, l.Connections[0])
	}
	return nil
}

func printRatios(r results) {
	heading("connections", "workload", "servers", "measure", "result", "target")
	for _, pair := range []struct {
		ours, theirs string
		// The least throughput at 64 connections, and the most latency at 1.
		rate, time map[string]float64
	}{
		{"cassandra", "textbook", map[string]float64{"hot": 5, "spread": 2, "page": 1.5}, map[string]float64{"hot": 1.3, "spread": 1.3, "page": 0.25}},
		{"embedded", "mercurius", map[string]float64{"hot": 1.1, "spread": 1, "page": 0.8}, nil},
		{"embedded", "bare", nil, nil},
	} {
		for _, c := range r.cells {
			theirs, ok := r.of[cell{c.workload, pair.theirs, c.connections}]
			if !ok || c.server != pair.ours {
				continue
			}
			measure, ratio, target := "requests/s", r.of[c].rate/theirs.rate, ""
			if goal, ok := pair.rate[c.workload]; ok && c.connections == 64 {
				target = atLeast(ratio, goal, "×")
			}
			if c.connections == 1 {
				measure, ratio = "p50", r.of[c].p50/theirs.p50
				if goal, ok := pair.time[c.workload]; ok {
					target = atMost(ratio, goal, "×")
				}
			}
			line(c.connections, c.workload, pair.ours+" / "+pair.theirs, measure, times(ratio), target)
		}
	}
	for _, kind := range []string{"cassandra", "embedded"} {
		var peak float64
		for c, f := range r.of {
			if c.server == kind && c.connections == 64 {
				peak = max(peak, f.peak)
			}
		}
		if peak > 0 {
			line(64, "all", kind, "peak memory", whole(peak)+" MB", atMost(peak, 150, " MB"))
		}
	}
}
