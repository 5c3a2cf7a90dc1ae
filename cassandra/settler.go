package cassandra

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"viewcount/cassandra/layout"
	"viewcount/cassandra/settle"
	"viewcount/internal/ground/batch"
)

// settlePause is the shortest wait between two scans of the records.
const settlePause = 2 * time.Second

// A settler keeps the records of open writes and finishes them, whichever server left them.
type settler struct {
	store   *Store
	table   string
	metrics settlerMetrics
	logging rate.Sometimes
	backlog backlog
	open    atomic.Int64 // writes that are not settled
	oldest  atomic.Int64 // when the first of them was recorded, in Unix seconds
	newWork atomic.Bool  // this server has recorded a write since the last scan

	nextAudit time.Time
}

func newSettler(store *Store) *settler {
	s := &settler{store: store, table: store.cfg.name(layout.Unsettled), logging: rate.Sometimes{Interval: 30 * time.Second}}
	s.metrics = newSettlerMetrics(s)
	return s
}

// A recordRow is a record without its plan, which is read only when there is work to do.
type recordRow struct {
	id       string
	recorded time.Time
	text     *string // of the progress, for comparing in a transaction
	progress settle.Progress
	err      error // why the progress cannot be read
}

// An unreadableRecord is left for whoever can read it, and holds up no other.
type unreadableRecord struct {
	id    string
	cause error
}

func (e unreadableRecord) Error() string { return fmt.Sprintf("the record %q: %v", e.id, e.cause) }

func (s *settler) run(ctx context.Context) {
	for next := time.Now(); ctx.Err() == nil; _ = sleep(ctx, settlePause) {
		s.recordBacklog(ctx)
		if !s.newWork.Swap(false) && time.Now().Before(next) {
			continue
		}
		pause, err := s.settleAll(ctx, time.Now())
		next = time.Now().Add(pause - settlePause)
		if err != nil && ctx.Err() == nil {
			s.logging.Do(func() { s.logFailure(err) })
		}
	}
}

func (s *settler) logFailure(err error) {
	switch log := s.store.cfg.Log; {
	case errors.As(err, new(settle.UnexplainedReceipt)):
		log.Error("Cassandra has lost a counter write, so an open write is left as it is", "cause", err)
	case errors.As(err, new(unreadableRecord)):
		log.Error("an open write cannot be read, and is left as it is", "table", s.table, "cause", err)
	default:
		log.Warn("open writes cannot be settled until every replica answers", "cause", err)
	}
}

// settleAll takes every recorded write as far as it can go now, and returns how long to wait before the
// next time. With nothing open, that is as long as another server's write would have to wait anyway.
func (s *settler) settleAll(ctx context.Context, now time.Time) (pause time.Duration, err error) {
	start := time.Now()
	rows, err := s.scan(ctx)
	if err != nil {
		return settlePause, err
	}
	pause = min(max(settlePause, 10*time.Since(start)), 10*time.Second)

	audit, quiet := !now.Before(s.nextAudit), settle.AuditSpan
	oldest, open := now, int64(0)
	var due []recordRow
	for _, r := range rows {
		if r.progress.Settled.IsZero() {
			open, quiet, oldest = open+1, 0, earlier(oldest, r.recorded)
		} else {
			quiet = min(quiet, now.Sub(r.progress.Settled))
		}
		if audit || r.progress.Settled.IsZero() {
			due = append(due, r)
		}
	}
	s.open.Store(open)
	s.oldest.Store(oldest.Unix() * min(open, 1))
	// Late deliveries grow rarer with time, and so do the audits.
	if next := now.Add(min(max(quiet/10, 5*time.Second), 5*time.Minute)); audit || next.Before(s.nextAudit) {
		s.nextAudit = next
	}
	if open == 0 {
		pause = max(pause, min(s.store.cfg.ResendAfter, s.nextAudit.Sub(now)))
	}
	if len(due) == 0 {
		return pause, nil
	}

	rules := settle.Rules{ResendAfter: s.store.cfg.ResendAfter, NewLane: newLane}
	if rules.FirstDay, _, err = s.store.retention(ctx); err != nil {
		return settlePause, err
	}
	// Servers that go in different orders seldom meet on one write.
	rand.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
	// What stalled nodes hold up is abandoned, so that the next time reads fresh receipts.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return pause, batch.Each(len(due), 16, func(i int) error {
		return s.drive(ctx, due[i], now.Add(time.Since(start)), rules)
	})
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func (s *settler) scan(ctx context.Context) (rows []recordRow, err error) {
	it := s.store.bookkeeping(ctx, `SELECT id, writetime(job), progress FROM `+s.table).Iter()
	for {
		var r recordRow
		var micros int64
		if !it.Scan(&r.id, &micros, &r.text) {
			return rows, it.Close()
		}
		if r.recorded = time.UnixMicro(micros); r.text != nil {
			r.err = json.Unmarshal([]byte(*r.text), &r.progress)
		}
		if micros != 0 && !strings.HasPrefix(r.id, decoyPrefix) {
			rows = append(rows, r)
		}
	}
}
