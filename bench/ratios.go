package main

import (
	"fmt"
	"slices"
)

func rateOf(f figures) float64 { return f.rate }
func p50Of(f figures) float64  { return f.p50 }

// costOf is the time that a request takes of a busy machine.
func costOf(f figures) float64 { return 1 / f.rate }

// at returns a quantile of one figure over a cell's runs.
func (r results) at(c cell, q float64, figure func(figures) float64) float64 {
	var values []float64
	for _, f := range r.runs[c] {
		values = append(values, figure(f))
	}
	return quantile(values, q)
}

// A ratio is one cell's figure over another's, round by round. It is empty unless both were run.
type ratio []float64

func (r results) ratio(a, b cell, figure func(figures) float64) (rounds ratio) {
	for i := range min(len(r.runs[a]), len(r.runs[b])) {
		rounds = append(rounds, figure(r.runs[a][i])/figure(r.runs[b][i]))
	}
	return rounds
}

// median favours neither side when the rounds are even in number.
func (r ratio) median() float64 {
	slices.Sort(r)
	return (r[(len(r)-1)/2] + r[len(r)/2]) / 2
}

// String gives the median, and then the lowest and the highest round.
func (r ratio) String() string {
	if len(r) == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%.2f–%.2f)", times(r.median()), quantile(r, 0), quantile(r, 1))
}

// against judges the median by atLeast or atMost. A goal of 0 is none.
func (r ratio) against(judge func(value, target float64, unit string) string, goal float64) string {
	if len(r) == 0 || goal == 0 {
		return ""
	}
	return judge(r.median(), goal, "×")
}

// on returns the same cell of another server.
func (c cell) on(server string) cell { return cell{c.workload, server, c.connections} }

// of returns the same cell of another workload.
func (c cell) of(workload string) cell { return cell{workload, c.server, c.connections} }

// printFigures prints what the ratios were made of.
func (l *lab) printFigures(r results, s schedule) {
	l.say("Each server's own figures, as medians of %d rounds of %s:", s.rounds, s.duration)
	l.heading("workload", "server", "requests/s", "p50 ms", "p99 ms", "server CPU µs", "database CPU µs", "load CPU µs", "server MB", "not served")
	for _, c := range r.cells {
		if c.connections != s.connections[0] {
			continue
		}
		unserved := 0
		for _, f := range r.runs[c] {
			unserved += f.unserved
		}
		l.line(c.workload, c.server, whole(r.at(c, 0.5, rateOf)), millis(r.at(c, 0.5, p50Of)),
			millis(r.at(c, 0.5, func(f figures) float64 { return f.p99 })),
			whole(r.at(c, 0.5, func(f figures) float64 { return f.cpu * 1e6 })),
			whole(r.at(c, 0.5, func(f figures) float64 { return f.dbCPU * 1e6 })),
			whole(r.at(c, 0.5, func(f figures) float64 { return f.loadCPU * 1e6 })),
			whole(r.at(c, 1, func(f figures) float64 { return f.peak })), whole(unserved))
	}
}
