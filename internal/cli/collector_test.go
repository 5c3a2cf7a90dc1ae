package cli

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestCollectorFollowsTheHeap(t *testing.T) {
	await := func(what string, low, high uint64) {
		t.Helper()
		percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			runtime.GC()
			if metrics.Read(percent); low <= percent[0].Value.Uint64() && percent[0].Value.Uint64() <= high {
				return
			}
		}
		t.Fatalf("with %s, GOGC is %d, want %d to %d", what, percent[0].Value.Uint64(), low, high)
	}
	paceCollector(t.Context())
	large := make([]byte, 480<<20)
	await("a large heap", 20, 30)
	runtime.KeepAlive(large)
	await("a small heap", 100, 100)
}
