package cli

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector lets the heap grow between collections by 48 MiB plus a fifth of its size. No
// fixed GOGC serves: a low one collects a small heap hundreds of times a second under load, and a high
// one multiplies the memory of many connections.
func paceCollector(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(samples)
	// The runtime scales its least heap of 4 MiB by the percentage too.
	live := max(samples[0].Value.Uint64()+samples[1].Value.Uint64(), 4<<20)
	debug.SetGCPercent(20 + int(100*(48<<20)/live)) //nolint:gosec // At most 1,200.

	// An object that nothing holds is cleaned up after the next collection.
	runtime.AddCleanup(new([64]byte), paceCollector, ctx)
}
