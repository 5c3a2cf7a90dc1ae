package cassandra

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/internal/ground/clock"
	"viewcount/views"
)

// receiptDays, with the day that a lane is dated ahead, outlasts the longest key.
const receiptDays = 3

// believedTime is what deletions go by: the earlier of this server's clock and Cassandra's, so that neither
// can destroy anything alone.
func (s *Store) believedTime() time.Time {
	return slices.MinFunc([]time.Time{s.db.Now(), s.db.Time()}, time.Time.Compare)
}

// Retain implements [views.Store].
func (s *Store) Retain(ctx context.Context, first views.Day) (views.Day, error) {
	for {
		stored, _, err := s.retention(ctx) // which also reads Cassandra's clock
		believed := s.believedTime()
		first := first - (views.DayOf(s.db.Now()) - views.DayOf(believed))
		if err != nil || stored >= first {
			return stored, err
		}
		moved, err := s.db.SwapMeta(ctx, "retention", strconv.Itoa(int(stored)), strconv.Itoa(int(first)))
		if err != nil {
			// A transaction needs more replicas than a view does. The limit can move at the next call.
			s.db.Log.Warn("the retention limit stays where it was for now", "cause", err)
			return stored, nil
		}
		if moved {
			return first, nil
		}
	}
}

// retention returns the limit and when it was set.
func (s *Store) retention(ctx context.Context) (views.Day, time.Time, error) {
	v, err := s.db.Meta(ctx, "retention")
	day, parseErr := strconv.ParseInt(v.Text, 10, 32)
	return views.Day(day), v.Written, cmp.Or(err, parseErr)
}

// keepSweeping deletes what has expired. That changes once a day, and finding it reads every partition's key.
func (s *Store) keepSweeping(ctx context.Context) {
	for pause := time.Minute + rand.N(5*time.Minute); clock.Sleep(ctx, pause) == nil; pause = 6 * time.Hour {
		if err := s.sweep(ctx, s.believedTime); err != nil && ctx.Err() == nil {
			s.db.Log.Warn("expired history and receipts could not be deleted, and are left for the next try", "cause", err)
		}
	}
}

func (s *Store) sweep(ctx context.Context, now func() time.Time) error {
	first, since, err := s.retention(ctx)
	if err != nil {
		return err
	}
	// A deleted counter must never be written again, so history waits until the limit is an hour old and
	// every write that passed the last one is done.
	at := now()
	if at.Sub(since) >= time.Hour {
		err = s.sweepHistory(ctx, first)
	}
	return errors.Join(err, s.sweepReceipts(ctx, views.DayOf(at)))
}

func (s *Store) sweepHistory(ctx context.Context, first views.Day) (err error) {
	for _, t := range append(s.old.HistoryTables(), layout.EpisodeDays, layout.ContentDays, layout.EpisodeTags, layout.ContentTags, layout.Entries) {
		column := "bucket"
		if t == layout.Entries {
			column = "collection"
		}
		rows := s.db.Read(ctx, `SELECT DISTINCT `+column+` FROM `+s.db.Name(t)).Iter()
		for key := ""; err == nil && rows.Scan(&key); {
			if day := layout.DayOf(key); day > 0 && day < first {
				err = s.db.Bookkeeping(ctx, `DELETE FROM `+s.db.Name(t)+` WHERE `+column+` = ?`, key).Exec()
			}
		}
		if err = errors.Join(err, rows.Close()); err != nil {
			return err
		}
	}
	return nil
}

// sweepReceipts deletes the receipts that no key and no record can refer to. A record that is never settled
// keeps only the epochs of its own lanes.
func (s *Store) sweepReceipts(ctx context.Context, today views.Day) error {
	records, err := s.settler.Open(ctx)
	if err != nil {
		return err
	}
	kept := []views.Day{today - receiptDays}
	for _, r := range records {
		for day := views.DayOf(r.Recorded) - receiptDays; day <= views.DayOf(r.Recorded)+1; day++ {
			kept = append(kept, day)
		}
		progress, _ := r.Decode() // one that cannot be read names no lane
		for _, send := range progress.Sends {
			kept = append(kept, send.Lane.Epoch)
		}
	}
	slices.Sort(kept)
	kept = slices.DeleteFunc(slices.Compact(kept), func(day views.Day) bool { return day > today-receiptDays })

	rows := s.db.Bookkeeping(ctx, `SELECT bucket, epoch FROM `+s.db.Name(layout.Receipts)+` PER PARTITION LIMIT 1`).Iter()
	var from int
	for bucket := ""; err == nil && rows.Scan(&bucket, &from); {
		for _, day := range kept {
			if from < int(day) && err == nil {
				err = s.db.Bookkeeping(ctx, `DELETE FROM `+s.db.Name(layout.Receipts)+` WHERE bucket = ? AND epoch >= ? AND epoch < ?`, bucket, from, int(day)).Exec()
			}
			from = max(from, int(day)+1)
		}
	}
	return errors.Join(err, rows.Close())
}
