package embedded

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/views"
)

// iterate calls read with an iterator over [low, high), and reports a failure of either.
func (s *Store) iterate(low, high key, read func(*pebble.Iterator) error) error {
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: low, UpperBound: high})
	if err != nil {
		return err
	}
	return errors.Join(read(it), it.Close())
}

// numbers reads n counts or totals, and 0 for each that is absent. A key need last only until the next.
func (s *Store) numbers(n int, keyAt func(i int) key) ([]int64, error) {
	values := make([]int64, n)
	missing, era := s.memory.recall(values, keyAt)
	if missing == nil {
		return values, nil
	}
	err := s.iterate(nil, nil, func(it *pebble.Iterator) error {
		for _, i := range missing {
			if it.SeekPrefixGE(keyAt(i)) {
				values[i] = number(it.Value())
			} else if err := it.Error(); err != nil {
				return err // the next seek would clear it
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.memory.learn(values, keyAt, missing, era)
	return values, nil
}

// Counts implements [views.Store].
func (s *Store) Counts(_ context.Context, service string, keys []views.Key) ([]int64, error) {
	prefix := in(countTable).id(service)
	return s.numbers(len(keys), func(i int) key { return prefix.episode(keys[i]) })
}

// Totals implements [views.Store].
func (s *Store) Totals(_ context.Context, service string, contents []string) ([]int64, error) {
	prefix := in(totalTable).id(service)
	return s.numbers(len(contents), func(i int) key { return prefix.id(contents[i]) })
}

// Scan implements [views.Store].
func (s *Store) Scan(_ context.Context, service, content string, after views.Key, limit int) (counts []views.Count, err error) {
	low := in(countTable).id(service)
	ids := len(low)
	if content != "" {
		low = low.id(content)
	}
	high := low.end()
	below := high
	if after != (views.Key{}) {
		below = in(countTable).id(service).episode(after)
	}
	err = s.iterate(low, high, func(it *pebble.Iterator) error {
		for ok := it.SeekLT(below); ok && len(counts) < limit; ok = it.Prev() {
			counts = append(counts, views.Count{Key: episodeOf(it.Key()[ids:]), Views: number(it.Value())})
		}
		return nil
	})
	return counts, err
}

// Services implements [views.Store].
func (s *Store) Services(context.Context) (services []string, err error) {
	err = s.iterate(in(totalTable), in(totalTable+1), func(it *pebble.Iterator) error {
		for ok := it.First(); ok; {
			service, _, _ := bytes.Cut(it.Key()[1:], []byte{0})
			services = append(services, string(service))
			ok = it.SeekGE(in(totalTable).id(string(service)).end())
		}
		return nil
	})
	return services, err
}

// History implements [views.Store].
func (s *Store) History(ctx context.Context, service string, span views.Span, from, to views.Hour, yield func(views.Key, views.Hour, views.Quarters)) error {
	return s.iterate(in(historyTable).hour(from), in(historyTable).hour(max(from, to)), func(it *pebble.Iterator) error {
		for hour := from; hour < to && ctx.Err() == nil && it.Error() == nil; hour++ {
			low := in(historyTable).hour(hour).id(service)
			ids, high := len(low), low.end()
			if span != (views.Span{}) {
				low, high = low.episode(span.Low), in(historyTable).hour(hour).id(service).episode(span.High).end()
			}
			for ok := it.SeekGE(low); ok && bytes.Compare(it.Key(), high) < 0; ok = it.Next() {
				yield(episodeOf(it.Key()[ids:]), hour, views.Quarters(quartersOf(it.Value())))
			}
		}
		return ctx.Err()
	})
}

// ContentHistory implements [views.Store].
func (s *Store) ContentHistory(_ context.Context, service, content string, from, to views.Hour, yield func(views.Hour, views.Quarters)) error {
	return s.iterate(in(seriesTable), in(seriesTable+1), func(it *pebble.Iterator) error {
		for day := from.Day(); day.Hour() < to && it.Error() == nil; day++ {
			prefix := in(seriesTable).day(day).id(service).id(content)
			for ok := it.SeekGE(prefix); ok && bytes.HasPrefix(it.Key(), prefix); ok = it.Next() {
				if hour := views.Hour(binary.BigEndian.Uint32(it.Key()[len(prefix):])); hour >= from && hour < to {
					yield(hour, views.Quarters(quartersOf(it.Value())))
				}
			}
		}
		return nil
	})
}
