package settle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"viewcount/cassandra/layout"
	"viewcount/internal/ground/batch"
	"viewcount/internal/ground/clock"
	"viewcount/views/hold"
)

const (
	// settlePause is the shortest wait between two scans of the records.
	settlePause = 2 * time.Second
	// statementsAtOnce bounds what one call has in flight.
	statementsAtOnce = 32
)

// Options are a [Settler]'s settings.
type Options struct {
	Layout      layout.Layout
	Timeout     time.Duration // of one statement
	ResendAfter time.Duration
	// Now is a clock that all servers agree on, to within seconds.
	Now     func() time.Time
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// A Settler sends one server's writes, and finishes those that any server left open. It is safe for
// concurrent use.
type Settler struct {
	Options
	// Gate must stand before Write. It holds back what any server's job asks for.
	Gate hold.Gate

	tables   Tables
	id       string
	metrics  metrics
	logging  rate.Sometimes
	lanes    lanes
	backlog  backlog
	slots    slots
	presence presence
	open     atomic.Int64 // writes that are not settled
	oldest   atomic.Int64 // when the first of them was recorded, in Unix seconds
	newWork  atomic.Bool  // this server has recorded a write since the last scan

	nextAudit time.Time
}

// New returns a settler that does nothing in the background until Start.
func New(tables Tables, opts Options) *Settler {
	s := &Settler{Options: opts, tables: tables, id: uuid.NewString(), logging: rate.Sometimes{Interval: 30 * time.Second}}
	s.metrics = newMetrics(s)
	return s
}

// Start announces the server, and settles until stop is called. That makes a last try at recording the
// writes that are known to this server alone, so no other call may be running.
func (s *Settler) Start(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	// A job that has not seen this server is seen by it, before its first write.
	s.attend(ctx)
	var work sync.WaitGroup
	work.Go(func() { s.run(ctx) })
	work.Go(func() {
		for clock.Sleep(ctx, noticePoll) == nil {
			s.attend(ctx)
		}
	})
	return func() {
		cancel()
		work.Wait()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Timeout)
		defer cancel()
		s.RecordBacklog(ctx)
		_ = s.tables.Announce(ctx, s.id, nil) // if it fails, the notice expires
	}
}

// Stage bounds one stage of a write, leaving room for a second node after one that stalls.
func (s *Settler) Stage(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, s.Timeout*3/2)
}

// Decode returns the row's progress, which is zero if it has none.
func (r Row) Decode() (p Progress, err error) {
	if r.Progress != nil {
		err = json.Unmarshal([]byte(*r.Progress), &p)
	}
	return p, err
}

// An unreadableRecord is left for whoever can read it, and holds up no other.
type unreadableRecord struct {
	id    string
	cause error
}

func (e unreadableRecord) Error() string { return fmt.Sprintf("the record %q: %v", e.id, e.cause) }

func (s *Settler) run(ctx context.Context) {
	for pause := time.Duration(0); ctx.Err() == nil; _ = clock.Sleep(ctx, settlePause) {
		s.RecordBacklog(ctx)
		if pause -= settlePause; !s.newWork.Swap(false) && pause > 0 {
			continue
		}
		var err error
		if pause, err = s.SettleAll(ctx, s.Now()); err != nil && ctx.Err() == nil {
			s.logging.Do(func() { s.logFailure(err) })
		}
	}
}

func (s *Settler) logFailure(err error) {
	switch log := s.Log; {
	case errors.As(err, new(UnexplainedReceipt)):
		log.Error("Cassandra has lost a counter write, so an open write is left as it is", "cause", err)
	case errors.As(err, new(unreadableRecord)):
		log.Error("an open write cannot be read, and is left as it is", "cause", err)
	default:
		log.Warn("open writes cannot be settled until every replica answers", "cause", err)
	}
}

// SettleAll takes every recorded write as far as it can go now, and returns how long to wait before the
// next time. With nothing open, that is as long as another server's write would have to wait anyway.
func (s *Settler) SettleAll(ctx context.Context, now time.Time) (pause time.Duration, err error) {
	start := s.Now()
	rows, err := s.Open(ctx)
	if err != nil {
		return settlePause, err
	}
	pause = min(max(settlePause, 10*s.Now().Sub(start)), 10*time.Second)

	audit, quiet := !now.Before(s.nextAudit), AuditSpan
	oldest, open := now, int64(0)
	var due []Row
	for _, r := range rows {
		p, _ := r.Decode() // driving it raises the alarm
		if p.Settled.IsZero() {
			open, quiet, oldest = open+1, 0, earlier(oldest, r.Recorded)
		} else {
			quiet = min(quiet, now.Sub(p.Settled))
		}
		if audit || p.Settled.IsZero() {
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
		pause = max(pause, min(s.ResendAfter, s.nextAudit.Sub(now)))
	}
	if len(due) == 0 {
		return pause, nil
	}

	rules, err := s.rules(ctx)
	if err != nil {
		return settlePause, err
	}
	// Servers that go in different orders seldom meet on one write.
	rand.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
	// What stalled nodes hold up is abandoned, so that the next time reads fresh receipts.
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	return pause, batch.Each(len(due), 16, func(i int) error {
		_, err := s.drive(ctx, due[i], now.Add(s.Now().Sub(start)), rules)
		return err
	})
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func (s *Settler) rules(ctx context.Context) (Rules, error) {
	first, err := s.tables.FirstDay(ctx)
	return Rules{ResendAfter: s.ResendAfter, FirstDay: first, NewLane: func() layout.Lane { return newLane(s.Now()) }}, err
}

// Open returns the rows of all records, once it has recorded the intents of servers that are gone.
func (s *Settler) Open(ctx context.Context) ([]Row, error) {
	if err := s.adoptIntents(ctx); err != nil {
		return nil, err
	}
	return s.tables.Rows(ctx, "")
}
