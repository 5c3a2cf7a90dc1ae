package transfer

import (
	"cmp"
	"context"
	"fmt"
	"math/big"
	"time"

	"viewcount/views"
)

// checkFigures refuses, by line, the due rows that would take a stored figure below zero or too near a wrap.
// An episode's undated views are such a figure only if the rows must find them there.
func (im *Import) checkFigures(ctx context.Context, needsUndated bool) error {
	f, earliest := im.due.file, im.terms.Earliest.Unix()
	due := rowSeq(func(visit func(row) error) error {
		return im.due.chunks(func(c chunk) (err error) {
			for i := 0; err == nil && i < len(c.rows); i++ {
				err = visit(c.rows[i])
			}
			return cmp.Or(err, context.Cause(ctx))
		})
	})
	err := due(func(r row) error {
		if im.due.withinTotals {
			if r.At < earliest {
				return nil
			}
			if err := f.add(byKey, undated(negated(r))); err != nil {
				return err
			}
		}
		im.Views.Add(float64(r.Views))
		return f.add(byKey, r)
	})
	lowers := !im.opts.AllowNegative && (im.Views.Down > 0 || im.due.withinTotals)
	slotOf := func(r row) int64 { return views.SlotOf(time.Unix(r.At, 0)).Time().Unix() }
	slots := due
	if lowers && f.tagged && err == nil { // the rows of one slot and combination are not yet neighbours
		slots, err = f.rowsOf(bySlot), due(func(r row) (err error) {
			r.At = slotOf(r)
			r.Tags, err = im.terms.Tags.ResolveRow(r.Tags)
			return cmp.Or(err, f.add(bySlot, r))
		})
	}
	for _, check := range []struct {
		views.Measure
		needed bool
		rows   rowSeq
		cellOf func(row) (cell, bool)
	}{
		{views.EpisodeCount, true, f.rowsOf(byKey), func(r row) (cell, bool) { return cell{r.service, r.Key, 0, ""}, true }},
		{views.ContentTotal, true, f.rowsOf(byKey), func(r row) (cell, bool) { return cell{r.service, views.Key{Content: r.Content}, 0, ""}, true }},
		{views.SlotViews, lowers, slots, func(r row) (cell, bool) { return cell{r.service, r.Key, slotOf(r), r.Tags}, r.At >= earliest }},
		{views.UndatedViews, lowers && needsUndated, f.rowsOf(byKey), func(r row) (cell, bool) { return cell{r.service, r.Key, 0, ""}, r.At < earliest }},
	} {
		if err == nil && check.needed && im.faults == 0 {
			err = im.checkSums(ctx, check.Measure, lowers && check.Measure != views.ContentTotal, func(visit func(*sum) error) error { return addUp(check.rows, check.cellOf, visit) })
		}
	}
	if err == nil && im.faults == 0 && im.Views.Up+im.Views.Down >= views.OrdinaryViews {
		err = im.checkHeadroom(ctx)
	}
	if err == nil && im.belowZero {
		return fmt.Errorf("%w. %s", im.verdict(), im.cureForNegatives())
	}
	return cmp.Or(err, im.verdict())
}

func (im *Import) cureForNegatives() string {
	switch {
	case im.opts.Undo:
		return "If a later file dated these views with --within-totals, undo that one first. If they were cleared or moved, take back the others: " +
			"import a copy that has only the rows of those episodes, with this file as --replaces"
	case im.opts.Replaces.Reader != nil:
		return "The old file's views may have been cleared or moved since. Give those episodes the same rows in the new file as in the old, which leaves them as they are, " +
			"and import what they should gain as a file of its own. If both are exports of a store that has figures below zero, pass --allow-negative"
	case im.opts.WithinTotals:
		return "Import the totals first, and keep in this file only the views that they hold"
	}
	return "To take back an import, give its file with --undo. If this is an export of a store that has figures below zero, pass --allow-negative"
}

// checkSums compares sums with what is stored, in batches of one service that fit a request.
func (im *Import) checkSums(ctx context.Context, of views.Measure, settled bool, each func(visit func(*sum) error) error) error {
	var done, size int
	var batch []*sum
	calls, ctx := newCalls(ctx)
	ask := func(sums []*sum) {
		calls.Go(func() error {
			tally := views.Tally{Service: sums[0].service, Of: of, Settled: settled}
			for _, s := range sums {
				tally.Cells = append(tally.Cells, views.Row{Key: s.Key, At: s.at, Tags: s.tags})
			}
			var stored []int64
			if err := im.client.ask(ctx, StepStored, tally, &stored); err != nil {
				return err
			}
			if len(stored) != len(sums) {
				return im.client.stranger("with the wrong number of counts")
			}
			im.mu.Lock()
			defer im.mu.Unlock()
			for i, s := range sums {
				if fault := s.wraps(of, stored[i]); fault != nil {
					im.fault(fault)
				} else if fault := s.sinks(of, stored[i]); fault != nil && !im.opts.AllowNegative {
					im.fault(fault)
					im.belowZero = true
				}
			}
			done += len(sums)
			im.opts.Progress("checking sums", done, -1)
			return nil
		})
	}
	err := each(func(s *sum) error {
		if (of == views.SlotViews || of == views.UndatedViews) && s.net().Sign() >= 0 {
			return nil
		}
		// The server reads a batch of slots day by day.
		if n := len(batch); n > 0 && (s.service != batch[0].service || n == chunkRows || size >= chunkBytes || s.at-batch[0].at > chunkDays*24*3600) {
			ask(batch)
			batch, size = nil, 0
		}
		batch, size = append(batch, s), size+len(s.Content)+len(s.Episode)+len(s.tags)
		return context.Cause(ctx)
	})
	if err == nil && batch != nil {
		ask(batch)
	}
	return cmp.Or(calls.Wait(), err)
}

func (s *sum) name(of views.Measure) string {
	episode := fmt.Sprintf("episode %q of content %q", s.Episode, s.Content)
	switch of {
	case views.ContentTotal:
		return fmt.Sprintf("the total of content %q", s.Content)
	case views.SlotViews:
		if s.tags != "" {
			episode += " with " + string(s.tags)
		}
		return "the history of " + episode + " at " + time.Unix(s.at, 0).UTC().Format(time.RFC3339)
	case views.UndatedViews:
		return "the undated part of " + episode
	default:
		return "the count of " + episode
	}
}

// wraps returns a fault if either side of the sum would take what is stored past the limit.
func (s *sum) wraps(of views.Measure, stored int64) *Fault {
	for i, side := range []*big.Int{&s.gain, &s.loss} {
		total := big.NewInt(stored)
		if total.Add(total, side).Sign()*side.Sign() > 0 && total.CmpAbs(big.NewInt(views.MaxViews)) >= 0 {
			return &Fault{[]int{s.highest.line, s.lowest.line}[i],
				fmt.Errorf("%s would wrap 64 bits, or leave too little headroom: it is %d, the file adds %s, and the limit is ±2^62", s.name(of), stored, side)}
		}
	}
	return nil
}

// sinks returns a fault if the sum lowers what is stored to below zero. A total is left to its episodes.
func (s *sum) sinks(of views.Measure, stored int64) *Fault {
	if s.loss.CmpAbs(&s.gain) <= 0 || of == views.ContentTotal {
		return nil
	}
	if after := new(big.Int).Add(s.net(), big.NewInt(stored)); after.Sign() < 0 {
		return &Fault{s.lowest.line, fmt.Errorf("%s would go below zero, from %d to %s", s.name(of), stored, after)}
	}
	return nil
}
