package settle

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// A batch bids on the keys and the viewers of its views, and then reads the other bids on them. Of two that bid
// at once, one at least sees the other. A view whose rival's batch is committed is a duplicate or a repeat. One
// whose rival is undecided withdraws, and is tried again. That takes no transaction, so servers do not contend.

const (
	// markSlack keeps a mark past its window, for a view that a journal held.
	markSlack = 5 * time.Minute
	// keyMemory is how long a server remembers a key that came twice. Each further try would leave a bid.
	keyMemory = time.Minute
	// DefaultKeysPerGroup is how many keys a group's partition takes on average before it is full.
	DefaultKeysPerGroup = 1 << 18
)

// A known guard is one whose bid is taken.
type known struct {
	value []byte
	until time.Time // a mark's end, or when to forget a key
}

// A bidder is one view's part in a batch.
type bidder struct {
	*views.Write
	result *views.Result
	key    *layout.Bid // nil if it has no key, or claims it
	marks  []layout.Bid
	// reads are the guards on which a rival would have bid.
	reads  []layout.Guard
	repeat bool
}

// A bidding is one batch's.
type bidding struct {
	*Settler
	service string
	batch   layout.BatchID
	bidders []*bidder
	claims  bool
}

// claimed reports whether a write's key is claimed by a transaction, and not bid on.
func (b *bidding) claimed(w *views.Write) bool {
	return w.Idempotency != nil && (w.Idempotency.Permanent || b.claims)
}

// retryAfter holds a write back for a while. The wait is random, so that two rivals part.
func retryAfter(waited time.Duration) views.Result {
	held := make(chan struct{})
	time.AfterFunc(2*time.Millisecond+rand.N(10*time.Millisecond+waited), func() { close(held) })
	return views.Result{Held: held}
}

func repeats(w *views.Write, hash views.Hash, until time.Time) bool {
	v := w.Viewer
	// A deferred view can be counted long after it came, and after the reader's next.
	return v.Repeats(until) && (hash != v.Hash || until.After(w.Now)) && (!w.Deferred || until.Sub(v.Until) < v.Window)
}

func marksOf(v *views.Viewer) []views.Hash {
	if v == nil {
		return nil
	}
	return append([]views.Hash{v.Hash}, v.Dated...)
}

// answerOf is for a write whose key has a taken bid.
func answerOf(w *views.Write, value []byte, whole bool) views.Result {
	switch {
	case !bytes.HasPrefix(value, w.Idempotency.Payload[:]):
		return views.Result{Err: views.ErrKeyReused}
	case len(value) > len(w.Idempotency.Payload):
		return views.Result{Outcome: views.RepeatView}
	case whole:
		return views.Result{Outcome: views.AlreadyApplied}
	}
	return views.Result{Outcome: views.Pending}
}

// bid answers or holds back each write that must not count now. After an error, none may count.
func (b *bidding) bid(ctx context.Context, writes []views.Write, results []views.Result) error {
	claims, marks, err := b.tables.Earlier(ctx, b.service, writes)
	if err != nil {
		return err
	}
	b.answerClaimed(ctx, writes, results, claims)
	var bids []layout.Bid
	inBatch := make(map[views.Hash]bool, 2*len(writes))
	for i := range writes {
		if results[i] != (views.Result{}) {
			continue
		}
		if v := b.prepare(&bidder{Write: &writes[i], result: &results[i]}, marks, inBatch); v.key != nil || v.marks != nil {
			b.bidders, bids = append(b.bidders, v), append(bids, v.marks...)
			if v.key != nil {
				bids = append(bids, *v.key)
				// Which key fills a partition is a matter of its secret hash, so no server needs to count them.
				if !v.key.IsLone() && binary.BigEndian.Uint32(v.key.Hash[12:])%b.KeysPerGroup == 0 {
					bids = append(bids, layout.Bid{Guard: v.key.Full(), Value: []byte{1}})
				}
			}
		}
	}
	if bids == nil {
		return nil
	}
	if err := b.tables.PutBids(ctx, bids); err != nil {
		return err
	}
	return b.judgeAll(ctx)
}

