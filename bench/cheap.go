package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
)

const (
	manyShards = 64
	// cheapRun is a run's length in --duration. The last deferred views wait out their window on an idle
	// machine, which would weigh too much on a short run.
	cheapRun = 4
)

// A way is a row of cheap's table.
type way struct {
	workload
	shards, servers int
	goal            float64 // against the textbook server
	alone           bool    // whether it is timed on one connection too
}

func (l *lab) ways() []way {
	return slices.DeleteFunc([]way{
		{workload: pageViews("timed", timedKey, false), goal: 3, alone: true},
		{workload: pageViews("untimed", uuid.NewString, false), goal: 1.5, alone: true},
		{workload: pageViews("deferred", timedKey, true), goal: 6, alone: true},
		{workload: pageViews("deferred-shards", timedKey, true), goal: 5, shards: manyShards},
		{workload: pageViews("timed-two", timedKey, false), goal: 3, servers: 2},
		{workload: pageViews("deferred-two", timedKey, true), goal: 6, servers: 2},
		{workload: relayed("relay", false), goal: 3},
		{workload: relayed("relay-viewers", true), goal: 3},
	}, func(w way) bool { return len(l.chosen(w.workload)) == 0 })
}

// cheap holds each way of sending a real page's view against the textbook server.
func (l *lab) cheap(ctx context.Context) error {
	ways, s := l.ways(), schedule{[]int{l.Connections[0], 1}, l.Rounds, cheapRun * l.Duration}
	if len(ways) == 0 {
		return errors.New("nothing was measured: see --workloads")
	}
	var crowd, alone []job
	var servers []*server
	add := func(srv *server, w way) {
		crowd = append(crowd, job{cell{w.name, srv.name, s.connections[0]}, srv, w.workload})
		if w.alone && s.connections[0] > 1 && slices.Contains(l.Connections, 1) {
			alone = append(alone, job{cell{w.name, srv.name, 1}, srv, w.workload})
		}
		if !slices.Contains(servers, srv) {
			servers = append(servers, srv)
		}
	}
	if l.with("peer") {
		textbook, err := l.startPeer(ctx, "cassandra")
		if err != nil {
			return err
		}
		add(textbook, way{workload: pageViews("textbook", timedKey, false), alone: true})
	}
	started := map[[2]int]*server{}
	for _, w := range ways {
		layout := [2]int{w.shards, w.servers}
		if started[layout] == nil {
			srv, err := l.serveWay(ctx, w)
			if err != nil {
				return err
			}
			started[layout] = srv
		}
		add(started[layout], w)
	}

	l.beforeRound = func() error { return errors.Join(l.flushKeyspaces(ctx), awaitIdle(servers...)) }
	defer func() { l.beforeRound = nil }()
	r := results{runs: map[cell][]figures{}}
	if err := l.interleave(ctx, [][]job{crowd, alone}, s, r.runs); err != nil {
		return err
	}
	for _, j := range crowd {
		if r.runs[j.cell] != nil {
			r.cells = append(r.cells, j.cell)
		}
	}
	l.printWays(r, ways)
	l.printFigures(r, s)
	return l.verifyAll(ctx, servers...)
}

func (l *lab) serveWay(ctx context.Context, w way) (*server, error) {
	d := l.usual()
	if d.shards = w.shards; w.shards > 0 {
		d = d.copyFor(fmt.Sprint("shards", w.shards))
	}
	srv, err := l.serveData(ctx, "cassandra", d)
	if err == nil && w.servers == 2 {
		srv.twin, err = l.serveData(ctx, "cassandra", d)
	}
	return srv, err
}

func (l *lab) printWays(r results, ways []way) {
	defer l.inManual()()
	l.heading("workload", "views/s", "against the textbook", "target", "Cassandra's CPU µs", "server's CPU µs", "alone, ms")
	for _, c := range r.cells {
		var rate ratio
		var target, alone string
		if i := slices.IndexFunc(ways, func(w way) bool { return w.name == c.workload }); i >= 0 {
			rate = r.ratio(c, cell{"textbook", "textbook", c.connections}, rateOf)
			target = rate.against(atLeast, ways[i].goal)
		}
		if single := (cell{c.workload, c.server, 1}); r.runs[single] != nil {
			alone = millis(r.at(single, 0.5, p50Of))
		}
		l.line("`"+c.workload+"`", whole(r.at(c, 0.5, rateOf)), rate, target,
			whole(r.at(c, 0.5, func(f figures) float64 { return f.dbCPU * 1e6 })),
			whole(r.at(c, 0.5, func(f figures) float64 { return f.cpu * 1e6 })), alone)
	}
}

// awaitCounted returns once the servers have counted every view that they accepted.
func awaitCounted(ctx context.Context, servers ...*server) error {
	const gauge = "viewcount_deferred_views"
	for waiting := during(patience); len(servers) > 0; {
		samples, err := servers[0].app.Metrics(ctx)
		switch left, ok := samples[gauge]; {
		case err != nil:
			return err
		case !ok && servers[0].kind == "cassandra": // the embedded store counts a view before it accepts it
			return fmt.Errorf("%s has no metric %s", servers[0].name, gauge)
		case left == 0:
			servers = servers[1:]
		case !waiting():
			return fmt.Errorf("%s deferred views were not counted within %s", whole(left), patience)
		default:
			time.Sleep(50 * time.Millisecond) // a scrape costs the server as much as some tens of views
		}
	}
	return nil
}
