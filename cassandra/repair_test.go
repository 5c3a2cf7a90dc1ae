package cassandra

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/internal/testkit/cassandratest"
	"viewcount/internal/testkit/storetest"
	"viewcount/views"
	"viewcount/views/check"
)

func checking(repair bool) check.Options {
	return check.Options{Repair: repair, Progress: func(string, int, int) {}, Now: time.Now, Log: slog.New(slog.DiscardHandler)}
}

// traffic sends views of a content until stop is called, which returns how many were counted.
func traffic(site *storetest.Site, content string) (stop func() int64) {
	var stopped atomic.Bool
	var counted atomic.Int64
	var senders sync.WaitGroup
	for i := range 2 {
		senders.Go(func() {
			for ; !stopped.Load(); time.Sleep(30 * time.Millisecond) {
				if answer := site.Send(site.View(content, fmt.Sprint(i)))[0]; answer == "COUNTED" || answer == "PENDING" {
					counted.Add(1)
				} else if answer != "UNAVAILABLE" {
					site.T.Errorf("a view was answered %s", answer)
				}
			}
		})
	}
	return func() int64 {
		stopped.Store(true)
		senders.Wait()
		return counted.Load()
	}
}

func checkingTotals(t *testing.T, cfg Config) {
	cfg.ResendAfter = time.Second
	site := storetest.NewSite(t, opener(cfg))
	l := store(site).layout
	drifts := func(repair bool) []check.Drift {
		t.Helper()
		report, err := Check(t.Context(), cfg, checking(repair))
		storetest.Equal(t, "checking", err, nil)
		// A row that is lowered behind our back is below its history too, which is only noted.
		report.Drifts = slices.DeleteFunc(report.Drifts, func(d check.Drift) bool { return d.Unexplained && d.Content == "quiet" })
		if len(report.Drifts) == 0 {
			return nil
		}
		slices.SortFunc(report.Drifts, func(a, b check.Drift) int { return strings.Compare(a.Content, b.Content) })
		return report.Drifts
	}
	behindOurBack := func(content string, by int) {
		exec(t, cfg, `update T set view_count = view_count + ? where service_id = ? and content_id = ? and episode_id = 'x'`, by, l.ShardKey(site.Service, l.ShardOf(content)), content)
	}
	site.Expect(site.View("quiet", "1"), views.Counted)
	stop := traffic(site, "busy")
	defer stop()
	storetest.Equal(t, "drifts under traffic", drifts(false), nil)

	behindOurBack("busy", 1000)
	behindOurBack("quiet", -1)
	behindOurBack("unknown", 7)
	var named []string
	for _, d := range drifts(false) {
		named = append(named, d.Content)
	}
	storetest.Equal(t, "contents that differ", named, []string{"busy", "quiet", "unknown"})

	// Two repairs race, and the answer to the first mend is lost.
	loseMendReply(t, cfg)
	var both sync.WaitGroup
	for range 2 {
		both.Go(func() { _, _ = Check(t.Context(), cfg, checking(true)) }) // the loser may time out
	}
	both.Wait()
	counted := stop()
	storetest.Equal(t, "drifts that a third repair finds", drifts(true), nil)
	storetest.Equal(t, "totals", []int64{site.Total("busy"), site.Total("quiet"), site.Total("unknown"), site.Total("")}, []int64{counted + 1000, 0, 7, counted + 1007})

	exec(t, cfg, `update T_totals set views = views + 3 where service_id = ? and content_id = ''`, l.ShardKey(site.Service, 0))
	storetest.Equal(t, "a drift of the service's total", drifts(true), []check.Drift{{Service: site.Service, Missing: -3}})
	storetest.Equal(t, "the service's total", site.Total(""), counted+1007)
}

// loseMendReply loses the reply to the next batch that changes totals and no episode.
func loseMendReply(t *testing.T, cfg Config) {
	var lost atomic.Bool
	t.Cleanup(cassandratest.Shared(t).Proxy.Add(func(req *cassandratest.Request) cassandratest.Action {
		if req.Kind != cassandratest.Batch || !req.Mentions(cfg.Table+"_totals") || req.Mentions(countsBatch) || lost.Swap(true) {
			return cassandratest.Pass
		}
		req.TimeOut()
		return cassandratest.DropReply
	}))
}
