// Command faults breaks a real Cassandra cluster and the servers of several stores while clients count
// views and keep their own tally, then compares every counter with that tally. It prints a Markdown
// report, and exits with 1 if a target is missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

func main() {
	p := plan{linger: 8 * time.Second, fillsJournals: true}
	stores := flag.String("stores", "plain,sharded,upgraded", "the stores to run side by side, of plain, sharded and upgraded")
	flag.IntVar(&p.shards, "shards", 4, "the shards of the sharded store")
	paxos := flag.String("paxos", "v1,v2", "one Paxos variant, or two for a round of faults under each")
	scenarios := slices.Sorted(maps.Keys(new(suite).scenarios()))
	only := flag.String("only", "", "run just these scenarios, of "+strings.Join(scenarios, ", "))
	flag.Uint64Var(&p.seed, "seed", 1, "the seed of the clients' and the proxy's choices")
	flag.Int64Var(&p.views, "views", 10_000, "go on until each store has acknowledged this many views")
	flag.Float64Var(&p.unknown, "unknown", 100, "and until this many of its writes had an unknown outcome")
	flag.IntVar(&p.workers, "workers", 3, "each store's concurrent clients of each kind")
	flag.IntVar(&p.corrections, "corrections", 150, "the most corrections to make in each store, up to 1000")
	flag.DurationVar(&p.phase, "phase", 8*time.Second, "how long each fault lasts")
	flag.DurationVar(&p.outage, "outage", 10*time.Second, "how long all nodes are down")
	flag.DurationVar(&p.timeout, "timeout", 2*time.Second, "the servers' --cassandra-timeout, and the textbook clients'")
	flag.DurationVar(&p.resendAfter, "resend-after", 5*time.Second, "the servers' --cassandra-resend-after")
	stock := flag.Bool("stock", false, "leave Cassandra its periodic commit log and its counter cache, to measure what they lose")
	keep := flag.String("keep", "", "an empty folder in which to keep the nodes' data and all logs")
	flag.Parse()
	p.kinds, p.paxos = choose("stores", *stores, plain, sharded, upgraded), choose("paxos", *paxos, "v1", "v2")
	if *only != "" {
		p.only = choose("only", *only, scenarios...)
	}

	o := cassandratest.Options{Nodes: 3, Proxy: true, LightJIT: true, CommitLog: "batch", NoCounterCache: true, Dir: *keep}
	if *stock {
		o.CommitLog, o.NoCounterCache = "periodic", false
	}
	if err := run(p, o); err != nil {
		log.Fatal(err)
	}
}

func choose(flag, list string, choices ...string) []string {
	chosen := strings.Split(list, ",")
	for i, choice := range chosen {
		if !slices.Contains(choices, choice) || slices.Contains(chosen[:i], choice) {
			log.Fatalf("-%s: %q is unknown or repeated; choose from %s", flag, choice, strings.Join(choices, ", "))
		}
	}
	return chosen
}

func run(p plan, o cassandratest.Options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "viewcount-faults-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	s := &suite{plan: p, logf: log.Printf}
	if s.program, err = apptest.Build(ctx, dir); err != nil {
		return err
	}
	if slices.Contains(p.kinds, upgraded) {
		if s.first, err = apptest.BuildRelease(ctx, apptest.Format1); err != nil {
			return err
		}
		if s.last, err = apptest.BuildRelease(ctx, apptest.Format2); err != nil {
			return err
		}
	}
	log.Printf("starting %d nodes", o.Nodes)
	o.Vary = func(_ int, o *cassandratest.Options) { o.PaxosV2 = p.paxos[s.round] == "v2" }
	if s.cluster, err = cassandratest.Start(ctx, o); err != nil {
		return err
	}
	defer s.cluster.Stop()

	r, err := s.run(ctx)
	if o.Dir != "" {
		for _, at := range s.sites {
			err = errors.Join(err, at.fleet.saveLogs(o.Dir, at.kind))
		}
	}
	if err != nil {
		return err
	}
	fmt.Printf("Cassandra %s: %d nodes at replication factor %[2]d, `commitlog_sync: %s`, counter cache %s, Paxos %s.\n",
		cassandratest.Version(), o.Nodes, o.CommitLog, map[bool]string{true: "off", false: "on"}[o.NoCounterCache], strings.Join(p.paxos[:s.round+1], " and then "))
	fmt.Print(r)
	return errors.Join(r.missed()...)
}
