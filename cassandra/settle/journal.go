package settle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/internal/ground/clock"
	"viewcount/views"
)

const (
	// viewsPerBatch bounds a journal's batch, which Cassandra applies to one partition in one step.
	viewsPerBatch = 4096
	// A batch that fails may be too large for a struggling cluster, so the next is half its size, down to this.
	leastViewsPerBatch = 64
	// A segment is one partition. It is deleted whole once it is counted, and never read again.
	rowsPerSegment = 1024
	// leftoverPause is the wait for the rivals, or the hold, that kept some views out of a batch.
	leftoverPause = 100 * time.Millisecond
)

// A journal is one server's deferred views of one service, in rows that are numbered from 0 without a gap.
// Any server may count it. Each batch is named in the journal's cursor by compare-and-set before it is sealed,
// so the batch's commit moves the cursor, and two that read the same views cannot both be sealed.
type journal struct {
	*Settler
	service, name string
	// row returns nil past the end.
	row func(ctx context.Context, seq int64) ([]views.Write, error)

	// at and stored are the cursor, or at is nil if it must be read again.
	at     *position
	stored []byte
}

// The JSON of the next two is a stored format.

// A position is how far a journal is counted: up to a row, but for some views, each a row and a place in it.
type position struct {
	Next int64      `json:"next"`
	Left [][2]int64 `json:"left,omitempty"`
}

// A cursor stands at After if its batch is committed, and otherwise at Before.
type cursor struct {
	Before position `json:"before"`
	After  position `json:"after"`
	Batch  []byte   `json:"batch"`
}

// low is the first row with a view that is not counted.
func (p position) low() int64 {
	if len(p.Left) > 0 {
		return p.Left[0][0]
	}
	return p.Next
}

// newJournal returns a journal that reads its rows from the store.
func (s *Settler) newJournal(server uint64, service string) *journal {
	j := &journal{Settler: s, service: service, name: "journal " + layout.ServerName(server)}
	j.row = func(ctx context.Context, seq int64) ([]views.Write, error) {
		row, err := s.tables.JournalRow(ctx, j.segment(seq), seq)
		if row == nil {
			return nil, err
		}
		return layout.DecodeViews(row)
	}
	return j
}

func (j *journal) cursors() views.Collection {
	return views.Collection{Service: j.service, Name: j.name}
}

func (j *journal) segment(seq int64) string {
	return j.service + "\x00" + j.name + " " + strconv.FormatInt(seq/rowsPerSegment, 10)
}

var errUndecided = errors.New("a batch of the journal is under way")

// load reads the cursor. Its position is the one before the batch if it fails with errUndecided.
func (j *journal) load(ctx context.Context) (position, error) {
	values, err := j.tables.GetEntries(ctx, j.cursors(), []string{"cursor"})
	if err != nil {
		return position{}, err
	}
	var c cursor
	if j.stored = values[0]; j.stored == nil {
		return position{}, nil
	}
	if err := json.Unmarshal(j.stored, &c); err != nil || len(c.Batch) != len(views.Hash{}) {
		return position{}, j.unreadable(j.name, fmt.Errorf("its cursor is %q", j.stored))
	}
	switch f := j.fateOf(ctx, layout.BatchOf(views.Hash(c.Batch))); {
	case f.err != nil:
		return c.Before, f.err
	case f.state == undecided:
		return c.Before, errUndecided
	case f.state == void:
		return c.Before, nil
	}
	return c.After, nil
}

// gather returns the next batch's views, where each is, and the row after the last that it read.
func (j *journal) gather(ctx context.Context, limit int) (writes []views.Write, places [][2]int64, next int64, err error) {
	var row []views.Write
	for i, p := range j.at.Left {
		if i == 0 || p[0] != j.at.Left[i-1][0] {
			if row, err = j.row(ctx, p[0]); err != nil || row == nil {
				j.at = nil // another server may have counted it, and deleted the row
				return nil, nil, 0, errors.Join(err, errUndecided)
			}
		}
		writes, places = append(writes, row[p[1]]), append(places, p)
	}
	for next = j.at.Next; len(writes) < limit; next++ {
		if row, err = j.row(ctx, next); row == nil {
			break
		}
		for i, w := range row {
			writes, places = append(writes, w), append(places, [2]int64{next, int64(i)})
		}
	}
	return writes, places, next, err
}

