package settle

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/internal/ground/batch"
	"viewcount/internal/ground/clock"
	"viewcount/views"
)

const (
	// DefaultMaxDeferred bounds the views that one server has accepted and not yet counted.
	DefaultMaxDeferred = 50_000
	// roomWait is how long a view waits for room among them.
	roomWait = time.Second
	// maxJournals bounds a server's journals. The views of further services are counted at once.
	maxJournals = 256
)

var errBacklogFull = views.Errorf(views.Unavailable, "too many deferred views are waiting to be counted, and nothing was written; send it again")

// deferrals are this server's own journals.
type deferrals struct {
	mu       sync.Mutex
	journals map[string]*ownJournal // by service
	waiting  int                    // views that are being appended, or are not yet counted
	room     chan struct{}          // closes when there are fewer
	// counting starts a journal's loop, and is nil until the settler is started.
	counting func(*ownJournal)
}

// An ownJournal keeps its rows in memory too. deferrals.mu guards them.
type ownJournal struct {
	*journal
	appending turnstile
	// unsure is the next row, if it may or may not be stored. No later one is stored before it is.
	unsure []views.Write
	next   int64
	first  int64 // of rows
	rows   []ownRow
	views  int
	wake   chan struct{}
}

type ownRow struct {
	writes []views.Write
	stored time.Time // by the monotonic clock
}

// journalOf returns nil if the service's views cannot be deferred.
func (s *Settler) journalOf(service string) *ownJournal {
	d := &s.deferrals
	d.mu.Lock()
	defer d.mu.Unlock()
	j := d.journals[service]
	if j != nil || len(d.journals) == maxJournals || s.tables.Claiming() {
		return j
	}
	j = &ownJournal{journal: s.newJournal(s.server, service), appending: newTurnstile(), wake: make(chan struct{}, 1)}
	j.row = func(_ context.Context, seq int64) ([]views.Write, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if i := seq - j.first; i >= 0 && i < int64(len(j.rows)) {
			return j.rows[i].writes, nil
		}
		return nil, nil
	}
	if d.journals[service] = j; d.counting != nil {
		d.counting(j)
	}
	return j
}

// reserve takes room for n views, or gives it back if n is negative.
func (s *Settler) reserve(n int) bool {
	d := &s.deferrals
	for expiry := (<-chan time.Time)(nil); ; {
		d.mu.Lock()
		fits, room := n < 0 || d.waiting == 0 || d.waiting+n <= s.MaxDeferred, d.room
		if fits {
			d.waiting += n
		}
		if n < 0 {
			close(d.room)
			d.room = make(chan struct{})
		}
		if d.mu.Unlock(); fits {
			return true
		}
		if expiry == nil {
			expiry = time.After(roomWait)
		}
		select {
		case <-room:
		case <-expiry:
			return false
		}
	}
}

// accept stores views as the journal's next row.
func (j *ownJournal) accept(ctx context.Context, writes []views.Write) views.Result {
	if !j.reserve(len(writes)) {
		return views.Result{Err: errBacklogFull}
	}
	ctx, cancel := j.Stage(ctx)
	defer cancel()
	defer j.appending.lock()()
	err := errors.Join(ctx.Err(), j.enrol(ctx, j.service))
	if err == nil {
		err = j.storeUnsure(ctx)
	}
	if err == nil {
		j.unsure = writes
		if err = j.storeUnsure(ctx); err == nil {
			return views.Result{Outcome: views.Accepted}
		}
		if !errors.Is(err, ErrRefused) {
			j.rouse()
			return views.Result{Err: views.PerhapsWritten(err)}
		}
		j.unsure = nil
	}
	j.reserve(-len(writes))
	return views.Result{Err: views.NotWritten(err)}
}

// storeUnsure is called with j.appending held.
func (j *ownJournal) storeUnsure(ctx context.Context) error {
	if j.unsure == nil {
		return nil
	}
	if err := j.tables.Append(ctx, j.segment(j.next), j.next, layout.EncodeViews(j.unsure)); err != nil {
		return err
	}
	j.deferrals.mu.Lock()
	j.rows, j.views = append(j.rows, ownRow{j.unsure, time.Now()}), j.views+len(j.unsure)
	j.deferrals.mu.Unlock()
	j.next, j.unsure = j.next+1, nil
	j.rouse()
	return nil
}

func (j *ownJournal) rouse() {
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

// due returns how long the next batch may still gather. It is false if there is nothing to count.
func (j *ownJournal) due() (time.Duration, bool) {
	j.deferrals.mu.Lock()
	defer j.deferrals.mu.Unlock()
	if len(j.rows) == 0 {
		return 0, false
	}
	if j.views >= viewsPerBatch {
		return 0, true
	}
	return j.DeferWindow - time.Since(j.rows[0].stored), true
}

// forget drops the rows that are counted.
func (j *ownJournal) forget() {
	freed := 0
	j.deferrals.mu.Lock()
	for j.at != nil && j.first < j.at.low() && len(j.rows) > 0 {
		freed, j.rows[0] = freed+len(j.rows[0].writes), ownRow{}
		j.rows, j.first = j.rows[1:], j.first+1
	}
	j.views -= freed
	j.deferrals.mu.Unlock()
	if freed > 0 {
		j.reserve(-freed)
	}
}

// keepCounting runs until ctx ends. A batch that has begun is not cut short.
func (j *ownJournal) keepCounting(ctx context.Context) {
	for ctx.Err() == nil {
		wait, busy := j.due()
		var err error
		if !busy {
			unlock := j.appending.lock()
			err = j.storeUnsure(ctx)
			unlock()
			wait = time.Hour
		}
		if err == nil && wait > 0 {
			select {
			case <-ctx.Done():
			case <-j.wake:
			case <-time.After(wait):
			}
			continue
		}
		if err == nil {
			busy, err = j.step(context.WithoutCancel(ctx))
			j.forget()
		}
		if err != nil && !errors.Is(err, errUndecided) && ctx.Err() == nil {
			j.logging.Do(func() {
				j.Log.Warn("deferred views cannot be counted for now, and wait in their journal", "cause", err)
			})
		}
		if err != nil || !busy { // a step that found nothing did no I/O, and could spin
			_ = clock.Sleep(ctx, 5*leftoverPause)
		}
	}
}

// CountDeferred counts all that this server has accepted. Nothing else may be counting it.
func (s *Settler) CountDeferred(ctx context.Context) error {
	journals := s.ownJournals()
	return batch.Each(len(journals), 8, func(i int) error {
		defer journals[i].forget()
		return errors.Join(journals[i].storeUnsure(ctx), journals[i].drain(ctx))
	})
}

func (s *Settler) ownJournals() []*ownJournal {
	s.deferrals.mu.Lock()
	defer s.deferrals.mu.Unlock()
	return slices.Collect(maps.Values(s.deferrals.journals))
}

// deferredAge is how long the oldest view has waited that this server has accepted.
func (s *Settler) deferredAge() (age time.Duration) {
	s.deferrals.mu.Lock()
	defer s.deferrals.mu.Unlock()
	for _, j := range s.deferrals.journals {
		if len(j.rows) > 0 {
			age = max(age, time.Since(j.rows[0].stored))
		}
	}
	return age
}
