package views

import (
	"context"
	"sync/atomic"
	"time"
)

// MinHistoryDays is the shortest retention that still holds the 30-day ranking.
const MinHistoryDays = 31

// A Retention follows the retention limit: the first day whose history is kept.
type Retention struct {
	store  Lifecycle
	days   int
	now    func() time.Time
	stored atomic.Int32 // as last read
}

// NewRetention keeps this many days before today, and MinHistoryDays at least.
func NewRetention(store Lifecycle, days int, now func() time.Time) *Retention {
	return &Retention{store: store, days: max(days, MinHistoryDays), now: now}
}

// FollowRetention is for a command that does not know the servers' setting. It never moves the limit.
func FollowRetention(store Lifecycle, now func() time.Time) *Retention {
	return &Retention{store: store, now: now}
}

// Advance moves the stored limit up to date and returns it. Whatever writes into the past asks first,
// since another server may have moved the limit, and a deleted counter must stay unused.
func (r *Retention) Advance(ctx context.Context) (Day, error) {
	first, err := r.store.Retain(ctx, r.First())
	if err != nil {
		return 0, err
	}
	r.stored.Store(int32(first))
	return first, nil
}

// aheadDays is how far a server's clock may have been ahead, with its views still found by a job.
const aheadDays = 31

// Kept returns the slots that may hold history. They follow the store's limit, so that a server with a
// wrong clock takes no dated view for an undated one.
func (r *Retention) Kept(ctx context.Context) (Intervals, error) {
	first, err := r.Advance(ctx)
	today := max(DayOf(r.now()), first+Day(r.days))
	return Intervals{max(first, 1).Slot(), (today + aheadDays).Slot()}, err
}

// First is the limit as far as this server knows.
func (r *Retention) First() Day {
	if r.days == 0 {
		return Day(r.stored.Load())
	}
	return max(Day(r.stored.Load()), DayOf(r.now())-Day(r.days))
}
