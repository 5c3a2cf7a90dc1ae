package cassandra

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/cassandra/settle"
	"viewcount/internal/testkit/cassandratest"
	"viewcount/internal/testkit/storetest"
	"viewcount/views"
)

// A rig is two servers on one table, whose settlers run only when the test says so.
type rig struct {
	t     *testing.T
	cfg   Config
	a, b  *storetest.Site
	ahead time.Duration // of the settlers' clocks
}

func newRig(t *testing.T, cfg Config) *rig {
	r := &rig{t: t, cfg: cfg}
	r.cfg.ResendAfter = time.Minute
	open := func(t *testing.T) views.Store {
		s, err := connect(t.Context(), r.cfg)
		storetest.Equal(t, "connecting", err, nil)
		return s
	}
	t.Cleanup(func() {
		for _, row := range exec(t, cfg, `select id from T_unsettled`) {
			_, _ = cassandratest.Shared(t).Session().Query(`delete from `+cfg.Name(layout.Unsettled)+` where id = ? if exists`, row["id"]).MapScanCAS(map[string]any{})
		}
	})
	r.a, r.b = storetest.NewSite(t, open), storetest.NewSite(t, open)
	// These servers have no notice, so the next rig's would finish what they leave.
	t.Cleanup(func() {
		exec(t, cfg, `delete from T_entries using timestamp ? where collection = ?`, time.Now().UnixMicro(), layout.CollectionKey(settle.Owners()))
	})
	return r
}

// scenarios runs each test on a rig of its own, one after another.
func scenarios(t *testing.T, cfg Config, tests map[string]func(*rig)) {
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		t.Run(name, func(t *testing.T) { tests[name](newRig(t, cfg)) })
	}
}

func store(site *storetest.Site) *Store { return site.Store.(*Store) }

// What a rule matches, by a text in the statement.
const (
	countsBatch  = "view_count + ?"
	historyBatch = "WHERE bucket = ? AND content_id = ?"
	recordInsert = `_unsettled" (id, job)`
	bidWrite     = `SET bids[?]`
	sealWrite    = `SET seal = ?`
	keyClaim     = `, claim) VALUES`
)

// fault does action to the next n matching requests, and returns them as they come. The server is told of a
// timeout at once.
func (r *rig) fault(match string, action cassandratest.Action, n int32) (hit <-chan *cassandratest.Request, heal func()) {
	requests := make(chan *cassandratest.Request, 100)
	var seen atomic.Int32
	heal = sync.OnceFunc(cassandratest.Shared(r.t).Proxy.Add(func(req *cassandratest.Request) cassandratest.Action {
		if !req.Mentions(r.cfg.Table) || !req.Mentions(match) || seen.Add(1) > n {
			return cassandratest.Pass
		}
		if action != cassandratest.Pass {
			req.TimeOut()
		}
		requests <- req
		return action
	}))
	r.t.Cleanup(heal)
	return requests, heal
}

// settle has a server look at every record once, after its clock has moved on.
func (r *rig) settle(site *storetest.Site, wait time.Duration) error {
	r.ahead += wait
	s := store(site).settler
	s.RecordBacklog(r.t.Context())
	_, err := s.SettleAll(r.t.Context(), time.Now().Add(r.ahead))
	return err
}

// expect settles on the second server, then checks every count, every history and the records left.
func (r *rig) expect(wait time.Duration, count, dated int64, records int) {
	r.t.Helper()
	storetest.Equal(r.t, "settling", r.settle(r.b, wait), nil)
	storetest.Equal(r.t, "counts of the episode, content and service; their histories; records",
		[]int64{r.b.Count("c", "e"), r.b.Total("c"), r.b.Total(""), r.b.Dated("c", "e"), r.b.Dated("c", ""), r.b.Dated("", ""), int64(len(exec(r.t, r.cfg, `select id from T_unsettled`)))},
		[]int64{count, count, count, dated, dated, dated, int64(records)})
}

func (r *rig) view() views.View { return r.a.View("c", "e") }

// claiming has both servers claim their keys, as before an upgrade.
func (r *rig) claiming() {
	exec(r.t, r.cfg, `alter table T_keys rename key_hash to hash`)
	r.t.Cleanup(func() { exec(r.t, r.cfg, `alter table T_keys rename hash to key_hash`) })
	store(r.a).bidsSince.Store(nil)
	store(r.b).bidsSince.Store(nil)
}

// shard is the partition key of the rig's content.
func (r *rig) shard() string {
	l := store(r.b).layout
	return l.ShardKey(r.b.Service, l.ShardOf("c"))
}

func (r *rig) deliver(req *cassandratest.Request) {
	r.t.Helper()
	storetest.Equal(r.t, "delivering", req.Deliver(r.t.Context()), nil)
}
