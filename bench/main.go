// Bench measures viewcount and its peers. It starts all that it needs on loopback, prints Markdown on
// standard output and its progress on standard error, and fails on a wrong reply or a wrong count.
// It reads /proc, so it needs Linux.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type options struct {
	Suites []string `arg:"" optional:"" default:"peers" enum:"peers,overload,limits,live,viewers,history,growth,wrk,rest,all" help:"Any of ${enum}. rest is all but peers."`

	Servers     []string      `default:"embedded,mercurius,cassandra,textbook,bare" enum:"embedded,mercurius,cassandra,textbook,bare" help:"The first and third are viewcount, on that store."`
	Workloads   []string      `enum:"hot,spread,viewers,page,list,totals,mix,keyed,ranking,content-chart,episode-chart" help:"Only these of a suite's workloads: ${enum}. peers runs list only when asked."`
	Connections []int         `default:"64,1" help:"Suites that need only one number take the first."`
	Rounds      int           `default:"3"`
	Duration    time.Duration `help:"Of one run: 3.5s in peers and 2s elsewhere. A single connection gets half."`
	WarmUp      time.Duration `default:"4s" help:"For each workload and server. Those without a JIT compiler get a quarter."`

	Profile string `type:"path" placeholder:"DIR" help:"Save viewcount's CPU and allocation profiles here, from one more run of each workload."`
	Chart   string `type:"path" placeholder:"FILE" help:"Draw the result of peers as SVG."`

	CounterCache        bool `help:"Leave Cassandra's counter cache on. viewcount's guarantees ask for a size of 0."`
	StockIndex          bool `help:"Leave Cassandra its default SSTable format, in place of the trie index that docs/operations.md advises."`
	Workers             int  `default:"2" help:"The processes of Mercurius."`
	Contents            int  `default:"500" help:"The size of the data set, in contents of 200 episodes (and of 2,000 in growth)."`
	OverloadConnections int  `default:"4000" help:"In overload."`
	Subscribers         int  `default:"5000" help:"In live."`
	Viewers             int  `default:"10000000" help:"In viewers, on the embedded store."`
	CassandraViewers    int  `default:"200000" help:"In viewers, on Cassandra."`
	Density             int  `default:"3" help:"In history, the quarter hours in which an ordinary episode has views."`
}

// Validate is called by kong.
func (o *options) Validate() error {
	if o.Contents < totalsSize || o.Contents > maxIndex {
		return fmt.Errorf("--contents must be from %d to %d", totalsSize, maxIndex)
	}
	if len(o.Connections) == 0 || min(o.Rounds, o.Subscribers, o.Density, o.Workers, o.OverloadConnections, slices.Min(o.Connections)) < 1 {
		return errors.New("--rounds, --connections, --workers, --overload-connections, --subscribers and --density must be 1 or more")
	}
	return nil
}

func main() {
	var o options
	kong.Parse(&o, kong.Name("go run ./bench"), kong.Description(`Measures viewcount and its peers. To tune one workload:

	go run ./bench --servers embedded --workloads page --connections 64 --rounds 1 --profile /tmp/profiles`))
	log.SetFlags(log.Ltime)
	if err := run(o); err != nil {
		log.Fatal(err)
	}
}

func run(o options) error {
	if runtime.GOOS != "linux" {
		return errors.New("the benchmark reads /proc, so it needs Linux")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, err := newLab(ctx, o)
	if err != nil {
		return err
	}
	defer l.close()
	fmt.Printf("%s on %s/%s, %d cores shared by the load and the servers.\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	// On one thread the load spends nothing on waking others, which the servers would pay for.
	runtime.GOMAXPROCS(1)

	var failures error
	for _, suite := range []struct {
		name string
		run  func(context.Context) error
	}{
		{"peers", l.peers}, {"wrk", l.wrk}, {"limits", l.limits}, {"live", l.live},
		{"history", l.history}, {"growth", l.growth}, {"viewers", l.viewers},
		// Last, because Cassandra may take a while to get over it.
		{"overload", l.overload},
	} {
		if !slices.ContainsFunc(o.Suites, func(s string) bool { return s == suite.name || s == "all" || s == "rest" && suite.name != "peers" }) {
			continue
		}
		usual := 2 * time.Second
		if suite.name == "peers" {
			usual = 3500 * time.Millisecond
		}
		l.Duration = cmp.Or(o.Duration, usual)
		fmt.Printf("\n## %s\n", suite.name)
		start := time.Now()
		// One suite's failure does not cost the others their run.
		if err := suite.run(ctx); err != nil {
			fmt.Printf("\n**Failed:** %v\n", err)
			failures = errors.Join(failures, fmt.Errorf("%s: %w", suite.name, err))
		}
		l.stopServers()
		log.Printf("%s took %s", suite.name, time.Since(start).Round(time.Second))
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return failures
}
