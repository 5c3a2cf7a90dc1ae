package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// wrk shows that the load generator, with all its checks, is about as light as wrk.
func (l *lab) wrk(ctx context.Context) error {
	if err := need("wrk", "for this suite"); err != nil {
		return err
	}
	srv, err := l.start(ctx, "bare")
	if err != nil {
		return err
	}
	script := filepath.Join(l.dir, "wrk.lua")
	if err := os.WriteFile(script, fmt.Appendf(nil, `wrk.method, wrk.body = "POST", %q
		function done(summary) io.write("RESULT ", summary.requests, " ", summary.duration) end`,
		hot().open(srv.site, nil).next(nil)), 0o600); err != nil {
		return err
	}
	seconds := time.Duration(math.Ceil(l.Duration.Seconds())) * time.Second
	var ours, theirs []figures
	for range l.Rounds {
		f, err := measure(ctx, srv, hot(), l.Connections[0], seconds)
		if err != nil {
			return err
		}
		cmd := command(ctx, "wrk", "-t", "1", "-c", strconv.Itoa(l.Connections[0]), "-d", seconds.String(), "-s", script, "http://"+srv.addr+"/graphql")
		out, err := output(cmd)
		if err != nil {
			return err
		}
		var requests, micros float64
		_, result, _ := strings.Cut(out, "RESULT")
		if _, err := fmt.Sscan(result, &requests, &micros); err != nil {
			return fmt.Errorf("wrk printed %q: %w", out, err)
		}
		cpu := cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
		ours, theirs = append(ours, f), append(theirs, figures{rate: requests / micros * 1e6, loadCPU: cpu.Seconds() / requests})
	}
	a, b := summarize(ours), summarize(theirs)
	heading("against bare net/http", "this load generator", "wrk", "ratio")
	line("requests/s", whole(a.rate), whole(b.rate), times(a.rate/b.rate))
	line("load CPU µs", whole(a.loadCPU*1e6), whole(b.loadCPU*1e6), times(a.loadCPU/b.loadCPU))
	return nil
}
