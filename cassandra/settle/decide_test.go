package settle_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"viewcount/cassandra/layout"
	"viewcount/cassandra/settle"
	"viewcount/views"
)

// A world is one write, the servers that handle it, and the messages between them and the database. It
// tests the protocol's logic in any order of events; the tests on real nodes show that Cassandra behaves
// as the protocol assumes.
type world struct {
	t      *rapid.T
	decide func(*settle.Knowledge, time.Time, settle.Rules) settle.Action
	// blindSaves drops the condition of the compare-and-set.
	blindSaves bool
	calm       bool // no more faults
	now        time.Time
	record     layout.Record
	keyed      bool
	lanes      byte

	// The database. A mutation that was not confirmed may be on one replica alone.
	counted   map[string]int64
	receipts  map[settle.Receipt]int64
	lonely    map[settle.Receipt]bool
	recorded  bool
	progress  settle.Progress
	version   int // of the progress: 0 for none
	versions  int
	certified bool

	late     []func() // messages that are still on their way
	settlers [3]*look
	promised bool // a client was told that the write counts
	refused  bool // a client was told that it does not
}

// A look is a settler's volatile state.
type look struct {
	*settle.Knowledge
	version int
	began   time.Time
}

const resendAfter = 25 * time.Second

func (w *world) chance(what string, in int) bool {
	return !w.calm && rapid.IntRange(1, in).Draw(w.t, what) == 1
}

// message sends a request over a bad network, and reports whether its reply came back. One that is safe
// to repeat may also arrive twice.
func (w *world) message(repeatable bool, apply func()) (answered bool) {
	if repeatable && w.chance("repeated", 6) {
		w.late = append(w.late, apply)
	}
	if !w.chance("fault", 2) {
		apply()
		return true
	}
	switch rapid.SampledFrom([]string{"lost", "late", "reply lost"}).Draw(w.t, "fault") {
	case "late":
		w.late = append(w.late, apply)
	case "reply lost":
		apply()
	}
	return false
}

func (w *world) send(r settle.Receipt, sign int64) settle.Delivery {
	if w.chance("refused", 6) {
		return settle.Refused
	}
	if w.message(false, func() {
		w.counted[r.Partition] += sign
		w.receipts[r]++
		w.lonely[r] = true
	}) {
		delete(w.lonely, r)
		return settle.Confirmed
	}
	return settle.Unknown
}

func (w *world) insertRecord() bool { return w.message(true, func() { w.recorded = true }) }

// sender makes the first send, and may die before it can act on the answers.
func (w *world) sender() {
	var counts, history []settle.Delivery
	for _, m := range w.record.Plan.Mutations {
		if d := w.send(settle.Receipt{Partition: m.Key, Lane: w.record.Lane}, 1); m.Day == views.CountsDay {
			counts = append(counts, d)
		} else {
			history = append(history, d)
		}
	}
	if w.chance("the sender dies", 5) {
		return
	}
	v := settle.Judge(counts, history, w.keyed)
	w.refused = v.Outcome == ""
	w.promised = !w.refused && (!v.Record || w.insertRecord())
}

// duplicate is the client sending its key again. It may stall between reading and recording.
func (w *world) duplicate() {
	landed := w.certified || !slices.ContainsFunc(w.record.Plan.Mutations, func(m layout.Mutation) bool {
		r := settle.Receipt{Partition: m.Key, Lane: w.record.Lane}
		return w.receipts[r] == 0 || w.lonely[r]
	})
	w.promised = landed || w.recorded || w.insertRecord() || w.promised
}

// compareAndSet changes the record if its progress is still the one that the look read or saved.
func (w *world) compareAndSet(l *look, change func()) (held bool) {
	read := l.version
	return w.message(true, func() {
		if held = w.recorded && (w.version == read || w.blindSaves); held {
			change()
		}
	}) && held
}

// step takes one action of a settler's look, and reports whether the look goes on.
func (w *world) step(l *look) bool {
	a := w.decide(l.Knowledge, l.began, settle.Rules{ResendAfter: resendAfter, NewLane: func() layout.Lane {
		w.lanes++
		return layout.Lane{ID: [16]byte{w.lanes}, Seq: 1}
	}})
	switch a.State {
	case settle.Loading:
		l.Loaded(w.record)
		return w.recorded
	case settle.Observing:
		l.Observed(a.Sends[0].Receipt, w.receipts[a.Sends[0].Receipt])
	case settle.Replicating:
		delete(w.lonely, a.Sends[0].Receipt)
		l.Replicated(a.Sends[0])
	case settle.Saving:
		w.versions++
		version := w.versions
		if !w.compareAndSet(l, func() { w.progress, w.version = a.Progress, version }) {
			return false
		}
		l.version = version
		l.Saved(a)
	case settle.Sending:
		l.Sent(a.Sends[0], w.send(a.Sends[0].Receipt, a.Sends[0].Sign) == settle.Confirmed)
	case settle.Certifying:
		if !w.message(true, func() { w.certified = true }) {
			return false
		}
		l.Certified()
	case settle.Removing:
		w.compareAndSet(l, func() { w.recorded, w.progress, w.version = false, settle.Progress{}, 0 })
		return false
	case settle.Alarmed:
		panic(a.Alarm)
	case settle.Waiting:
		return false
	}
	return true
}

