package correct

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
	"viewcount/views/job"
)

// A Reversal applies the opposite of the correction that has an id.
type Reversal struct {
	Service, ID            string
	Reason, IdempotencyKey string
}

// Revert makes a reversal, unless its key has been used, and returns its record. ctx only ends the look-up.
func (c *Corrector) Revert(ctx context.Context, caller access.Caller, req Reversal) (audit.Record, error) {
	r := audit.Record{Kind: audit.Revert, Actor: caller.Actor(), Reason: req.Reason, Reverts: req.ID}
	if err := cmp.Or(c.Policy.CheckService(req.Service), views.CheckID("id", req.ID), checkReason(r.Reason), views.CheckID("idempotencyKey", req.IdempotencyKey)); err != nil {
		return r, err
	}
	may := func(key views.Key) error { return c.Policy.MayAdminister(caller, "revertCorrection", req.Service, key) }
	if caller.Role != access.Admin { // which spares the store
		return r, may(views.Key{})
	}
	first, err := c.Jobs.Trail.Get(views.Everywhere(ctx), req.Service, req.ID)
	if err != nil || first == nil {
		return r, cmp.Or(err, may(views.Key{}), views.Errorf(views.BadInput, "this service has no correction with the id %q; take the id from `corrections`", req.ID))
	}
	r.Key, r.From, r.To, r.Views = first.Key, first.From, first.To, -first.Views
	if first.Kind == audit.Move {
		r.Key, r.Target, r.Views = first.Target, first.Key, first.Views
	}
	if err := cmp.Or(may(r.Key), may(first.Key), checkRevertible(*first)); err != nil {
		return r, err
	}
	reads := views.Selection{Contents: slices.Compact([]string{first.Key.Content, r.Key.Content})}
	return c.Jobs.Do(req.Service, job.Request{Job: job.Keyed(r, req.IdempotencyKey, string(r.Kind), req.ID), Reads: reads, Plan: func(ctx context.Context, p *job.Plan) error {
		// No other job can come between this look and the commit, so a correction is reverted once.
		now, err := c.Jobs.Trail.Get(ctx, req.Service, req.ID)
		if err == nil && now != nil && now.RevertedBy != "" {
			err = views.Errorf(views.BadInput, "this correction has already been reverted, by %s", now.RevertedBy)
		}
		if err != nil {
			return err
		}
		return (&reverting{Corrector: c, service: req.Service, plan: p, first: *first}).revert(ctx, reads)
	}})
}

func checkRevertible(r audit.Record) error {
	refuse := func(why string) error {
		return views.Errorf(views.BadInput, "this %s cannot be reverted: %s", r.Kind, why)
	}
	switch r.Kind {
	case audit.Clear, audit.Move, audit.Increment, audit.Decrement:
		if r.Turn != 0 || r.Slot != 0 {
			return nil
		}
		if r.Kind == audit.Increment && r.Key.Episode == "" {
			return refuse("it stands for a list of replayed views, whose deltas were never kept")
		}
		return job.ErrNotKept
	case audit.Hide, audit.Show:
		return refuse("call setHidden again")
	case audit.Import:
		return refuse("run `viewcount import FILE --undo`")
	case audit.Revert:
		return refuse("make the first correction again, with a new key")
	case audit.Closing:
		return refuse("a statement never changes; correct its views, and the next statement has the adjustment")
	case audit.Repair:
	}
	return refuse("only a clearing, a move, an increment or a decrement can")
}

// A reverting plans a reversal.
type reverting struct {
	*Corrector
	service string
	plan    *job.Plan
	first   audit.Record
}