// answerClaimed answers the writes whose keys were claimed before the store had bids.
func (b *bidding) answerClaimed(ctx context.Context, writes []views.Write, results []views.Result, claims map[views.Hash]string) {
	if len(claims) == 0 {
		return
	}
	_ = batch.Each(len(writes), statementsAtOnce, func(i int) error {
		w := writes[i]
		if w.Idempotency == nil || results[i] != (views.Result{}) {
			return nil
		}
		for _, hash := range w.Idempotency.Hashes() {
			if text := claims[hash]; text != "" {
				var c layout.Claim
				w.Idempotency = new(*w.Idempotency)
				if w.Idempotency.Key = hash; json.Unmarshal([]byte(text), &c) != nil {
					results[i].Err = views.NotWritten(errors.New("a key's claim cannot be read"))
				} else {
					results[i] = b.answerDuplicate(ctx, b.service, w, c)
				}
				break
			}
		}
		return nil
	})
}

// prepare makes a view's bids, unless what this server knows already answers it.
func (b *bidding) prepare(v *bidder, earlier map[views.Hash]time.Time, inBatch map[views.Hash]bool) *bidder {
	marks := marksOf(v.Viewer)
	for _, hash := range marks {
		k, _ := b.known.GetIfPresent(hash)
		v.repeat = v.repeat || k.value != nil && repeats(v.Write, hash, k.until) || !earlier[hash].IsZero() && repeats(v.Write, hash, earlier[hash])
	}
	var key views.Hash
	bidsOnKey := v.Idempotency != nil && !b.claimed(v.Write)
	if bidsOnKey {
		key = v.Idempotency.Shared()
		if k, ok := b.known.GetIfPresent(key); ok && k.until.After(b.Now()) {
			*v.result = answerOf(v.Write, k.value, true)
			return v
		}
	} else if v.repeat {
		v.result.Outcome = views.RepeatView
		return v
	}
	bidsOnMarks := marks != nil && !v.repeat
	if bidsOnKey && inBatch[key] || bidsOnMarks && inBatch[marks[0]] { // as a journal can have it
		*v.result = retryAfter(0)
		return v
	}

	if bidsOnKey {
		guard := layout.LoneKey(key)
		if group := v.Idempotency.Group; group != 0 {
			// A key may have gone into its group's partition before that was full.
			grouped := b.Layout.GroupedKey(b.service, group, key)
			if _, full := b.full.GetIfPresent(grouped.Bucket); full {
				v.reads = append(v.reads, grouped)
			} else {
				guard, v.reads = grouped, append(v.reads, grouped.Full())
			}
		}
		v.key, v.reads = &layout.Bid{Guard: guard, Batch: b.batch, Value: v.Idempotency.Payload[:], TTL: v.Idempotency.Lifetime()}, append(v.reads, guard)
		if inBatch[key] = true; v.repeat {
			v.key.Value = append(v.key.Value, layout.RepeatMark)
		}
	}
	if bidsOnMarks {
		inBatch[marks[0]] = true
		for i, hash := range marks {
			bid := layout.Bid{Guard: b.Layout.Mark(b.service, hash), Batch: b.batch, Value: layout.MarkValue(v.Viewer.Until), TTL: views.DatedMarkLifetime}
			if v.reads = append(v.reads, bid.Guard); i == 0 {
				bid.TTL = v.Viewer.Until.Sub(v.Now) + markSlack
			}
			if i == 0 && v.Viewer.Until.After(v.Now) || i == 1 {
				v.marks = append(v.marks, bid)
			}
		}
	}
	return v
}