// step counts one batch, and reports whether there was any view to count.
func (j *journal) step(ctx context.Context) (busy bool, err error) {
	if j.at == nil {
		at, err := j.load(ctx)
		if err != nil {
			return true, err
		}
		j.at = &at
	}
	limit := int(j.batchLimit.Load())
	writes, places, next, err := j.gather(ctx, limit)
	if len(writes) == 0 || err != nil {
		return err != nil, err
	}
	if err := j.undate(ctx, writes); err != nil {
		return true, err
	}
	c, left := cursor{Before: *j.at, After: position{Next: next}}, make([]bool, len(writes))
	j.at = nil
	// The last row may go past the limit. Its rest is left for the next batch.
	limit, full, began := min(limit, len(writes)), len(writes) >= limit, time.Now()
	writes, rest := writes[:limit], places[limit:]
	results, leave := j.Gate.Enter(j.service, writes)
	defer leave()
	landed, err := j.count(ctx, j.service, writes, results, func(ctx context.Context, id layout.BatchID) error {
		for i, r := range results {
			if left[i] = r.Held != nil || r.Err != nil && !errors.Is(r.Err, views.ErrKeyReused); left[i] {
				c.After.Left = append(c.After.Left, places[i])
			}
		}
		c.After.Left = append(c.After.Left, rest...)
		hash := id.Hash()
		c.Batch = hash[:]
		old := j.stored
		j.stored, _ = json.Marshal(c) // it holds nothing that can fail
		swapped, err := j.tables.SwapEntry(ctx, j.cursors(), "cursor", old, j.stored)
		if !swapped && err == nil {
			return errUndecided
		}
		return err
	})
	if err != nil {
		j.batchLimit.Store(int64(max(limit/2, leastViewsPerBatch)))
		return true, err
	}
	// A small batch, such as another journal's, says nothing of what the cluster can take.
	if full && time.Since(began) < j.Timeout {
		j.batchLimit.Store(int64(min(2*limit, viewsPerBatch)))
	}
	for i, r := range results {
		if !left[i] {
			j.metrics.countDeferred(r)
		}
	}
	if landed {
		j.at = &c.After
	}
	for seq := c.Before.low(); seq/rowsPerSegment < c.After.low()/rowsPerSegment; seq += rowsPerSegment {
		_ = j.tables.DeleteSegment(ctx, j.segment(seq)) // if it fails, the rows only take room
	}
	if len(c.After.Left) > len(rest) {
		err = clock.Sleep(ctx, leftoverPause)
	}
	return true, err
}

// undate is for a journal that waited for weeks: a day that has expired must stay unused.
func (j *journal) undate(ctx context.Context, writes []views.Write) error {
	if views.DayOf(j.Now())-views.DayOf(writes[0].Now) < views.MinHistoryDays/2 {
		return nil
	}
	first, err := j.tables.FirstDay(ctx)
	for _, w := range writes {
		if w.Deltas[0].Slot < first.Slot() {
			w.Deltas[0].Slot = views.Undated
		}
	}
	return err
}

// drain counts all of the journal.
func (j *journal) drain(ctx context.Context) error {
	for {
		switch busy, err := j.step(ctx); {
		case errors.Is(err, errUndecided):
			if err := clock.Sleep(ctx, leftoverPause); err != nil {
				return err
			}
		case !busy || err != nil:
			return err
		}
	}
}

// discard deletes the last segment of a journal that is drained. The cursor stays, for an owner that wakes.
func (j *journal) discard(ctx context.Context) error {
	return j.tables.DeleteSegment(ctx, j.segment(j.at.Next))
}

// end returns the row after the journal's last, which is from or later.
func (j *journal) end(ctx context.Context, from int64) (int64, error) {
	for stride := int64(1); ; {
		switch row, err := j.tables.JournalRow(ctx, j.segment(from+stride-1), from+stride-1); {
		case err != nil || row == nil && stride == 1:
			return from, err
		case row != nil:
			from, stride = from+stride, stride*2
		default:
			stride = max(stride/4, 1)
		}
	}
}

// followJournals returns a function that reports whether the service's journals are counted, or on record, as
// far as they went at its first call.
func (s *Settler) followJournals(service string) func(context.Context) (bool, error) {
	var ends map[*journal]int64
	return func(ctx context.Context) (bool, error) {
		if ends == nil {
			owners, err := s.owners(ctx)
			if err != nil {
				return false, err
			}
			ends = map[*journal]int64{}
			for _, o := range owners {
				if slices.Contains(o.Journals, service) {
					ends[s.newJournal(o.Server, service)] = -1
				}
			}
		}
		for j, end := range ends {
			at, err := j.load(ctx)
			if errors.Is(err, errUndecided) {
				err = nil
			}
			if end < 0 && err == nil {
				end, err = j.lastEnd(ctx, at)
			}
			if err != nil {
				return false, err
			}
			if ends[j] = end; at.low() >= end {
				delete(ends, j)
			}
		}
		return len(ends) == 0, nil
	}
}

// lastEnd is end, made again if the cursor has left its segment, whose rows may have gone meanwhile.
func (j *journal) lastEnd(ctx context.Context, at position) (int64, error) {
	for {
		end, err := j.end(ctx, at.Next)
		now, loadErr := j.load(ctx)
		if loadErr != nil && !errors.Is(loadErr, errUndecided) {
			return 0, loadErr
		}
		if err != nil || now.Next/rowsPerSegment == at.Next/rowsPerSegment {
			return max(end, now.Next), err
		}
		at = now
	}
}
