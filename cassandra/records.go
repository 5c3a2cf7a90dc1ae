package cassandra

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/cassandra/settle"
	"viewcount/internal/ground/batch"
)

const (
	// The backlog holds this many cells at most, each for less time than a record would stand.
	maxBacklog     = 400_000
	backlogTimeout = 12 * time.Hour
)

// An openWrite is a record, with the id that it is stored under.
type openWrite struct {
	id string
	layout.Record
}

func (w openWrite) cells() (n int) {
	for _, m := range w.Plan.Mutations {
		n += 1 + len(m.Cells)
	}
	return n
}

// A backlog holds the writes that were answered OUTCOME_UNKNOWN, and are not yet recorded.
type backlog struct {
	mu     sync.Mutex
	writes []openWrite
	cells  int
}

// record stores a write: once it returns nil, the write will be finished even if this server dies.
func (s *settler) record(ctx context.Context, w openWrite) error {
	text, err := w.Encode()
	if err == nil {
		err = s.store.bookkeeping(ctx, `INSERT INTO `+s.table+` (id, job) VALUES (?, ?)`, w.id, text).Exec()
	}
	if err == nil {
		s.open.Add(1)
		s.newWork.Store(true)
	}
	return err
}

// lookUp reports whether a write is recorded, and how far it has come.
func (s *settler) lookUp(ctx context.Context, id string) (recorded bool, progress settle.Progress, err error) {
	var text string
	var micros int64
	err = found(s.store.bookkeeping(ctx, `SELECT writetime(job), progress FROM `+s.table+` WHERE id = ?`, id).Scan(&micros, &text))
	if err == nil && text != "" {
		err = json.Unmarshal([]byte(text), &progress)
	}
	return micros != 0, progress, err
}

// postpone keeps a write that could not be recorded, so that its counts and its history still come to
// agree if this server outlives the fault. Nothing was promised for it, so it may be dropped.
func (s *settler) postpone(w openWrite) {
	b := &s.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cells+w.cells() <= maxBacklog {
		b.writes = append(b.writes, w)
		b.cells += w.cells()
	}
}

// recordBacklog is never called by two goroutines at once, so the front of the backlog is its own.
func (s *settler) recordBacklog(ctx context.Context) {
	for b := &s.backlog; ; {
		b.mu.Lock()
		writes := b.writes[:min(len(b.writes), 16)]
		b.mu.Unlock()
		if len(writes) == 0 || batch.Each(len(writes), len(writes), func(i int) error {
			if time.Since(writes[i].Due) > backlogTimeout {
				return nil
			}
			return s.record(ctx, writes[i])
		}) != nil {
			return
		}
		b.mu.Lock()
		for _, w := range writes {
			b.cells -= w.cells()
		}
		clear(b.writes[:len(writes)])
		b.writes = b.writes[len(writes):]
		b.mu.Unlock()
	}
}
