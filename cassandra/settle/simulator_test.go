package settle_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/cassandra/settle"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
	"viewcount/views/core"
	"viewcount/views/correct"
	"viewcount/views/job"
)

// The simulator runs three real servers, from the ingester and the job engine down to settlement, over a cluster in
// memory. Messages are lost and late, servers crash and freeze, and their clocks are days apart. The seed fixes
// what the clients do and the odds of each fault. Which goroutine meets a fault is up to Go's scheduler.

var runs = flag.Int("runs", 25, "how many seeds the simulator tries")

const (
	service     = "s"
	historyDays = 40
	stormTime   = 40 * time.Second
	// doubtful is the size of a view that may or may not count, which no number of the others adds up to.
	doubtful = 1000
)

var (
	episodes = []views.Key{{Content: "a", Episode: "1"}, {Content: "a", Episode: "2"}, {Content: "b", Episode: "1"}}
	desk     = access.Caller{Role: access.Admin, Subject: "desk"}
	gone     views.Key
)

// A sabotage takes a fix out, by changing what lies under or over settlement.
type sabotage struct {
	tables func(*link) settle.Tables
	store  func(store) views.Store
	claims bool // it shows only while keys are claimed
}

type server struct {
	*core.Core
	link *link
	stop func()
}

// A unit is some views that must count once. It has quarter hours, or an undated size, that no other has.
type unit struct {
	kind         string
	key          views.Key
	slots        []views.Slot
	by           int64
	began, acked time.Time // acked is zero if it may not count
}

type correction struct {
	record      audit.Record
	began, done time.Time
}

type site struct {
	*cluster
	sabotage
	ctx    context.Context
	layout layout.Layout
	today  views.Day
	work   sync.WaitGroup
	// unanswered says that a client gave up, long after the last fault.
	unanswered atomic.Bool

	guard       sync.Mutex
	servers     [3]*server
	started     []*server
	units       []*unit
	corrections []correction
	recorded    int64 // the views that admins' writes and imports must have on record
	serial      int
}

func (s *site) start(i int) {
	l := &link{cluster: s.cluster, layout: s.layout}
	skew, nudge := []time.Duration{0, 72 * time.Hour, -48 * time.Hour}[i], time.Duration(i-1)*time.Second
	var tables settle.Tables = l
	if s.tables != nil {
		tables = s.tables(l)
	}
	st := store{link: l, settler: settle.New(tables, settle.Options{
		Layout: s.layout, Timeout: timeout, ResendAfter: resendWait, DeferWindow: time.Second, KeysPerGroup: 8,
		Now: func() time.Time { return time.Now().Add(nudge) }, Log: slog.New(slog.DiscardHandler),
	})}
	var whole views.Store = st
	if s.store != nil {
		whole = s.store(st)
	}
	stopSettling := st.settler.Start(s.ctx)
	var c *core.Core
	for c == nil {
		c, _ = core.New(s.ctx, whole, core.Options{HistoryDays: historyDays, Now: func() time.Time { return time.Now().Add(skew) }})
	}
	s.guard.Lock()
	defer s.guard.Unlock()
	s.servers[i] = &server{c, l, func() { c.Close(); stopSettling() }}
	s.started = append(s.started, s.servers[i])
}

func (s *site) server(i int) *server {
	s.guard.Lock()
	defer s.guard.Unlock()
	return s.servers[i]
}

var errNoAnswer = views.PerhapsWritten(errors.New("the server has crashed"))

// call goes to any server. One that has crashed meanwhile gives no answer.
func (s *site) call(do func(*server) error) error {
	to := s.server(int(s.within(3)) - 1)
	if err := do(to); !to.link.dead.Load() {
		return err
	}
	return errNoAnswer
}

func open(err error) bool {
	return views.CodeOf(err) == views.Unavailable || views.CodeOf(err) == views.OutcomeUnknown
}

// insist calls until there is a definite answer.
func (s *site) insist(do func(*server) error) error {
	for end := time.Now().Add(3 * stormTime); time.Now().Before(end); time.Sleep(s.within(3 * time.Second)) {
		if err := s.call(do); !open(err) {
			return err
		}
	}
	s.unanswered.Store(true)
	return errNoAnswer
}