// run lets a settler take some steps. It may crash between any two.
func (w *world) run(settler, steps int) {
	for range steps {
		l := w.settlers[settler]
		if l == nil {
			if !w.recorded {
				return
			}
			l = &look{settle.Begin(w.progress, w.keyed), w.version, w.now}
		}
		if w.settlers[settler] = l; !w.step(l) || w.chance("a crash", 15) {
			w.settlers[settler] = nil
			return
		}
	}
}

func (w *world) deliver(i int) {
	apply := w.late[i]
	w.late = slices.Delete(w.late, i, i+1)
	apply()
}

// simulate returns what went wrong in one run, or "".
func simulate(t *rapid.T, sabotage func(*world)) string {
	w := &world{
		t: t, decide: settle.Decide, now: time.Unix(1_800_000_000, 0), keyed: rapid.Bool().Draw(t, "keyed"),
		counted: map[string]int64{}, receipts: map[settle.Receipt]int64{}, lonely: map[settle.Receipt]bool{},
	}
	sabotage(w)
	var deltas []views.Delta
	for i := range rapid.IntRange(1, 2).Draw(t, "contents") {
		deltas = append(deltas, views.Delta{Key: views.Key{Content: fmt.Sprint(i), Episode: "e"}, By: 1, Slot: views.SlotOf(w.now)})
	}
	w.record = layout.Layout{Shards: 64}.Record(layout.NewWrite("s", deltas, nil), layout.Lane{Seq: 1}, w.now.Add(resendAfter))
	w.sender()

	for range 60 {
		switch event := rapid.IntRange(0, 9).Draw(t, "event"); {
		case event < 6:
			w.run(event%3, rapid.IntRange(1, 12).Draw(t, "steps"))
		case event == 6 && len(w.late) > 0:
			w.deliver(rapid.IntRange(0, len(w.late)-1).Draw(t, "message"))
		case event == 7 && w.keyed:
			w.duplicate()
		default:
			w.now = w.now.Add(time.Duration(rapid.IntRange(1, 60).Draw(t, "seconds")) * time.Second)
		}
	}

	// The network heals well within the audit. Then days pass, and the client's key comes once more.
	w.calm = true
	for settler := range w.settlers {
		w.run(settler, 1000)
	}
	for len(w.late) > 0 {
		w.deliver(0)
	}
	for day := range 6 {
		if day == 3 && w.keyed {
			w.duplicate()
		}
		w.promised = w.promised || w.recorded
		w.now = w.now.Add(settle.AuditSpan + time.Minute)
		w.run(0, 1000)
	}

	for _, m := range w.record.Plan.Mutations {
		if n := w.counted[m.Key]; n < 0 || n > 1 || w.promised && n != 1 || w.refused && n != 0 {
			return fmt.Sprintf("wrong count: %s has %d, promised %t, refused %t", m.Key, n, w.promised, w.refused)
		}
	}
	if w.promised && len(w.lonely) > 0 {
		return "a mutation is on one replica"
	}
	if w.recorded {
		return "the record stays for ever"
	}
	return ""
}

func TestEveryAcknowledgedWriteCountsOnce(t *testing.T) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "3000", "rapid.nofailfile": "true"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		if fault := simulate(t, func(*world) {}); fault != "" {
			t.Fatal(fault)
		}
	})
}

// rewriting has the settlers act on changed decisions.
func rewriting(change func(*settle.Knowledge, *settle.Action)) func(*world) {
	return func(w *world) {
		w.decide = func(k *settle.Knowledge, now time.Time, rules settle.Rules) settle.Action {
			a := settle.Decide(k, now, rules)
			change(k, &a)
			return a
		}
	}
}

func TestTheSimulatorCatchesEachBrokenRule(t *testing.T) {
	for rule, tt := range map[string]struct {
		sabotage func(*world)
		want     string
	}{
		"progress changes only by compare-and-set": {func(w *world) { w.blindSaves = true }, "wrong count"},
		"a send is listed before it is made": {rewriting(func(_ *settle.Knowledge, a *settle.Action) {
			if a.State == settle.Saving {
				a.Progress.Sends = a.Progress.Sends[:len(a.Progress.Sends)-len(a.Sends)]
			}
		}), "wrong count"},
		"a settled write is audited": {rewriting(func(_ *settle.Knowledge, a *settle.Action) {
			if a.State == settle.Saving && !a.Progress.Settled.IsZero() {
				a.State = settle.Removing
			}
		}), "wrong count"},
		"a claim is certified before its record goes": {rewriting(func(k *settle.Knowledge, a *settle.Action) {
			if a.State == settle.Certifying {
				k.Certified()
				a.State, a.Sends = settle.Observing, []settle.Send{{}}
			}
		}), "wrong count"},
		"what landed unconfirmed is replicated": {rewriting(func(k *settle.Knowledge, a *settle.Action) {
			if a.State == settle.Replicating {
				k.Replicated(a.Sends[0])
				a.State = settle.Observing
			}
		}), "one replica"},
	} {
		t.Run(rule, func(t *testing.T) {
			runs := rapid.Custom(func(t *rapid.T) string { return simulate(t, tt.sabotage) })
			for seed := range 3000 {
				if fault := runs.Example(seed); strings.Contains(fault, tt.want) {
					t.Logf("run %d: %s", seed, fault)
					return
				}
			}
			t.Error("no run failed")
		})
	}
}
