package settle

import (
	"context"
	"sync"
	"time"

	"viewcount/cassandra/layout"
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
func (s *Settler) record(ctx context.Context, w openWrite) error {
	err := s.tables.PutRecord(ctx, w.id, w.Encode())
	if err == nil {
		s.open.Add(1)
		s.newWork.Store(true)
	}
	return err
}

// lookUp reports whether a write is recorded, and how far it has come.
func (s *Settler) lookUp(ctx context.Context, id string) (recorded bool, progress Progress, err error) {
	rows, err := s.tables.Rows(ctx, id)
	if len(rows) == 0 {
		return false, progress, err
	}
	progress, err = rows[0].Decode()
	return true, progress, err
}

func (b *backlog) empty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.writes) == 0
}

// postpone keeps a write that could not be recorded, so that its counts and its history still come to
// agree if this server outlives the fault. Nothing was promised for it, so it may be dropped.
func (s *Settler) postpone(w openWrite) {
	b := &s.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.cells+w.cells() <= maxBacklog {
		b.writes = append(b.writes, w)
		b.cells += w.cells()
	}
}

// RecordBacklog is never called by two goroutines at once, so the front of the backlog is its own.
func (s *Settler) RecordBacklog(ctx context.Context) {
	for b := &s.backlog; ; {
		b.mu.Lock()
		writes := b.writes[:min(len(b.writes), 16)]
		b.mu.Unlock()
		if len(writes) == 0 || batch.Each(len(writes), len(writes), func(i int) error {
			if s.Now().Sub(writes[i].Due) > backlogTimeout {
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
