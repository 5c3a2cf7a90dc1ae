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

// figures describe a run. Times are in seconds, and CPU is per request.
type figures struct {
	rate, p50, p99      float64
	cpu, dbCPU, loadCPU float64
	peak, commandPeak   float64 // megabytes: the server's, and that of import or export
	unserved            int
}

// results hold each cell's runs, round by round. The cells are in the order of their table.
type results struct {
	cells []cell
	runs  map[cell][]figures
}

// measure runs a workload once.
func measure(ctx context.Context, srv *server, w workload, connections int, d time.Duration) (figures, error) {
	own, err1 := startMeter(srv.pids()...)
	db, err2 := startMeter(srv.dbPids...)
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
	n := float64(len(got.served) * max(w.viewsEach, 1))
	if n == 0 {
		return figures{}, fmt.Errorf("%s on %s: nothing was served: %w", w.name, srv.name, cmp.Or(got.firstFailure, errRefused))
	}
	if got.firstFailure != nil {
		log.Printf("%s on %s: %d requests failed, the first with %v", w.name, srv.name, got.failed, got.firstFailure)
	}
	return figures{
		rate: n / took.Seconds(), p50: quantile(got.served, 0.5).Seconds(), p99: quantile(got.served, 0.99).Seconds(),
		cpu: used.cpu / n, dbCPU: dbUsed.cpu / n, loadCPU: (loadAfter - loadBefore) / n,
		peak: used.peak, unserved: len(got.refused) + got.failed,
	}, nil
}

func (l *lab) warmUp(ctx context.Context, srv *server, w workload, connections int) error {
	d := l.WarmUp
	if srv.dbPids == nil {
		d /= 4
	}
	log.Printf("warming %s up on %s", srv.name, w.name)
	_, err := drive(ctx, srv, w, connections, during(d))
	return err
}

// A schedule says how often and how long each cell runs.
type schedule struct {
	connections []int
	rounds      int
	duration    time.Duration
}

// schedule is the usual one, which leaves out the single connection.
func (l *lab) schedule() schedule { return schedule{l.Connections[:1], l.Rounds, l.Duration} }

// A job is a cell that is to be run.
type job struct {
	cell
	srv *server
	w   workload
}

// rounds measures one store's servers at a time, so that none pays for another store's compactions.
func (l *lab) rounds(ctx context.Context, servers []*server, workloads []workload, s schedule) (results, error) {
	all := results{runs: map[cell][]figures{}}
	for _, kind := range l.Stores {
		var groups [][]job
		for _, n := range s.connections {
			for _, w := range workloads {
				var group []job
				for _, srv := range servers {
					if srv.kind == kind && (srv.skips == nil || !srv.skips(w.name)) {
						c := cell{w.name, srv.name, n}
						group, all.cells = append(group, job{c, srv, w}), append(all.cells, c)
					}
				}
				groups = append(groups, group)
			}
		}
		if err := awaitIdle(servers...); err != nil {
			return all, err
		}
		if err := l.interleave(ctx, groups, s, all.runs); err != nil {
			return all, err
		}
	}
	if all.cells = slices.DeleteFunc(all.cells, func(c cell) bool { return all.runs[c] == nil }); len(all.cells) == 0 {
		return all, errors.New("nothing was measured: see --stores, --without and --workloads")
	}
	return all, nil
}

// interleave runs every job in each round, with each group in a new order, so that a drift in the
// machine's speed falls on all alike. A job that fails is dropped: it fails the suite, but the other
// cells are still measured and printed.
func (l *lab) interleave(ctx context.Context, groups [][]job, s schedule, runs map[cell][]figures) error {
	failed := map[cell]bool{}
	attempt := func(j job, step func() error) {
		if failed[j.cell] || ctx.Err() != nil {
			return
		}
		if err := step(); err != nil {
			log.Printf("dropping %v", err)
			failed[j.cell], l.dropped = true, errors.Join(l.dropped, err)
			delete(runs, j.cell)
		}
	}
	once := slices.DeleteFunc(slices.Concat(groups...), func(j job) bool { return j.connections != s.connections[0] })
	for _, j := range once {
		attempt(j, func() error { return l.warmUp(ctx, j.srv, j.w, j.connections) })
	}
	for round := range s.rounds {
		if l.beforeRound != nil {
			if err := l.beforeRound(); err != nil {
				return err
			}
		}
		for _, group := range groups {
			for i := range group {
				j, d := group[(i+round)%len(group)], s.duration
				if j.connections == 1 {
					d /= 4
				}
				attempt(j, func() error {
					f, err := measure(ctx, j.srv, j.w, j.connections, d)
					if err == nil {
						log.Printf("round %d: %s on %s at %d: %s/s", round+1, j.workload, j.server, j.connections, whole(f.rate))
						runs[j.cell] = append(runs[j.cell], f)
						time.Sleep(j.w.rest)
					}
					return err
				})
			}
		}
	}
	for _, j := range once {
		if l.Profile != "" && !failed[j.cell] && j.srv.app != nil && j.server != j.srv.kind+earlier {
			_, err := l.profile(ctx, j.srv, j.w, l.Profile)
			l.dropped = errors.Join(l.dropped, err)
		}
	}
	return ctx.Err()
}