func (s *site) newUnit(r *rand.Rand, kind string, key views.Key, by int64) *unit {
	s.guard.Lock()
	defer s.guard.Unlock()
	u := &unit{kind: kind, key: key, by: by, began: time.Now()}
	for taken := true; taken; {
		first := (s.today - views.Day(3+r.IntN(6))).Slot() + views.Slot(2*r.IntN(48))
		if kind == "from a clock that is ahead" {
			first += 12 * views.SlotsPerDay
		}
		u.slots = []views.Slot{first, first + 1}
		taken = slices.ContainsFunc(s.units, func(o *unit) bool { return slices.Contains(o.slots, first) })
	}
	s.units = append(s.units, u)
	return u
}

func (s *site) ack(u *unit) {
	s.guard.Lock()
	defer s.guard.Unlock()
	if u.acked.IsZero() {
		u.acked = time.Now()
	}
}

func (s *site) name() (hash views.Hash) {
	s.guard.Lock()
	defer s.guard.Unlock()
	s.serial++
	copy(hash[:], fmt.Sprintf("%8d%8d", s.serial, s.serial))
	return hash
}

func (u *unit) write(tap int) views.Write {
	return views.Write{Now: time.Now(), Deltas: []views.Delta{{Key: u.key, By: u.by, Slot: u.slots[tap]}}}
}

// plain is sent once, to the server that never crashes, which alone could finish it.
func (s *site) plain(r *rand.Rand, key views.Key) {
	u := s.newUnit(r, []string{"plain", "from a clock that is ahead"}[r.IntN(2)], key, doubtful)
	if s.server(0).Ingester.Apply(service, u.write(0)).Err == nil {
		s.ack(u)
	}
}

func (s *site) deferredOnce(r *rand.Rand, key views.Key) {
	if s.claiming {
		return
	}
	u := s.newUnit(r, "deferred without a key", key, doubtful)
	w := u.write(0)
	w.Deferred = true
	if s.call(func(to *server) error { return to.Ingester.Apply(service, w).Err }) == nil {
		s.ack(u)
	}
}

// doubleTap sends one view twice at once, under one key, one viewer, or one viewer and two keys.
func (s *site) doubleTap(r *rand.Rand, key views.Key) {
	keyed, viewed := r.IntN(3) > 0, r.IntN(2) == 0
	viewed = !keyed || viewed && !s.claiming
	u := s.newUnit(r, fmt.Sprintf("with a key %t, and a viewer %t", keyed, viewed), key, 1)
	viewer, keys, group := s.name(), []views.Hash{s.name(), s.name()}, uint64(r.IntN(3))
	if !viewed || r.IntN(2) == 0 {
		keys[1] = keys[0]
	}
	var taps sync.WaitGroup
	for tap := range 1 + r.IntN(2) {
		w, wait, changes := u.write(tap), time.Duration(r.IntN(3))*time.Duration(r.IntN(4))*time.Millisecond, r.IntN(2) == 0 && !viewed
		w.Deferred = r.IntN(3) == 0
		if viewed {
			w.Viewer = &views.Viewer{Hash: viewer, Until: w.Now.Add(time.Hour), Window: time.Hour}
		}
		if keyed {
			w.Idempotency = &views.Idempotency{Key: keys[tap], Group: group}
		}
		taps.Go(func() {
			time.Sleep(wait)
			_ = s.insist(func(to *server) error { // a key that is refused was taken by this view
				err := to.Ingester.Apply(service, w).Err
				if changes { // as /client.js adds `at` to a resend
					w.Idempotency = &views.Idempotency{Key: keys[tap], Payload: views.Hash{1}, Group: group}
				}
				return err
			})
			s.ack(u)
		})
	}
	taps.Wait()
}

func (s *site) backfill(r *rand.Rand, key views.Key) {
	u, name := s.newUnit(r, "an admin's", key, 2), s.name()
	v := views.View{Service: service, Key: key, By: 2, At: new(u.slots[0].Time()), IdempotencyKey: new(string(name[:]))}
	if s.insist(func(to *server) error { return to.Ingester.Add(desk, []views.View{v})[0].Err }) == nil {
		s.ack(u)
		s.guard.Lock()
		defer s.guard.Unlock()
		s.recorded += 2
	}
}

