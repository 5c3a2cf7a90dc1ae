package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"
)

// A cell is one workload on one server at one number of connections.
type cell struct {
	workload, server string
	connections      int
}

// figures describe a run, or the medians of several. Times are in seconds, and CPU is per request.
type figures struct {
	rate, p50, p99      float64
	cpu, dbCPU, loadCPU float64
	// These cover all the runs.
	slowest, fastest, peak, dbPeak float64
	unserved                       int
}

// results are in the order of their table.
type results struct {
	cells []cell
	of    map[cell]figures
}

// measure runs a workload once.
func measure(ctx context.Context, srv *server, w workload, connections int, d time.Duration) (figures, error) {
	own, err1 := startMeter(srv.pid)
	db, err2 := startMeter(srv.dbPid)
	loadBefore, err3 := ownCPU()
	start := time.Now()
	got, err := drive(ctx, srv, w, connections, during(d))
	took := time.Since(start)
	loadAfter, err4 := ownCPU()
	used, err5 := own.read()
	dbUsed, err6 := db.read()
	if err := errors.Join(err, err1, err2, err3, err4, err5, err6); err != nil {
		return figures{}, err
	}
	n := float64(len(got.served))
	if n == 0 {
		return figures{}, fmt.Errorf("%s on %s: nothing was served: %w", w.name, srv.name, cmp.Or(got.firstFailure, errRefused))
	}
	if got.firstFailure != nil {
		log.Printf("%s on %s: %d requests failed, the first with %v", w.name, srv.name, got.failed, got.firstFailure)
	}
	return figures{
		rate: n / took.Seconds(), p50: quantile(got.served, 0.5).Seconds(), p99: quantile(got.served, 0.99).Seconds(),
		cpu: used.cpu / n, dbCPU: dbUsed.cpu / n, loadCPU: (loadAfter - loadBefore) / n,
		peak: used.peak, dbPeak: dbUsed.peak, unserved: len(got.refused) + got.failed,
	}, nil
}

func (l *lab) warmUp(ctx context.Context, srv *server, w workload, connections int) error {
	d := l.WarmUp
	if srv.dbPid == 0 {
		d /= 4
	}
	log.Printf("warming %s up on %s", srv.name, w.name)
	_, err := drive(ctx, srv, w, connections, during(d))
	return err
}

// rounds measures every cell in each round, with the servers in a new order, so that a drift in the
// machine's speed falls on all alike.
func (l *lab) rounds(ctx context.Context, servers []*server, workloads []workload, connections []int) (results, error) {
	type job struct {
		cell
		srv *server
		w   workload
	}
	var groups [][]job
	all := results{of: map[cell]figures{}}
	for _, n := range connections {
		for _, w := range workloads {
			var group []job
			for _, srv := range servers {
				// The bare server's one reply is a view's.
				if srv.name != "bare" || w.name == "hot" {
					c := cell{w.name, srv.name, n}
					group, all.cells = append(group, job{c, srv, w}), append(all.cells, c)
				}
			}
			groups = append(groups, group)
		}
	}
	if len(all.cells) == 0 {
		return all, errors.New("--servers and --workloads leave this suite nothing to measure")
	}
	once := slices.Concat(groups[:len(workloads)]...)
	for _, j := range once {
		if err := l.warmUp(ctx, j.srv, j.w, slices.Max(connections)); err != nil {
			return all, err
		}
	}
	runs := map[cell][]figures{}
	for round := range l.Rounds {
		for _, group := range groups {
			for i := range group {
				j, d := group[(i+round)%len(group)], l.Duration
				if j.connections == 1 {
					d /= 2
				}
				f, err := measure(ctx, j.srv, j.w, j.connections, d)
				if err != nil {
					return all, err
				}
				log.Printf("round %d: %s on %s at %d: %s/s", round+1, j.workload, j.server, j.connections, whole(f.rate))
				runs[j.cell] = append(runs[j.cell], f)
				all.of[j.cell] = summarize(runs[j.cell])
			}
		}
	}
	for _, j := range once {
		if l.Profile != "" && j.srv.app != nil {
			if err := l.profile(ctx, j.srv, j.w, j.connections); err != nil {
				return all, err
			}
		}
	}
	return all, nil
}

func summarize(runs []figures) figures {
	at := func(q float64, field func(figures) float64) float64 {
		values := make([]float64, len(runs))
		for i, f := range runs {
			values[i] = field(f)
		}
		return quantile(values, q)
	}
	rate := func(f figures) float64 { return f.rate }
	s := figures{
		slowest: at(0, rate), rate: at(0.5, rate), fastest: at(1, rate),
		p50:     at(0.5, func(f figures) float64 { return f.p50 }),
		p99:     at(0.5, func(f figures) float64 { return f.p99 }),
		cpu:     at(0.5, func(f figures) float64 { return f.cpu }),
		dbCPU:   at(0.5, func(f figures) float64 { return f.dbCPU }),
		loadCPU: at(0.5, func(f figures) float64 { return f.loadCPU }),
		peak:    at(1, func(f figures) float64 { return f.peak }),
		dbPeak:  at(1, func(f figures) float64 { return f.dbPeak }),
	}
	for _, f := range runs {
		s.unserved += f.unserved
	}
	return s
}

func (l *lab) print(r results, workloads []workload) {
	fmt.Printf("\nMedians of %d interleaved rounds of %s (half that on one connection). CPU is per request, and memory is the peak.\n\n", l.Rounds, l.Duration)
	for _, w := range workloads {
		fmt.Printf("- `%s`: %s\n", w.name, w.about)
	}
	heading("connections", "workload", "server", "requests/s", "range", "p50 ms", "p99 ms",
		"server CPU µs", "database CPU µs", "load CPU µs", "server MB", "database MB", "not served")
	for _, c := range r.cells {
		f := r.of[c]
		dbCPU, dbPeak := "", ""
		if f.dbPeak > 0 {
			dbCPU, dbPeak = whole(f.dbCPU*1e6), whole(f.dbPeak)
		}
		line(c.connections, c.workload, c.server, whole(f.rate), whole(f.slowest)+"–"+whole(f.fastest), millis(f.p50), millis(f.p99),
			whole(f.cpu*1e6), dbCPU, whole(f.loadCPU*1e6), whole(f.peak), dbPeak, f.unserved)
	}
}
