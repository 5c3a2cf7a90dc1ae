package embedded

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/views"
)

// Write implements [views.Writer]. Counts, history, keys, viewers and records land together or not at all.
// That is as cheap as a journal would be, so a deferred write is counted at once.
func (s *Store) Write(ctx context.Context, service string, writes []views.Write) []views.Result {
	results, leave := s.gate.Enter(service, writes)
	defer leave()
	if err := s.write(ctx, service, writes, results); err != nil {
		return slices.Repeat([]views.Result{{Err: err}}, len(writes))
	}
	return results
}

// Follow implements [views.Barrier]. No write is ever open.
func (*Store) Follow(string, views.Selection) views.Look {
	return func(context.Context, ...string) (views.Unsettled, error) { return views.Unsettled{}, nil }
}

// Hold implements [views.Barrier].
func (s *Store) Hold(ctx context.Context, service string, contents []string, d time.Duration, read func(context.Context) error) (bool, error) {
	h := s.gate.Hold(service, contents, d)
	<-h.Drained()
	err := read(ctx)
	return h.End(), err
}

func (s *Store) write(ctx context.Context, service string, writes []views.Write, results []views.Result) error {
	if err := s.Ping(ctx); views.CodeOf(err) != "" {
		return err
	}
	b := s.db.NewBatch()
	defer func() { _ = b.Close() }()

	deltas := make([]views.Delta, 0, len(writes))
	for i, w := range writes {
		var err error
		if results[i].Held == nil {
			if results[i], err = s.admit(b, w); err != nil {
				return views.NotWritten(err)
			}
		}
		if results[i].Outcome == views.Counted {
			deltas = append(deltas, w.Deltas...)
		}
	}
	if err := setEntries(b, views.Trail(service), views.Records(writes, func(i int) bool { return results[i].Outcome == views.Counted })); err != nil {
		return views.NotWritten(err)
	}
	if b.Empty() && len(deltas) == 0 {
		return nil
	}
	counts, err := s.apply(b, service, views.Combine(deltas, views.AsIs))
	if err != nil {
		return views.NotWritten(err)
	}
	// The log is ordered, so syncing a later record makes the batch durable.
	if err := s.db.LogData(nil, pebble.Sync); err != nil {
		return views.PerhapsWritten(err)
	}
	for i, w := range writes {
		if results[i].Outcome == views.Counted && len(w.Deltas) == 1 && w.Deltas[0].Episode != "" {
			at, _ := slices.BinarySearchFunc(counts, w.Deltas[0].Key, func(c views.Count, k views.Key) int { return c.Compare(k) })
			results[i].Count = &counts[at].Views
		}
	}
	return nil
}

// apply adds combined deltas to the batch and makes it visible, without waiting for the disk. It
// returns the episodes' new counts, in order of key.
func (s *Store) apply(b *pebble.Batch, service string, deltas []views.Delta) ([]views.Count, error) {
	episodeChanges := views.Combine(deltas, views.WithoutSlot)
	contentChanges := views.Combine(episodeChanges, views.WithoutEpisode)
	serviceChange := views.Combine(contentChanges, views.WithoutKey)
	// A repair's delta names no episode, or no content either.
	episodeChanges = slices.DeleteFunc(episodeChanges, func(d views.Delta) bool { return d.Episode == "" })
	contentChanges = slices.DeleteFunc(contentChanges, func(d views.Delta) bool { return d.Content == "" })
	changes, counts := slices.Concat(episodeChanges, contentChanges, serviceChange), make([]views.Count, len(episodeChanges))
	if err := cmp.Or(mergeDays(b, service, deltas), countRemovals(b, service, deltas)); err != nil {
		return nil, err
	}
	episodes, contents := in(countTable).id(service), in(totalTable).id(service)
	keyAt := func(i int) key {
		switch d := changes[i]; {
		case d.Episode != "":
			return episodes.episode(d.Key)
		case d.Content != "":
			return contents.id(d.Content)
		default:
			return in(serviceTable).id(service)
		}
	}

	// Counts are replaced and not merged, so that reading a hot one costs what a cold one does.
	s.mu.Lock()
	defer s.mu.Unlock()
	numbers, err := s.numbers(len(changes), keyAt)
	var value []byte
	for i := range numbers {
		numbers[i] += changes[i].By
		value = binary.AppendVarint(value[:0], numbers[i])
		err = cmp.Or(err, b.Set(keyAt(i), value, nil))
	}
	if err == nil {
		err = b.Commit(pebble.NoSync)
	}
	if err != nil {
		return nil, err
	}
	s.cache.set(numbers, keyAt)
	for _, w := range s.watchers[service] {
		w.note(deltas)
	}
	for i := range counts {
		counts[i] = views.Count{Key: changes[i].Key, Views: numbers[i]}
	}
	return counts, nil
}