func (v *reverting) revert(ctx context.Context, reads views.Selection) error {
	kept, err := v.Jobs.Retention.Kept(ctx)
	if err != nil {
		return err
	}
	// Views that were given must still be where they were put. A quarter hour that a correction raised from
	// below zero goes back there, since that is how it was.
	given := v.first.Target
	if v.first.Kind == audit.Increment {
		given = v.first.Key
	}
	var undated int64 // how many of them are in no history
	parts := v.first.Parts
	if v.first.Slot != 0 {
		parts = 1
	}
	err = v.plan.Read(ctx, reads, func(ctx context.Context) error {
		changes := map[views.Key]int64{}
		undated = 0
		// The last part goes first, so that a move's views are again taken before they are given.
		for part := parts - 1; part >= 0; part-- {
			deltas, err := v.opposite(ctx, part)
			var dated []views.Delta
			for _, d := range deltas {
				if changes[d.Key] += d.By; d.Key == given && d.Slot < kept[0] {
					undated -= d.By
				} else if d.Key == given && d.By < 0 {
					dated = append(dated, d)
				}
			}
			if err = cmp.Or(err, v.checkHistory(ctx, dated), v.add(ctx, deltas)); err != nil {
				return err
			}
		}
		return v.checkCounts(ctx, changes)
	})
	if err != nil || undated <= 0 {
		return err
	}
	var held int64
	err = EachUndated(ctx, v.Jobs, v.Store, v.service, given, kept, func(d views.Delta) error { held += d.By; return nil })
	if err == nil && held < undated {
		err = belowZero(given, "the undated views", held-undated)
	}
	return err
}

func (v *reverting) opposite(ctx context.Context, part int) ([]views.Delta, error) {
	if r := v.first; r.Slot != 0 {
		return []views.Delta{{Key: r.Key, By: -r.Views, Slot: r.Slot, Tags: r.Tags}}, nil
	}
	deltas, err := v.Jobs.Deltas(ctx, v.service, v.first, part)
	for i := range deltas {
		deltas[i].By = -deltas[i].By
	}
	return deltas, err
}

func (v *reverting) add(ctx context.Context, deltas []views.Delta) error {
	release, err := v.Ingester.ReserveHeadroom(ctx, v.service, views.Write{Deltas: deltas})
	if err != nil {
		return err
	}
	release()
	return cmp.Or(v.plan.Add(deltas...), v.plan.Then())
}

// checkHistory refuses deltas of one episode that take more than their quarter hours have with their tags.
func (v *reverting) checkHistory(ctx context.Context, deltas []views.Delta) error {
	if deltas = views.Combine(deltas, views.AsIs); len(deltas) == 0 {
		return nil
	}
	type cell struct {
		slot views.Slot
		tags views.Tags
	}
	left := map[cell]int64{}
	for _, d := range deltas {
		left[cell{d.Slot, d.Tags}] = d.By
	}
	of, slots := episodesOf(deltas[0].Key), views.EachSlot(deltas[0].Slot, deltas[len(deltas)-1].Slot+1)
	see := func(c cell, n int64) {
		if _, taken := left[c]; taken {
			left[c] += n
		}
	}
	err := cmp.Or(v.Store.TaggedSums(ctx, v.service, of, slots, func(_ views.Key, tags views.Tags, i int, n int64) {
		see(cell{slots[i], tags}, n)
		see(cell{slots[i], ""}, -n)
	}), v.Store.Sums(ctx, v.service, of, slots, func(_ views.Key, i int, n int64) { see(cell{slots[i], ""}, n) }))
	for _, d := range deltas {
		if n := left[cell{d.Slot, d.Tags}]; n < 0 && err == nil {
			err = belowZero(d.Key, "the quarter hour at "+d.Slot.Time().Format(time.RFC3339), n)
		}
	}
	return err
}

func (v *reverting) checkCounts(ctx context.Context, changes map[views.Key]int64) error {
	maps.DeleteFunc(changes, func(_ views.Key, by int64) bool { return by >= 0 })
	for keys := range slices.Chunk(slices.SortedFunc(maps.Keys(changes), views.Key.Compare), 1000) {
		counts, err := v.Store.Counts(ctx, v.service, keys)
		if err != nil {
			return err
		}
		for i, key := range keys {
			if n := counts[i] + changes[key]; n < 0 {
				return belowZero(key, "the count", n)
			}
		}
	}
	return nil
}

func belowZero(key views.Key, what string, n int64) error {
	return views.Errorf(views.BadInput, "reverting would take %s of episode %.60q of %.60q below zero, to %d; if a later correction took those views, revert it first", what, key.Episode, key.Content, n)
}