// judgeAll reads the rivals' bids. A batch withdraws before it is committed, so a bid is taken only if it
// is still there after its batch was known to be committed: those views are read a second time.
func (b *bidding) judgeAll(ctx context.Context) error {
	fates, open := map[layout.BatchID]fate{}, b.bidders
	for round := 0; len(open) > 0; round++ {
		guards := make([]layout.Guard, 0, 3*len(open))
		for _, v := range open {
			guards = append(guards, v.reads...)
		}
		before := b.learnt.Add(1)
		bids, err := b.tables.Bids(ctx, guards)
		if err != nil {
			return err
		}
		wanted := map[layout.BatchID]bool{}
		open = slices.DeleteFunc(slices.Clone(open), func(v *bidder) bool {
			settled := true
			b.judge(v, bids, func(rival layout.BatchID) (fate, bool) {
				f, ok := fates[rival]
				if !ok && b.knownWhole(rival, before) {
					return fate{state: whole}, true
				}
				if !ok && round == 0 {
					wanted[rival], settled = true, false
				}
				return f, settled
			})
			return settled
		})
		if len(wanted) == 0 {
			break
		}
		ids := slices.Collect(maps.Keys(wanted))
		found := make([]fate, len(ids))
		// Rivals that are slow to tell of fail their own views, and leave time for the others.
		asking, cancel := context.WithTimeout(ctx, b.Timeout*3/4)
		_ = batch.Each(len(ids), statementsAtOnce, func(i int) error {
			found[i] = b.fateOf(asking, ids[i])
			return nil
		})
		cancel()
		for i, id := range ids {
			fates[id] = found[i]
		}
	}
	return nil
}

// judge gives a view the result that its rivals leave it, unless the fate of one has yet to be asked for.
func (b *bidding) judge(v *bidder, bids map[layout.Guard][]layout.Bid, fateOf func(layout.BatchID) (fate, bool)) {
	var duplicate, keyWait, markWait views.Result
	repeat, asked := v.repeat, true
	for _, guard := range v.reads {
		for _, rival := range bids[guard] {
			if guard == guard.Full() {
				b.full.Set(guard.Bucket, true)
				keyWait = retryAfter(0)
				continue
			}
			if rival.Batch == b.batch || len(rival.Value) == 0 || !guard.IsKey() && !repeats(v.Write, guard.Hash, rival.Until()) {
				continue
			}
			f, ok := fateOf(rival.Batch)
			switch asked = asked && ok; {
			case !ok, f.state == void:
			case f.state == undecided && guard.IsKey():
				keyWait = f.wait()
			case f.state == undecided:
				markWait = f.wait()
			case guard.IsKey():
				if duplicate = answerOf(v.Write, rival.Value, f.state == whole); f.state == whole {
					b.known.Set(guard.Hash, known{rival.Value, b.Now().Add(keyMemory)})
				}
			default:
				repeat = true
				b.known.Set(guard.Hash, known{rival.Value, rival.Until()})
			}
		}
	}
	switch {
	case !asked:
	case duplicate != (views.Result{}):
		*v.result = duplicate
	case keyWait != (views.Result{}):
		*v.result = keyWait
	case repeat:
		v.result.Outcome, v.repeat = views.RepeatView, true
	default:
		*v.result = markWait
	}
	// A repeat that another server has answered for this key keeps no bid of ours.
	v.repeat = v.repeat && (!asked || duplicate == views.Result{} && keyWait == views.Result{})
}

// withdraw takes back the bids of the views that do not count. A repeat's key stays, so that its answer
// stands. It returns the results that still depend on the batch being committed.
func (b *bidding) withdraw(ctx context.Context) (staked []*views.Result, err error) {
	var changed []layout.Bid
	for _, v := range b.bidders {
		if *v.result == (views.Result{}) {
			staked = append(staked, v.result)
			continue
		}
		for _, bid := range v.marks {
			bid.Value = []byte{}
			changed = append(changed, bid)
		}
		if v.key == nil {
			continue
		}
		key := *v.key
		if key.Value = []byte{}; v.repeat {
			key.Value, staked = slices.Concat(v.Idempotency.Payload[:], []byte{layout.RepeatMark}), append(staked, v.result)
		}
		if !bytes.Equal(key.Value, v.key.Value) {
			changed = append(changed, key)
		}
	}
	if changed != nil {
		err = b.tables.PutBids(ctx, changed)
	}
	return staked, err
}

// remember spares the next repeat of each view that counts its bid.
func (b *bidding) remember() {
	for _, v := range b.bidders {
		if v.result.Outcome == views.Counted {
			for _, bid := range v.marks {
				b.known.Set(bid.Hash, known{bid.Value, bid.Until()})
			}
		}
	}
}
