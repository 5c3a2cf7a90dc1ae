package cassandra

import (
	"testing"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/internal/testkit/cassandratest"
	"viewcount/internal/testkit/storetest"
	"viewcount/views"
)

const day = 24 * time.Hour

func (r *rig) sweep(wait time.Duration) {
	storetest.Equal(r.t, "sweeping", store(r.b).sweep(r.t.Context(), func() time.Time { return time.Now().Add(wait) }), nil)
}

func sweeping(t *testing.T, cfg Config) {
	scenarios(t, cfg, map[string]func(*rig){
		"receipts and old history are deleted": func(r *rig) {
			old := r.view()
			r.a.Redeclare("country=KR")
			old.At, old.Tags = new(time.Now().AddDate(0, 0, -70)), storetest.Tags("country=KR")
			r.a.Expect(old, views.Counted)
			r.a.Expect(r.view(), views.Counted)
			_, err := r.a.Store.Retain(r.t.Context(), views.DayOf(time.Now())-65)
			storetest.Equal(r.t, "moving the limit", err, nil)
			rows := func(wait time.Duration) (n []int) {
				r.sweep(wait)
				buckets := []string{r.shard(), layout.DayKey(r.shard(), views.DayOf(*old.At)), layout.DayKey(r.shard(), views.DayOf(r.a.Now()))}
				for _, query := range []string{"distinct bucket from T_episode_days", "distinct bucket from T_content_days", "epoch from T_receipts", "distinct bucket from T_episode_tags", "distinct bucket from T_content_tags"} {
					n = append(n, len(exec(r.t, r.cfg, `select `+query+` where bucket in ?`, buckets)))
				}
				storetest.Equal(r.t, "the count", r.b.Count("c", "e"), 2)
				return n
			}
			storetest.Equal(r.t, "rows while the limit is new", rows(0), []int{2, 2, 4, 1, 1})
			storetest.Equal(r.t, "rows two days on", rows(2*day), []int{1, 1, 4, 0, 0})
			storetest.Equal(r.t, "rows six days on", rows(6*day), []int{1, 1, 0, 0, 0})
		},
		"a record that stays keeps its own receipts, and no others": func(r *rig) {
			r.a.Expect(r.view(), views.Counted)
			r.fault(countsBatch, cassandratest.DropRequest, 1)
			r.a.Expect(r.view(), views.Pending)
			today := int(views.DayOf(time.Now()))
			for _, epoch := range []int{today - 20, today + 10, today + 29} {
				exec(r.t, r.cfg, `update T_receipts set batches = batches + 1 where bucket = ? and epoch = ? and lane_id = uuid()`, r.shard(), epoch)
			}
			r.sweep(30 * day)
			storetest.Equal(r.t, "epochs", exec(r.t, r.cfg, `select epoch from T_receipts where bucket = ?`, r.shard()), []map[string]any{{"epoch": today + 1}, {"epoch": today + 29}})
		},
		"a server whose clock is wrong destroys nothing": func(r *rig) {
			skewed := func(by time.Duration) *storetest.Site {
				wrong := r.cfg
				wrong.Now = func() time.Time { return time.Now().Add(by) }
				site := storetest.NewSite(r.t, func(t *testing.T) views.Store { return connected(t, wrong) })
				site.Advance(by)
				return site
			}
			early, late := storetest.Keyed(r.view(), "early"), storetest.Keyed(r.view(), "late")
			r.a.Expect(early, views.Counted)
			skewed(-10*day).Expect(late, views.Counted)
			ahead := skewed(500 * day)
			first, err := ahead.Retention.Advance(r.t.Context())
			storetest.Equal(r.t, "the limit stays in the past", err == nil && first < views.DayOf(time.Now())-30, true)
			storetest.Equal(r.t, "sweeping", store(ahead).sweep(r.t.Context(), store(ahead).believedTime), nil)

			r.b.Expect(early, views.AlreadyApplied)
			r.b.Expect(late, views.AlreadyApplied)
			r.expect(due, 2, 2, 0)
		},
	})
}
