package cassandra

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/cassandratest"
	"viewcount/internal/testkit/storetest"
	"viewcount/views"
)

// The upgrade of an adopted table is stopped and begun again, while a server counts and reads. e2e/release
// has the stores of earlier versions.
func TestUpgrade(t *testing.T) {
	t.Parallel()
	cfg := adopted(t, strings.Replace(sitesTable, "content_id desc, episode_id desc", "content_id asc, episode_id asc", 1))
	r := newRig(t, cfg)
	server := storetest.NewSite(t, opener(cfg))
	server.Service += "-busy"
	for _, row := range [][3]any{{server.Service, "busy", 1000}, {server.Service, "empty", 0}, {r.a.Service, "c", 40}} {
		exec(t, cfg, `update T set view_count = view_count + ? where service_id = ? and content_id = ? and episode_id = 'e'`, row[2], row[0], row[1])
	}
	// This write is counted twice when the upgrade finds it, or about to be.
	store(r.a).settler.ResendAfter = time.Second
	late, _ := r.fault(countsBatch, cassandratest.Hold, 1)
	r.a.Expect(r.view(), views.Pending)
	storetest.Equal(t, "settling", r.settle(r.b, 2*time.Second), nil)
	r.deliver(<-late)
	stop := traffic(server, "busy")
	defer stop()

	for _, stopAt := range []string{"totals", ""} {
		ctx, cancel := context.WithCancel(t.Context())
		opts := checking(false)
		opts.Progress = func(stage string, _, _ int) {
			if stage == stopAt {
				cancel()
			}
			if total := server.Total("busy"); total < 1000 {
				t.Errorf("in the stage %q a total reads %d", stage, total)
			}
		}
		upgraded, err := Upgrade(ctx, cfg, opts)
		cancel()
		if upgraded != (stopAt == "") || (err == nil) != upgraded {
			t.Fatalf("stopped at %q: %v, %v", stopAt, upgraded, err)
		}
	}
	counted := stop()
	for !store(server).KeepsTotals() {
		time.Sleep(50 * time.Millisecond)
	}
	storetest.Equal(t, "the busy content", []int64{server.Total("busy") - 1000, server.Total("") - 1000, server.Dated("busy", ""), server.Dated("", "")}, slices.Repeat([]int64{counted}, 4))
	contents, err := server.Store.Contents(t.Context(), server.Service, "", "", 10)
	storetest.Equal(t, "contents", fmt.Sprint(len(contents), err), "2 <nil>")
	storetest.Equal(t, "reading the format", store(r.b).readFormat(t.Context()), nil)
	r.expect(due, 41, 1, 1)

	upgraded, err := Upgrade(t.Context(), cfg, checking(false))
	storetest.Equal(t, "a second upgrade", fmt.Sprint(upgraded, err), "false <nil>")
	storetest.RunCounts(t, opener(cfg))
}
