package embedded

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/views"
)

// Write implements [views.Store]. Counts, history, keys and viewers land together or not at all.
func (s *Store) Write(service string, writes []*views.Write) {
	if err := s.write(service, writes); err != nil {
		for _, w := range writes {
			w.Result = views.Result{Err: err}
		}
	}
}

func (s *Store) write(service string, writes []*views.Write) error {
	if err := s.Ping(context.Background()); views.CodeOf(err) != "" {
		return err
	}
	b := s.db.NewBatch()
	defer func() { _ = b.Close() }()

	var deltas []views.Delta
	for _, w := range writes {
		if err := s.admit(b, w); err != nil {
			return views.NotWritten(err)
		}
		if w.Outcome == views.Counted {
			deltas = append(deltas, w.Deltas...)
		}
	}
	if b.Empty() && len(deltas) == 0 {
		return nil
	}
	if err := s.apply(b, service, views.Sum(deltas)); err != nil {
		return views.NotWritten(err)
	}
	// The log is ordered, so syncing a later record makes the batch durable.
	if err := s.db.LogData(nil, pebble.Sync); err != nil {
		return views.PerhapsWritten(err)
	}
	return nil
}

// admit sets w's result and, if it counts, adds its key and viewer to the batch.
func (s *Store) admit(b *pebble.Batch, w *views.Write) error {
	if w.Once != nil {
		payload, err := s.payloadOf(w)
		switch {
		case err != nil:
			return err
		case bytes.Equal(payload, w.Once.Payload[:]):
			w.Outcome = views.AlreadyApplied
		case payload != nil:
			w.Err = views.ErrKeyReused
		}
		if payload != nil || w.Once.Probe {
			return nil
		}
	}
	if w.Viewer != nil {
		if seen, err := s.seen(w); seen || err != nil {
			w.Outcome = views.RepeatView
			return err
		}
		until := binary.AppendVarint(nil, w.Viewer.Until.UnixMilli())
		if err := b.Set(in(viewerTable).hour(views.SlotOf(w.Viewer.Until).Hour()).hash(w.Viewer.Hash), until, nil); err != nil {
			return err
		}
	}
	w.Outcome = views.Counted
	if w.Once == nil {
		return nil
	}
	return b.Set(in(onceTable).day(keyExpiry(w)).hash(w.Once.Key), w.Once.Payload[:], nil)
}

func keyExpiry(w *views.Write) views.Day {
	if w.Once.Forever {
		return forever
	}
	return views.DayOf(w.Now.Add(views.KeyLifetime))
}

// payloadOf returns the payload that w's key was first used with, or nil.
func (s *Store) payloadOf(w *views.Write) ([]byte, error) {
	first := views.DayOf(w.Now)
	if w.Once.Forever {
		first = forever
	}
	for day := keyExpiry(w); day >= first; day-- {
		if payload, err := s.get(in(onceTable).day(day).hash(w.Once.Key)); payload != nil || err != nil {
			return payload, err
		}
	}
	return nil, nil
}

func (s *Store) seen(w *views.Write) (bool, error) {
	for hour := views.SlotOf(w.Viewer.Until).Hour(); hour >= views.SlotOf(w.Now).Hour(); hour-- {
		until, err := s.get(in(viewerTable).hour(hour).hash(w.Viewer.Hash))
		if seen := number(until) > w.Now.UnixMilli(); seen || err != nil {
			return seen, err
		}
	}
	return false, nil
}

// apply adds the sums to the batch and makes it visible, without waiting for the disk.
func (s *Store) apply(b *pebble.Batch, service string, sums views.Sums) (err error) {
	var value []byte
	for _, row := range sums.History {
		k := in(historyTable).hour(row.Hour).id(service).episode(row.Key)
		if row.Episode == "" {
			k = in(seriesTable).day(row.Hour.Day()).id(service).id(row.Content).hour(row.Hour)
		}
		value = (*quarters)(&row.Quarters).appendTo(value[:0])
		err = errors.Join(err, b.Merge(k, value, nil))
	}

	changes := withTotals(sums.Counts)
	counts, totals := in(countTable).id(service), in(totalTable).id(service)
	keyAt := func(i int) key {
		if changes[i].Episode == "" {
			return totals.id(changes[i].Content)
		}
		return counts.episode(changes[i].Key)
	}
	// Counts are replaced and not merged, so that reading a hot one costs what a cold one does.
	s.mu.Lock()
	defer s.mu.Unlock()
	numbers, readErr := s.numbers(len(changes), keyAt)
	for i := range numbers {
		numbers[i] += changes[i].Views
		value = binary.AppendVarint(value[:0], numbers[i])
		err = errors.Join(err, b.Set(keyAt(i), value, nil))
	}
	if err = errors.Join(err, readErr); err == nil {
		err = b.Commit(pebble.NoSync)
	}
	if err == nil {
		s.memory.update(numbers, keyAt)
	}
	return err
}

// withTotals appends to counts, which are in order of key, each content's sum under an empty episode id.
func withTotals(counts []views.Count) []views.Count {
	all := counts
	for i, count := range counts {
		if i == 0 || count.Content != counts[i-1].Content {
			all = append(all, views.Count{Key: views.Key{Content: count.Content}})
		}
		all[len(all)-1].Views += count.Views
	}
	return all
}
