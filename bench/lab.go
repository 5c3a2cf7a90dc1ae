package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

const adminToken = "admin-token-of-the-benchmark" // of throwaway servers on loopback

// A lab owns the folders and processes of one run. It starts each when a suite first asks for it.
type lab struct {
	options
	report
	dir       string
	program   apptest.Program
	cluster   *cassandratest.Cluster
	mercurius string // its folder, once it is installed
	seeded    map[string]*store
	created   int // stores, so that none takes the name of one that was forgotten

	// These are the running suite's.
	stops   []func()
	used    []*store
	dropped error // why cells are missing from its tables
	// beforeRound, unless it is nil, is called before each round.
	beforeRound func() error
}

// A server is a running GraphQL server, and the record of what it should hold.
type server struct {
	name, addr string
	kind       string // the store that it uses, or that it is a peer of
	site       *site
	pid        int
	dbPids     []int
	app        *apptest.Server // nil for a peer
	// skips, unless it is nil, names the workloads that the server sits out.
	skips func(workload string) bool
	// twin, unless it is nil, is a second server on the same store, which takes every other connection.
	twin *server
}

// all returns the server and its twin.
func (s *server) all() []*server {
	if s.twin == nil {
		return []*server{s}
	}
	return []*server{s, s.twin}
}

func (s *server) pids() (pids []int) {
	for _, each := range s.all() {
		pids = append(pids, each.pid)
	}
	return pids
}

func newLab(ctx context.Context, o options) (*lab, error) {
	// The servers would send their traces to wherever these say.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			if err := os.Unsetenv(name); err != nil {
				return nil, err
			}
		}
	}
	dir, err := os.MkdirTemp("", "viewcount-bench-")
	if err != nil {
		return nil, err
	}
	l := &lab{options: o, dir: dir, seeded: map[string]*store{}}
	log.Print("building viewcount")
	if l.program, err = apptest.Build(ctx, dir); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

// with reports whether --without leaves a rival in.
func (l *lab) with(rival string) bool { return !slices.Contains(l.Without, rival) }

// chosen returns those of a suite's workloads that --workloads asks for.
func (l *lab) chosen(all ...workload) []workload {
	return slices.DeleteFunc(all, func(w workload) bool { return len(l.Workloads) > 0 && !slices.Contains(l.Workloads, w.name) })
}

// startCassandra replaces whatever nodes are running. They sync each write before they answer, as the
// other stores do.
func (l *lab) startCassandra(ctx context.Context, nodes int) (err error) {
	l.stopCassandra()
	log.Printf("starting Cassandra on %d nodes", nodes)
	l.cluster, err = cassandratest.Start(ctx, cassandratest.Options{
		Nodes: nodes, CommitLog: "batch", NoCounterCache: !l.CounterCache, TrieIndex: !l.StockIndex, HeapMB: 2048, LightJIT: nodes > 1,
	})
	return err
}

func (l *lab) stopCassandra() {
	if l.cluster != nil {
		l.cluster.Stop()
	}
	l.cluster = nil
	maps.DeleteFunc(l.seeded, func(_ string, s *store) bool { return s.kind == "cassandra" })
}

// forgetUsed gives up the stores of a suite that failed, which may no longer match their ledgers, and
// Cassandra if it does not answer.
func (l *lab) forgetUsed() {
	maps.DeleteFunc(l.seeded, func(_ string, s *store) bool { return slices.Contains(l.used, s) })
	if l.cluster != nil && l.cluster.Session().Query("SELECT key FROM system.local").Exec() != nil {
		l.stopCassandra()
	}
}

// serve starts viewcount on a store, until the end of the suite.
func (l *lab) serve(ctx context.Context, s *store, flags ...string) (*server, error) {
	app, err := s.program.Serve(ctx, slices.Concat(s.flags, []string{"--admin-token", adminToken}, flags)...)
	if err != nil {
		return nil, err
	}
	l.stops = append(l.stops, app.Kill)
	srv := &server{name: s.kind, kind: s.kind, addr: strings.TrimPrefix(app.URL, "http://"), site: s.site, pid: app.Pid(), dbPids: s.dbPids, app: app}
	if s.program != l.program {
		srv.name += earlier
	}
	return srv, nil
}

// serveData starts viewcount on a data set.
func (l *lab) serveData(ctx context.Context, kind string, d dataset, flags ...string) (*server, error) {
	s, err := l.store(ctx, kind, d)
	if err != nil {
		return nil, err
	}
	return l.serve(ctx, s, flags...)
}

// serveWith starts viewcount on a data set, with one more variable in its environment.
func (l *lab) serveWith(ctx context.Context, variable, value, kind string, d dataset) (*server, error) {
	s, err := l.store(ctx, kind, d)
	if err != nil {
		return nil, err
	}
	if err := os.Setenv(variable, value); err != nil {
		return nil, err
	}
	defer func() { _ = os.Unsetenv(variable) }()
	return l.serve(ctx, s)
}

func (l *lab) stopServers() {
	for _, stop := range slices.Backward(l.stops) {
		stop()
	}
	l.stops = nil
}

func (l *lab) close() {
	l.stopServers()
	l.stopCassandra()
	_ = os.RemoveAll(l.dir)
}

// need names a missing program.
func need(program, purpose string) error {
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("install %s, which is needed %s: %w", program, purpose, err)
	}
	return nil
}
