package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// ballast is memory that is never touched. A small heap would otherwise be collected hundreds of times
// a second under load, while a high GOGC would multiply one that has just grown.
const ballast = 32 << 20

// paceCollector lowers GOGC as the heap grows, until ctx ends: at the default, the memory of many open
// connections would double. A large heap gets 44 MiB plus a fifth of its size between collections.
func paceCollector(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(samples)
	live := float64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
	debug.SetGCPercent(int(min(20+100*(44<<20)/live, 100)))

	// An object that nothing holds is cleaned up after the next collection.
	runtime.AddCleanup(new([64]byte), paceCollector, ctx)
}
