package cassandra

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"viewcount/internal/testkit/cassandratest"
	"viewcount/internal/testkit/storetest"
	"viewcount/views"
)

// doubleTaps sends each of 500 viewers to both servers at once, and counts the answers.
func (r *rig) doubleTaps(change func(v views.View, viewer, server int) views.View) map[string]int {
	var mu sync.Mutex
	answers := map[string]int{}
	for first := 0; first < 500; first += 50 {
		var taps sync.WaitGroup
		for i := range 100 {
			viewer, server := first+i/2, i%2
			view := change(storetest.SeenBy(r.view(), fmt.Sprint(viewer)), viewer, server)
			taps.Go(func() {
				answer := []*storetest.Site{r.a, r.b}[server].Send(view)[0]
				mu.Lock()
				defer mu.Unlock()
				answers[answer]++
			})
		}
		taps.Wait()
	}
	return answers
}

func (r *rig) settled(count int64) {
	r.t.Helper()
	storetest.Equal(r.t, "settling", r.settle(r.b, due), nil)
	storetest.Equal(r.t, "the count and the history", []int64{r.b.Count("c", "e"), r.b.Dated("c", "e")}, []int64{count, count})
}

func deferred(v views.View) views.View {
	v.Deferred = true
	return v
}

func bidding(t *testing.T, cfg Config) {
	scenarios(t, cfg, map[string]func(*rig){
		"a reader on two servers counts once": func(r *rig) {
			storetest.Equal(r.t, "the answers", r.doubleTaps(func(v views.View, _, _ int) views.View { return v }), map[string]int{"COUNTED": 500, "REPEAT_VIEW": 500})
			r.settled(500)
			bids := exec(r.t, r.cfg, `select ttl(bids) as ttls from T_bids limit 5`)
			storetest.Equal(r.t, "bids expire", len(bids) > 0 && bids[0]["ttls"].([]int)[0] > 0, true)
		},
		"a reader on two servers counts once, with a key for each tap": func(r *rig) {
			answers := r.doubleTaps(func(v views.View, _, _ int) views.View { return storetest.Keyed(v, storetest.TimedKey(time.Now())) })
			storetest.Equal(r.t, "the answers", answers, map[string]int{"COUNTED": 500, "REPEAT_VIEW": 500})
			r.settled(500)
		},
		"a reader on two servers counts once, when both defer": func(r *rig) {
			storetest.Equal(r.t, "the answers", r.doubleTaps(func(v views.View, _, _ int) views.View { return deferred(v) }), map[string]int{"ACCEPTED": 1000})
			var both sync.WaitGroup
			for _, site := range []*storetest.Site{r.a, r.b} {
				both.Go(func() {
					if err := store(site).settler.CountDeferred(r.t.Context()); err != nil {
						r.t.Error(err)
					}
				})
			}
			both.Wait()
			r.settled(500)
		},
		"a reader counts once after an unknown outcome": func(r *rig) {
			r.fault(countsBatch, cassandratest.DropRequest, 1)
			_, heal := r.fault(recordInsert, cassandratest.DropRequest, 100)
			seen := storetest.SeenBy(r.view(), "reader")
			r.a.Expect(seen, views.OutcomeUnknown)
			heal()
			r.b.Expect(seen, views.RepeatView)
			r.expect(due, 1, 1, 1)
		},
		"a batch that dies before its seal leaves its keys and viewers free": func(r *rig) {
			r.fault(sealWrite, cassandratest.DropRequest, 1)
			_, heal := r.fault(keyClaim, cassandratest.DropRequest, 100)
			view := storetest.Keyed(storetest.SeenBy(r.view(), "reader"), "k")
			r.a.Expect(view, views.OutcomeUnknown)
			heal()
			r.b.Expect(view, views.Counted)
			r.expect(due, 1, 1, 0)
		},
		"keys of one instant fill their partition, and go elsewhere": func(r *rig) {
			store(r.a).settler.KeysPerGroup, store(r.b).settler.KeysPerGroup = 8, 8
			instant, before := time.Unix(1_000_000, 0), len(exec(r.t, r.cfg, `select distinct bucket from T_bids`))
			var list []views.View
			for range 20 {
				var some []views.View
				for range 20 {
					some = append(some, storetest.Keyed(r.view(), storetest.TimedKey(instant)))
				}
				r.a.Send(some...)
				list = append(list, some...)
			}
			if apart := len(exec(r.t, r.cfg, `select distinct bucket from T_bids`)) - before; apart < 200 {
				r.t.Errorf("400 keys are in %d partitions", apart)
			}
			r.b.Send(list...)
			r.settled(400)
		},
		"another server counts a dead one's journal once": func(r *rig) {
			r.a.Send(deferred(r.view()), deferred(r.view()), deferred(storetest.Keyed(r.view(), "k")))
			storetest.Equal(r.t, "counting", store(r.a).settler.CountDeferred(r.t.Context()), nil)
			r.a.Send(deferred(r.view()), deferred(storetest.Keyed(r.view(), "k")), deferred(storetest.SeenBy(r.view(), "reader")))
			storetest.Equal(r.t, "the count before", r.b.Count("c", "e"), 3)
			for range 2 {
				storetest.Equal(r.t, "adopting", store(r.b).settler.Adopt(r.t.Context()), nil)
				r.settled(5)
			}
			// It was only frozen.
			r.a.Expect(deferred(r.view()), views.Accepted)
			storetest.Equal(r.t, "counting", store(r.a).settler.CountDeferred(r.t.Context()), nil)
			r.settled(6)
		},
		"a journal whose batches fail takes smaller ones, and waits for none of its own": func(r *rig) {
			var list []views.View
			for range 300 {
				list = append(list, deferred(storetest.Keyed(r.view(), storetest.TimedKey(time.Now()))))
			}
			r.a.Send(list...)
			// A cluster that is too slow for many bids at once applies them, and does not answer.
			defer cassandratest.Shared(r.t).Proxy.Add(func(req *cassandratest.Request) cassandratest.Action {
				if !req.Mentions(r.cfg.Table) || !req.Mentions(bidWrite) || !req.Carries(r.a.Service) || len(req.CQL) < 70 {
					return cassandratest.Pass
				}
				req.TimeOut()
				return cassandratest.DropReply
			})()
			verdicts, _ := r.fault(keyClaim, cassandratest.Pass, 100)
			failures := 0
			for ; failures < 20 && store(r.a).settler.CountDeferred(r.t.Context()) != nil; failures++ { //nolint:revive // the condition does the work
			}
			storetest.Equal(r.t, "some failed, and needed no verdict", fmt.Sprint(failures > 0, len(verdicts)), "true 0")
			r.settled(300)
		},
		"a row that lands late counts once": func(r *rig) {
			held, _ := r.fault("SET views = ? WHERE segment", cassandratest.Hold, 1)
			r.a.Expect(deferred(r.view()), views.OutcomeUnknown)
			r.a.Expect(deferred(r.view()), views.Accepted)
			storetest.Equal(r.t, "counting", store(r.a).settler.CountDeferred(r.t.Context()), nil)
			r.deliver(<-held)
			storetest.Equal(r.t, "adopting", store(r.b).settler.Adopt(r.t.Context()), nil)
			r.settled(2)
		},
		"a full backlog refuses": func(r *rig) {
			store(r.a).settler.MaxDeferred = 2
			for _, want := range []any{views.Accepted, views.Accepted, views.Unavailable} {
				r.a.Expect(deferred(r.view()), want)
			}
			storetest.Equal(r.t, "counting", store(r.a).settler.CountDeferred(r.t.Context()), nil)
			r.a.Expect(deferred(r.view()), views.Accepted)
			r.settled(2)
		},
	})
}