// importChunk has rows on several days, and may have an undated one.
func (s *site) importChunk(r *rand.Rand, key views.Key) {
	name := s.name()
	chunk, units := views.Chunk{File: strings.TrimSpace(string(name[8:])), Service: service}, []*unit{}
	for range 4 {
		u := s.newUnit(r, "imported", key, 1)
		units, chunk.Rows = append(units, u), append(chunk.Rows, views.Row{Key: key, Views: 1, At: u.slots[0].Time().Unix()})
	}
	s.guard.Lock()
	if n := len(slices.DeleteFunc(slices.Clone(s.units), func(u *unit) bool { return u.slots != nil })); n < 6 {
		u := &unit{kind: "undated", key: key, by: 100 * doubtful << (2 * n), began: time.Now()}
		s.units, units, chunk.Rows = append(s.units, u), append(units, u), append(chunk.Rows, views.Row{Key: key, Views: u.by})
	}
	s.guard.Unlock()
	if s.insist(func(to *server) error {
		_, err := to.Ingester.Import(access.WithCaller(s.ctx, desk), chunk)
		return err
	}) != nil {
		return
	}
	for _, u := range units {
		s.ack(u)
		s.guard.Lock()
		s.recorded += u.by
		s.guard.Unlock()
	}
}

func (s *site) correct(r *rand.Rand, key views.Key) {
	hash, c := s.name(), correction{began: time.Now()}
	clearing := correct.Clearing{Service: service, Content: key.Content, Reason: "why", IdempotencyKey: string(hash[:])}
	if r.IntN(2) == 0 {
		clearing.Episode = &key.Episode
	}
	if r.IntN(3) == 0 {
		clearing.From, clearing.To = new((s.today - 6).Time()), new((s.today - 3).Time())
	}
	move := correct.Move{Service: service, From: key, To: episodes[r.IntN(len(episodes))], Reason: "why", IdempotencyKey: clearing.IdempotencyKey}
	if err := s.insist(func(to *server) (err error) {
		if move.To == key {
			c.record, err = to.Corrector.Clear(desk, clearing)
		} else {
			c.record, err = to.Corrector.Move(desk, move)
		}
		return err
	}); err != nil {
		s.unanswered.Store(true)
		return
	}
	c.done = time.Now()
	s.guard.Lock()
	defer s.guard.Unlock()
	s.corrections = append(s.corrections, c)
}

// harm crashes a server at one of its next changes, or freezes it for less than its notice lasts.
func (s *site) harm(r *rand.Rand, i int) {
	for end := time.Now().Add(stormTime); time.Now().Before(end); time.Sleep(time.Duration(r.IntN(25)) * time.Second) {
		l := s.server(i).link
		if r.IntN(3) == 0 {
			l.frozen.Store(time.Now().Add(time.Duration(r.IntN(8000)) * time.Millisecond).UnixNano())
			continue
		}
		for l.dieIn.Store(1 + r.Int64N(12)); !l.dead.Load() && time.Now().Before(end); {
			time.Sleep(time.Second)
		}
		l.dead.Store(true)
		s.start(i)
	}
}

// simulateSite returns what went wrong in one run, or "".
func simulateSite(t *testing.T, seed uint64, broken sabotage) (fault string) {
	synctest.Test(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(seed, 0))
		s := &site{cluster: newCluster(seed), sabotage: broken, ctx: t.Context(), layout: layout.Layout{Shards: 1 + 3*r.IntN(2)}, today: views.DayOf(time.Now())}
		s.claiming = r.IntN(4) == 0 || broken.claims
		for i := range s.servers {
			s.start(i)
		}
		setFaults := func(share float64) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.faults = share
		}
		setFaults([]float64{0.005, 0.03, 0.06}[r.IntN(3)])
		for i := range r.IntN(3) {
			own := rand.New(rand.NewPCG(r.Uint64(), 0))
			s.work.Go(func() { s.harm(own, 1+i) })
		}
		acts := []func(*rand.Rand, views.Key){s.plain, s.plain, s.deferredOnce, s.doubleTap, s.doubleTap, s.doubleTap, s.doubleTap, s.backfill, s.importChunk, s.correct}
		for range 30 { // bursts, in which things meet
			at := time.Duration(r.Int64N(int64(stormTime)))
			for range 3 {
				own, act, key, wait := rand.New(rand.NewPCG(r.Uint64(), 0)), acts[r.IntN(len(acts))], episodes[r.IntN(len(episodes))], at+time.Duration(r.IntN(2)*r.IntN(300))*time.Millisecond
				s.work.Go(func() {
					time.Sleep(wait)
					act(own, key)
				})
			}
		}
		time.Sleep(stormTime)
		setFaults(0)
		s.work.Wait()
		s.late.Wait()
		time.Sleep(time.Minute)

		fault = s.verdict()
		for _, server := range s.started {
			s.work.Go(server.stop)
		}
		s.work.Wait()
		time.Sleep(time.Minute) // for the last timers
	})
	return fault
}

