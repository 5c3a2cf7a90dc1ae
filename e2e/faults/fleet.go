package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"viewcount/internal/apptest"
)

const unknownWrites = "viewcount_unknown_writes_total"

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

// scrape reports whether every server answered, and knows of no unsettled write.
func (f *fleet) scrape(ctx context.Context) (settled bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.latest == nil {
		f.latest = map[int]map[string]float64{}
	}
	settled = true
	for _, server := range f.servers {
		pid := server.Pid()
		samples, err := server.Metrics(ctx)
		open, reported := samples["viewcount_unsettled_writes"]
		settled = settled && reported && open == 0
		if err == nil && pid == server.Pid() {
			f.latest[pid] = samples
			f.peakRSS = max(f.peakRSS, samples["process_resident_memory_bytes"])
		}
	}
	return settled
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

func (f *fleet) saveLogs(dir string) (err error) {
	for i, server := range f.servers {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, fmt.Sprintf("server%d.log", i+1)), []byte(server.Logs()), 0o600))
	}
	return err
}
