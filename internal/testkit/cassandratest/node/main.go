// Command node runs one real Cassandra node on loopback until it is interrupted.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"viewcount/internal/testkit/cassandratest"
)

func main() {
	o := cassandratest.Options{CommitLog: "batch", NoCounterCache: true, TrieIndex: !strings.HasPrefix(cassandratest.Version(), "4.")}
	flag.IntVar(&o.Port, "port", 9042, "the port for clients")
	flag.StringVar(&o.Dir, "dir", "", "a folder to keep the data in (default: a temporary one)")
	flag.Parse()
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func run(o cassandratest.Options) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	log.Printf("starting Cassandra %s; the first run downloads it", cassandratest.Version())
	cluster, err := cassandratest.Start(ctx, o)
	if err != nil {
		return err
	}
	defer cluster.Stop()
	log.Printf("ready on %s; Ctrl-C stops it", cluster.Hosts()[0])
	select {
	case <-ctx.Done():
		return nil
	case <-cluster.Nodes[0].Done():
		return cluster.Nodes[0].Wait()
	}
}