// verdict compares counts, totals, history and records with what the clients were told.
func (s *site) verdict() string {
	if s.unanswered.Load() {
		return "a client never got a definite answer"
	}
	records, err := s.server(0).Jobs.Trail.List(s.ctx, service, "", "", 1000)
	if err != nil {
		return err.Error()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range s.records {
		if !r.Settled() {
			return "a write stays open: " + r.ID
		}
	}
	if fault := s.checkRecords(records); fault != "" {
		return fault
	}

	sums, undated, total := map[cell]int64{}, map[views.Key]int64{}, int64(0)
	for c, n := range s.cells {
		whole := map[layout.Table]layout.Table{layout.Counts: layout.Totals, layout.EpisodeDays: layout.ContentDays}[c.table]
		if whole == "" {
			sums[c] -= n
			continue
		}
		sums[cell{whole, views.Key{Content: c.Content}, c.slot}] += n
		sums[cell{whole, views.Key{}, c.slot}] += n
		if c.table == layout.Counts {
			undated[c.Key], total = undated[c.Key]+n, total+n
		} else {
			undated[c.Key] -= n
		}
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(sums)), func(n int64) bool { return n != 0 }) {
		return "a total differs from its sum"
	}

	inDoubt := int64(0)
	for _, u := range s.units {
		at, copies := gone, int64(0)
		for _, key := range episodes {
			n := int64(0)
			for _, slot := range u.slots {
				n += s.cells[cell{layout.EpisodeDays, key, slot}]
			}
			if u.slots == nil && undated[key] > 0 && undated[key]/u.by%2 == 1 {
				n, undated[key] = u.by, undated[key]-u.by
			}
			if n != 0 {
				at, copies = key, copies+max(n, -2*n)
			}
		}
		if copies > u.by {
			return fmt.Sprintf("a view %s is counted twice, or below zero", u.kind)
		}
		if u.acked.IsZero() {
			inDoubt += u.by
		} else if total -= u.by; !slices.Contains(s.places(u), at) {
			return fmt.Sprintf("a view %s is in %v, and must be in one of %v", u.kind, at, s.places(u))
		}
	}
	for key, n := range undated {
		if n != 0 {
			return fmt.Sprintf("the count of %v differs from its history by %d", key, n)
		}
	}
	for _, c := range s.corrections {
		if c.record.Kind == audit.Clear {
			total -= c.record.Views
		}
	}
	if total < 0 || total > inDoubt || total%doubtful != 0 {
		return fmt.Sprintf("a view is lost or doubled: the counts and the clearings are %d off", total)
	}
	return ""
}

// checkRecords also puts the corrections in the order of their turns.
func (s *site) checkRecords(records []audit.Record) string {
	turns := map[string]int64{}
	for _, e := range s.entries[views.Collection{Service: service, Name: "correction keys"}] {
		var j job.Job
		_ = json.Unmarshal(e.value, &j) // one that cannot be read has no turn
		turns[j.Record.ID] = j.Turn
	}
	slices.SortFunc(s.corrections, func(a, b correction) int { return int(turns[a.record.ID] - turns[b.record.ID]) })
	listed, onRecord := 0, int64(0)
	for _, r := range records {
		if r.Kind == audit.Increment || r.Kind == audit.Import {
			onRecord += r.Views
		} else if listed++; !slices.ContainsFunc(s.corrections, func(c correction) bool { return c.record.ID == r.ID && c.record.Views == r.Views }) {
			return "a correction is on record that nobody was told of"
		}
	}
	if listed != len(s.corrections) || len(turns) != listed || onRecord != s.recorded {
		return fmt.Sprintf("the record has %d of %d corrections, and %d of %d views", listed, len(s.corrections), onRecord, s.recorded)
	}
	return ""
}

