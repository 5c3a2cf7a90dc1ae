package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"viewcount/internal/testkit/apptest"
)

const unknownWrites, deferredViews = "viewcount_unknown_writes_total", "viewcount_deferred_views"

func settlements(action string) string { return `viewcount_settlements_total{action="` + action + `"}` }

// A fleet is the servers, and their metrics across restarts.
type fleet struct {
	servers []*apptest.Server

	mu      sync.Mutex
	latest  map[int]map[string]float64 // by process id
	peakRSS float64
}

func (f *fleet) watch(ctx context.Context) {
	for sleep(ctx, 500*time.Millisecond) == nil {
		f.scrape(ctx)
	}
}

// scrape returns the metrics of each server that answers.
func (f *fleet) scrape(ctx context.Context) (answers []map[string]float64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.latest == nil {
		f.latest = map[int]map[string]float64{}
	}
	for _, server := range f.servers {
		pid := server.Pid()
		samples, err := server.Metrics(ctx)
		if err == nil && pid == server.Pid() {
			f.latest[pid], answers = samples, append(answers, samples)
			f.peakRSS = max(f.peakRSS, samples["process_resident_memory_bytes"])
		}
	}
	return answers
}

// atMost reports whether every server answers, with a gauge that is within limit.
func (f *fleet) atMost(ctx context.Context, gauge string, limit float64) bool {
	answers := f.scrape(ctx)
	return len(answers) == len(f.servers) && !slices.ContainsFunc(answers, func(samples map[string]float64) bool {
		value, ok := samples[gauge]
		return !ok || value > limit
	})
}

// sum adds a counter over every process that has run.
func (f *fleet) sum(metric string) (n float64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, samples := range f.latest {
		n += samples[metric]
	}
	return n
}

// peak returns the most resident memory, in bytes, that a scrape has seen in one server.
func (f *fleet) peak() float64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.peakRSS
}

// kill saves the server's counters first.
func (f *fleet) kill(ctx context.Context, server *apptest.Server) {
	f.scrape(ctx)
	server.Kill()
}

// restart tries again if the server cannot connect within its short timeout.
func restart(ctx context.Context, server *apptest.Server) error {
	return retry(ctx, func() error { return server.Restart(ctx) })
}

func (f *fleet) saveLogs(dir, name string) (err error) {
	for i, server := range f.servers {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s%d.log", name, i+1)), []byte(server.Logs()), 0o600))
	}
	return err
}
