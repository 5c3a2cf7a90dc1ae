package cassandra

import (
	"cmp"
	"context"
	"slices"
	"time"

	"viewcount/views"
)

// Write implements [views.Store]. A batch without keys or viewers takes one round trip, in which its
// totals and its history travel side by side.
func (s *Store) Write(service string, writes []*views.Write) {
	fresh := s.screen(service, writes)
	if len(fresh) == 0 {
		return
	}
	days := daysOf(deltasOf(fresh))
	l, release := s.lanes.take(service, days, slices.ContainsFunc(fresh, func(w *views.Write) bool { return w.Once != nil && w.Once.Forever }))
	mine, doubt := s.claimAll(service, fresh, l)
	if len(mine) == 0 {
		if doubt == nil {
			release(l)
		}
		return
	}

	parts := split(service, deltasOf(mine))
	errs := make([]error, len(parts))
	err := each(len(parts), 16, func(i int) error {
		// A claim in doubt may name this lane, whose receipt would then vouch for a write that it
		// did not carry. The lane is left unused, and the other writes go by way of the settler.
		if errs[i] = doubt; doubt == nil {
			errs[i] = s.send(parts[i], l, 1)
		}
		return errs[i]
	})
	if err != nil {
		s.takeOn(service, mine, l, errs)
	} else {
		for _, w := range mine {
			w.Outcome = views.Counted
		}
		if l.Seq++; len(parts) == len(days) {
			release(l)
		}
	}
	s.markViewers(mine)
}

func deltasOf(writes []*views.Write) []views.Delta {
	deltas := make([]views.Delta, 0, len(writes))
	for _, w := range writes {
		deltas = append(deltas, w.Deltas...)
	}
	return deltas
}

// deadline bounds one stage of a write, leaving room for a second node after one that stalls.
func (s *Store) deadline() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), s.cfg.Timeout*3/2)
}

// screen answers the repeat views and the probes, and returns the other writes.
func (s *Store) screen(service string, writes []*views.Write) []*views.Write {
	seen, err := s.seenViewers(writes)
	fresh := make([]*views.Write, 0, len(writes))
	var asking []*views.Write
	for _, w := range writes {
		repeat := w.Viewer != nil && seen[w.Viewer.Hash].After(w.Now)
		switch {
		case w.Viewer != nil && err != nil:
			w.Err = views.NotWritten(err)
		case w.Once != nil && (repeat || w.Once.Probe):
			asking = append(asking, w)
		case repeat:
			w.Outcome = views.RepeatView
		default:
			fresh = append(fresh, w)
		}
	}
	if asking != nil {
		ctx, cancel := s.deadline()
		defer cancel()
		_ = each(len(asking), claimsAtOnce, func(i int) error {
			asking[i].Result = s.askAfter(ctx, service, asking[i])
			return nil
		})
	}
	return fresh
}

// takeOn answers writes of which a part failed, with errs by part. Unless it is certain that nothing
// landed, it records them, so that any server can finish them.
func (s *Store) takeOn(service string, writes []*views.Write, l lane, errs []error) {
	cause := cmp.Or(errs...)
	unsure := slices.ContainsFunc(errs, func(err error) bool { return err != nil && !refused(err) })
	due, outcome := time.Now(), views.Pending
	if unsure {
		due = due.Add(s.cfg.ResendAfter)
		s.settler.metrics.unknown.Inc()
	}
	if errs[0] == nil {
		outcome = views.Counted
	}

	// A keyed write is a job of its own, the same one that a resend to another server would record.
	var groups [][]*views.Write
	var keyless []*views.Write
	for _, w := range writes {
		switch {
		case w.Once != nil:
			groups = append(groups, []*views.Write{w})
		case !unsure && !slices.Contains(errs, nil):
			w.Err = views.NotWritten(cause)
		default:
			keyless = append(keyless, w)
		}
	}
	if keyless != nil {
		groups = append(groups, keyless)
	}

	ctx, cancel := s.deadline()
	defer cancel()
	_ = each(len(groups), claimsAtOnce, func(i int) error {
		j := newJob(service, deltasOf(groups[i]), l, groups[i][0].Once, due)
		result := views.Result{Outcome: outcome}
		if s.settler.record(ctx, j) != nil {
			s.settler.postpone(j)
			result = views.Result{Err: views.PerhapsWritten(cause)}
		}
		for _, w := range groups[i] {
			w.Result = result
		}
		return nil
	})
}