// places returns where a unit may be. A correction must take one that was acknowledged before it began, and
// cannot take one that was sent after it ended.
func (s *site) places(u *unit) []views.Key {
	places := []views.Key{u.key}
	for _, c := range s.corrections {
		r := c.record
		if u.began.After(c.done) || r.From != nil && (u.slots == nil || u.slots[0] < views.SlotOf(*r.From) || u.slots[0] >= views.SlotOf(*r.To)) {
			continue
		}
		covered := func(k views.Key) bool { return k != gone && views.Select(r.Key).Covers(k) }
		if slices.ContainsFunc(places, covered) {
			if u.acked.Before(c.began) {
				places = slices.DeleteFunc(places, covered)
			}
			places = append(places, r.Target)
		}
	}
	return places
}

func TestServersWritesAndJobsAtOnce(t *testing.T) {
	for seed := range uint64(*runs) {
		if fault := simulateSite(t, seed, sabotage{}); fault != "" {
			t.Errorf("seed %d: %s", seed, fault)
		}
	}
}

type noBarrier struct{ store }

func (s noBarrier) Follow(service string, of views.Selection) views.Look {
	look := s.store.Follow(service, of)
	return func(ctx context.Context, _ ...string) (views.Unsettled, error) {
		u, err := look(ctx)
		u.Open = nil
		return u, err
	}
}

type noHold struct{ store }

func (noHold) Hold(ctx context.Context, _ string, _ []string, _ time.Duration, read func(context.Context) error) (bool, error) {
	return true, read(ctx)
}

// settledIsFinal hides the settled writes from a job, which alone reads everywhere.
type settledIsFinal struct{ *link }

func (l settledIsFinal) Rows(ctx context.Context, id string) ([]settle.Row, error) {
	rows, err := l.link.Rows(ctx, id)
	return slices.DeleteFunc(rows, func(r settle.Row) bool {
		return views.IsEverywhere(ctx) && r.Settled()
	}), err
}

type claimWithoutPlan struct{ *link }

func (l claimWithoutPlan) Claim(ctx context.Context, key *views.Idempotency, text string, anyFormat bool) (string, error) {
	var c layout.Claim
	_ = json.Unmarshal([]byte(text), &c) // the settler has just encoded it
	c.Deltas = nil
	bare, _ := json.Marshal(c)
	return l.link.Claim(ctx, key, string(bare), anyFormat)
}

type unsealed struct{ *link }

func (unsealed) PutSeal(context.Context, layout.Seal) error { return nil }

// readFirst reads the rivals' bids before its own are stored.
type readFirst struct{ *link }

func (l readFirst) PutBids(ctx context.Context, bids []layout.Bid) error {
	time.AfterFunc(5*time.Millisecond, func() { _ = l.link.PutBids(context.WithoutCancel(ctx), bids) })
	return nil
}

func TestTheSimulatorCatchesEachFixTakenOut(t *testing.T) {
	for fix, broken := range map[string]sabotage{
		"a correction waits for open writes":          {store: func(s store) views.Store { return noBarrier{s} }},
		"undated views are read while writes wait":    {store: func(s store) views.Store { return noHold{s} }},
		"a correction reads settled writes' receipts": {tables: func(l *link) settle.Tables { return settledIsFinal{l} }},
		"a claim holds its plan":                      {claims: true, tables: func(l *link) settle.Tables { return claimWithoutPlan{l} }},
		"a batch is sealed before it is sent":         {tables: func(l *link) settle.Tables { return unsealed{l} }},
		"a batch bids before it reads":                {tables: func(l *link) settle.Tables { return readFirst{l} }},
	} {
		t.Run(fix, func(t *testing.T) {
			for seed := range uint64(200) {
				if fault := simulateSite(t, seed, broken); fault != "" {
					t.Logf("seed %d: %s", seed, fault)
					return
				}
			}
			t.Error("no run failed")
		})
	}
}
