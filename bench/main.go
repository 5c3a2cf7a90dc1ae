// Bench measures viewcount and its peers. It starts all that it needs on loopback, prints Markdown on
// standard output and its progress on standard error, and fails on a wrong reply or a wrong count.
// It reads /proc, so it needs Linux.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"viewcount/internal/testkit/apptest"
)

func main() {
	var names []string
	for _, s := range suites() {
		names = append(names, s.name)
	}
	var o options
	kong.Parse(&o, kong.Name("go run ./bench"), kong.Vars{
		"suites": strings.Join(names, ","),
		"workloads": "hot,spread,hot-read,spread-read,viewers,keyed,page,list,listing,totals,mix," +
			"timed,untimed,deferred,deferred-shards,timed-two,deferred-two,relay,relay-viewers," +
			"content-chart,episode-chart,month-120,month-1000,top-contents,top-episodes,among-few,among-all,top-group,search-word,search-name,search-none,breakdown,tagged-batch,import,export",
		"against": apptest.Format2,
	}, kong.Description(`Measures viewcount and its peers. To tune one workload:

	go run ./bench --stores embedded --workloads page --without stale,bare --connections 64 --profile /tmp/profiles

The cost of a real page's view, in about five minutes, and one way of sending it, with profiles:

	go run ./bench cheap --manual docs/performance.md
	go run ./bench cheap --workloads deferred --rounds 3 --connections 64 --profile /tmp/profiles

Whether deferred views cost the same for half an hour:

	go run ./bench journal --journal-time 30m --view-rate 1000 --manual docs/performance.md`))
	log.SetFlags(log.Ltime)
	if o.Quick {
		o = o.quick()
	}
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

	var failed []string
	for _, s := range chosenSuites(o.Suites) {
		fmt.Printf("\n## %s\n\n%s\n", s.name, s.method)
		start := time.Now()
		if err := l.runSuite(ctx, s); err != nil {
			fmt.Printf("\n**Failed:** %v\n", err)
			failed = append(failed, s.name)
		}
		log.Printf("%s took %s", s.name, time.Since(start).Round(time.Second))
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if failed != nil {
		return fmt.Errorf("these suites failed: %s", strings.Join(failed, ", "))
	}
	return nil
}

// runSuite leaves the lab fit for the next suite, whatever becomes of this one.
func (l *lab) runSuite(ctx context.Context, s suite) error {
	limit := l.Limit
	if s.name == "journal" {
		limit += l.JournalTime
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it passed --limit %s", l.Limit))
	defer cancel()
	l.report, l.dropped, l.used = report{}, nil, nil
	err := s.run(l, ctx)
	l.stopServers()
	if err = errors.Join(err, l.dropped); err != nil {
		l.forgetUsed()
		return errors.Join(err, context.Cause(ctx))
	}
	if l.Manual == "" || l.headline == "" {
		return nil
	}
	return l.publish(l.Manual, s.name)
}
