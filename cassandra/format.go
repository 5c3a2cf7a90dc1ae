package cassandra

import (
	"context"
	"errors"
	"slices"
	"time"

	"viewcount/cassandra/admin"
	"viewcount/cassandra/layout"
	"viewcount/internal/ground/clock"
	"viewcount/views"
	"viewcount/views/check"
)

// formatPoll is how often a server asks whether the store has been upgraded, and reads Cassandra's clock.
const formatPoll = time.Second

func (s *Store) format() layout.Format {
	if s.upgrading {
		return layout.Format3
	}
	return s.stored.Load().(layout.Format)
}

func (s *Store) readFormat(ctx context.Context) error {
	v, err := s.db.Meta(ctx, "format")
	if err == nil {
		s.stored.Store(layout.Format(v.Text))
	}
	if err == nil {
		err = s.readBidsSince(ctx)
	}
	return err
}

func (s *Store) followFormat(ctx context.Context) {
	for stuck := 0; clock.Sleep(ctx, formatPoll) == nil; {
		_ = s.readFormat(ctx) // an older format is right too, and only slower
		// An upgrade that was cut short just after its fence would leave keys waiting.
		if s.fenced.Load() && (tables{s}).Claiming() {
			if stuck++; stuck > 15 {
				_ = s.beginBids(ctx) // the next poll tries again
			}
		}
	}
}

// changeFormat stores what next makes of the stored format.
func (s *Store) changeFormat(ctx context.Context, next func(layout.Format) layout.Format) (err error) {
	for f := s.stored.Load().(layout.Format); f != next(f) && err == nil; f = s.stored.Load().(layout.Format) {
		if _, err = s.db.SwapMeta(ctx, "format", string(f), string(next(f))); err == nil {
			err = s.readFormat(ctx)
		}
	}
	return err
}

// raiseFormat records format 3 before the first import, job or tagged view, whose rows an earlier version would misread.
// Until then such a version can still start, as it may have to in the middle of a deploy.
func (s *Store) raiseFormat(ctx context.Context, writes []views.Write) error {
	if f := s.format(); f == f.Raised() || !slices.ContainsFunc(writes, needsFormat3) {
		return nil
	}
	return s.changeFormat(ctx, layout.Format.Raised)
}

func needsFormat3(w views.Write) bool {
	return w.Idempotency != nil && w.Idempotency.Permanent || slices.ContainsFunc(w.Deltas, func(d views.Delta) bool { return d.Tags != "" })
}

// ErrNoTotals says that a store has no running totals to check.
var ErrNoTotals = errors.New("the store has no running totals until `viewcount upgrade` has finished")

// Check is [check.Run] on the store.
func Check(ctx context.Context, cfg Config, opts check.Options) (report check.Report, err error) {
	if _, err := admin.Inspect(ctx, &cfg); err != nil { // a check migrates nothing
		return report, err
	}
	s, err := connect(ctx, cfg)
	if err != nil {
		return report, err
	}
	s.start(ctx)
	defer func() { err = errors.Join(err, s.Close()) }()
	if !s.KeepsTotals() {
		return report, ErrNoTotals
	}
	return check.Run(ctx, s, opts)
}

// Upgrade moves a store to the newest format under live traffic, and reports whether it had an older one.
// If its totals are not whole, it repairs them, which adds all that they lack, and then has the servers read
// them. Then it moves keys from claims to bids. Running it again finishes one that was cut short.
func Upgrade(ctx context.Context, cfg Config, opts check.Options) (upgraded bool, err error) {
	s, err := connect(ctx, cfg)
	if err != nil {
		return false, err
	}
	from, claiming := s.format(), tables{s}.Claiming()
	s.upgrading = true
	s.start(ctx)
	defer func() { err = errors.Join(err, s.Close()) }()
	if !from.HasTotals() {
		// A write of format 1 that a node had begun has landed or been dropped by then.
		if opts.Progress("writes in flight", 0, 1); s.old.Until > 0 {
			err = clock.Sleep(ctx, min(s.db.Timeout, 10*time.Second))
		}
		if opts.Repair, opts.TotalsOnly = true, true; err == nil {
			_, err = check.Run(ctx, s, opts)
		}
	}
	if err == nil {
		err = s.changeFormat(ctx, func(layout.Format) layout.Format { return layout.Format3 })
	}
	if err == nil && claiming {
		opts.Progress("keys", 0, 1)
		err = s.fence(ctx)
	}
	return err == nil && (from != layout.Format3 || claiming), err
}
