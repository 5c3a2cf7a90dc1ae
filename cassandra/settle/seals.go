package settle

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// A batch that bids, or that has a record, or that is a part of an import or a job, stores its plan as a seal
// before it is sent. If the seal is stored within the lease, that commits the batch: whoever meets one of its
// bids, or outlives its server, can then finish it. Otherwise a transaction gives the verdict.
// A journal's batch is large, and takes longer.
func leaseOf(id layout.BatchID) time.Duration {
	if id.OfJournal() {
		return 6 * time.Second
	}
	return time.Second
}

// overdue reports whether a rival has waited long enough to ask for a verdict. That outlasts the lease on any
// clock that runs.
func overdue(id layout.BatchID, waited time.Duration) bool { return waited > leaseOf(id)*3/2 }

// A fate is what is known of a batch.
type fate struct {
	state  fateState
	waited time.Duration // for one that is undecided
	err    error         // why that could not be told
}

type fateState int

const (
	undecided fateState = iota
	void
	promised // committed, and each part is whole or recorded
	whole
)

// wait is the result of a view whose rival is undecided.
func (f fate) wait() views.Result {
	if f.err != nil {
		return views.Result{Err: views.NotWritten(f.err)}
	}
	return retryAfter(min(f.waited/2, time.Second))
}

// A watermark says that a stream's batches are whole up to one, and in which order that was learnt.
type watermark struct {
	seq    uint32
	learnt uint64
}

func (s *Settler) knownWhole(id layout.BatchID, before uint64) bool {
	w, _ := s.watermarks.GetIfPresent(id.Stream)
	return w.seq >= id.Seq && w.learnt < before
}

func (s *Settler) learnWhole(id layout.BatchID) fate {
	if !s.knownWhole(id, ^uint64(0)) {
		s.watermarks.Set(id.Stream, watermark{id.Seq, s.learnt.Add(1)})
	}
	return fate{state: whole}
}

func (s *Settler) learnVoid(id layout.BatchID) fate {
	s.voided.Set(id, true)
	return fate{state: void}
}

// fateOf leaves a batch to its server until it is overdue, and then has it decided.
func (s *Settler) fateOf(ctx context.Context, id layout.BatchID) fate {
	if s.knownWhole(id, ^uint64(0)) {
		return fate{state: whole}
	}
	if _, ok := s.voided.GetIfPresent(id); ok {
		return fate{state: void}
	}
	since, _ := s.firstMet.SetIfAbsent(id, time.Now())
	waited := time.Since(since) // before the seal is read, or it might be read early and judged late
	seals, err := s.tables.Seals(ctx, id.Server, id.Number)
	if err != nil {
		return fate{err: err}
	}
	seal := layout.Seal{Stream: id.Stream}
	if len(seals) > 0 {
		seal = seals[0]
	}
	switch isWhole, isVoid := seal.Fate(id.Seq); {
	case isWhole:
		return s.learnWhole(layout.BatchID{Stream: id.Stream, Seq: max(id.Seq, seal.Seq-1)})
	case isVoid:
		return s.learnVoid(id)
	case seal.Seq == id.Seq:
		f, _ := s.ensureSealed(ctx, seal, overdue(id, waited), false)
		f.waited = waited
		return f
	case overdue(id, waited):
		// If it was committed all the same, its seal is there by the next look.
		if committed, err := s.verdict(ctx, id, false); committed || err != nil {
			return fate{err: err}
		}
		return s.learnVoid(id)
	}
	return fate{waited: waited}
}

// verdict proposes that a batch be committed or void, and returns what stands. Only one who knows that the
// seal is stored may propose to commit. A verdict is kept as the claim of the batch's id.
func (s *Settler) verdict(ctx context.Context, id layout.BatchID, commit bool) (committed bool, err error) {
	proposal := layout.Claim{}
	if commit {
		proposal.Payload = []byte{1}
	}
	text, _ := json.Marshal(proposal)
	standing, err := s.tables.Claim(ctx, &views.Idempotency{Key: id.Hash()}, string(text), true)
	return (standing == string(text)) == commit && err == nil, err
}

// ensureSealed returns the fate of a sealed batch, and its parts that are not whole. Unless it may decide, it
// only looks. With replicate it covers a sender that saw a timeout, and died before it could record the write.
func (s *Settler) ensureSealed(ctx context.Context, seal layout.Seal, decide, replicate bool) (fate, []layout.Part) {
	n := len(seal.Parts)
	isWhole, sure, writes := make([]bool, n), make([]bool, n), make([]openWrite, n)
	err := batch.Each(n, 8, func(i int) error {
		p := seal.Parts[i]
		writes[i] = openWrite{p.Record, s.Layout.Record(p.Write, p.Lane, s.Now().Add(s.ResendAfter))}
		recorded, progress, err := s.lookUp(ctx, p.Record)
		if sure[i], isWhole[i] = recorded, !progress.Settled.IsZero(); err != nil || isWhole[i] || recorded && replicate {
			return err
		}
		landed, err := s.landedMutations(ctx, writes[i].Record)
		isWhole[i] = len(landed) == len(writes[i].Plan.Mutations) && (!replicate || s.replicateQuickly(ctx, writes[i].Plan) == nil)
		sure[i] = recorded || isWhole[i]
		return err
	})
	// Nothing is sent or recorded before its batch is committed, so that much needs no verdict.
	if unsure := slices.Contains(sure, false); err == nil && (n == 0 || unsure) {
		if unsure && !decide {
			return fate{}, nil
		}
		var committed bool
		if committed, err = s.verdict(ctx, seal.Batch(), true); err == nil && !committed {
			return s.learnVoid(seal.Batch()), nil
		}
	}
	var open []layout.Part
	for i := 0; i < n && err == nil; i++ {
		if !sure[i] {
			err = s.record(ctx, writes[i])
		}
		if !isWhole[i] {
			open = append(open, seal.Parts[i])
		}
	}
	switch {
	case err != nil:
		return fate{err: err}, nil
	case open != nil:
		return fate{state: promised}, open
	}
	return s.learnWhole(seal.Batch()), nil
}

// finishSeal stores what has become of a seal, and returns that. A part leaves the seal long before its
// record and its receipts go, or it would be taken for one that was never sent.
func (s *Settler) finishSeal(ctx context.Context, seal layout.Seal) (layout.Seal, error) {
	f, open := s.ensureSealed(ctx, seal, true, true)
	next := layout.Seal{Stream: seal.Stream, Seq: seal.Seq, Parts: open, Done: f.state == whole, Void: f.state == void}
	if f.err != nil || next.Timestamp() == seal.Timestamp() {
		return seal, f.err
	}
	if err := s.tables.PutSeal(ctx, next); err != nil {
		return seal, err
	}
	return next, nil
}
