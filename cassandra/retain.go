package cassandra

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"viewcount/views"
)

// receiptDays outlasts a lane (an hour), then a key (25 hours), then the audit of its job (26).
const receiptDays = 3

// Retain implements [views.Store].
func (s *Store) Retain(ctx context.Context, first views.Day) (views.Day, error) {
	for {
		stored, _, err := s.retention(ctx)
		if err != nil || stored >= first {
			return stored, err
		}
		moved, err := s.transact(ctx, `UPDATE `+s.cfg.name(metaTable)+` SET value = ? WHERE name = 'retention' IF value = ?`,
			strconv.Itoa(int(first)), strconv.Itoa(int(stored)))
		if err != nil || moved {
			return first, err
		}
	}
}

// retention returns the limit and when it was set.
func (s *Store) retention(ctx context.Context) (views.Day, time.Time, error) {
	var value string
	var micros int64
	err := s.record(ctx, `SELECT value, writetime(value) FROM `+s.cfg.name(metaTable)+` WHERE name = 'retention'`).Scan(&value, &micros)
	if err != nil {
		return 0, time.Time{}, fmt.Errorf("reading the retention limit: %w", err)
	}
	day, err := strconv.ParseInt(value, 10, 32)
	return views.Day(day), time.UnixMicro(micros), err
}

// sweepHistory deletes the days before the retention limit. A deleted counter must never be written
// again, so it waits until the limit is an hour old and every write that passed the last one is done.
func (s *Store) sweepHistory(ctx context.Context, now time.Time) error {
	first, since, err := s.retention(ctx)
	if err != nil || now.Sub(since) < time.Hour {
		return err
	}
	for _, t := range []table{historyTable, seriesTable} {
		buckets, err := s.partitions(ctx, t)
		for _, b := range buckets {
			if day, dayErr := strconv.Atoi(b[strings.LastIndexByte(b, '/')+1:]); err == nil && dayErr == nil && views.Day(day) < first {
				err = s.record(ctx, `DELETE FROM `+s.cfg.name(t)+` WHERE bucket = ?`, b).Exec()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sweepReceipts deletes the receipts that no key, and no job recorded since oldestJob, can refer to.
func (s *Store) sweepReceipts(ctx context.Context, oldestJob time.Time) (err error) {
	keep := int(views.DayOf(oldestJob)) - receiptDays
	rows := s.record(ctx, `SELECT bucket, epoch FROM `+s.cfg.name(receiptsTable)+` PER PARTITION LIMIT 1`).Iter()
	var epoch int
	for b := ""; err == nil && rows.Scan(&b, &epoch); {
		if epoch < keep {
			err = s.record(ctx, `DELETE FROM `+s.cfg.name(receiptsTable)+` WHERE bucket = ? AND epoch < ?`, b, keep).Exec()
		}
	}
	return errors.Join(err, rows.Close())
}
