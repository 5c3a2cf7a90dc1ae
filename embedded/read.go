package embedded

import (
	"context"
	"errors"
	"strings"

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

// walk calls visit with each key in [low, high) and its value, until it returns false.
func walk(it *pebble.Iterator, low, high key, visit func(key, value []byte) bool) error {
	it.SetBounds(low, high)
	for ok := it.First(); ok && visit(it.Key(), it.Value()); ok = it.Next() { //nolint:revive // the condition does the work
	}
	return it.Error()
}

// scan is one walk.
func (s *Store) scan(low, high key, visit func(key, value []byte) bool) error {
	return s.iterate(nil, nil, func(it *pebble.Iterator) error { return walk(it, low, high, visit) })
}

// numbers reads n counts or totals, and 0 for each that is absent. A key need last only until the next.
func (s *Store) numbers(n int, keyAt func(i int) key) ([]int64, error) {
	values := make([]int64, n)
	missing, version := s.cache.get(values, keyAt)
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
	for _, i := range missing {
		s.cache.fill(keyAt(i), values[i], version)
	}
	return values, nil
}

// Counts implements [views.Store].
func (s *Store) Counts(_ context.Context, service string, keys []views.Key) ([]int64, error) {
	prefix := in(countTable).id(service)
	return s.numbers(len(keys), func(i int) key { return prefix.episode(keys[i]) })
}

// KeepsTotals implements [views.Store].
func (*Store) KeepsTotals() bool { return true }

// Totals implements [views.Store].
func (s *Store) Totals(_ context.Context, service string, contents []string) ([]int64, error) {
	prefix := in(totalTable).id(service)
	return s.numbers(len(contents), func(i int) key { return prefix.id(contents[i]) })
}

// ServiceTotal implements [views.Store].
func (s *Store) ServiceTotal(_ context.Context, service string) (total int64, err error) {
	totals, err := s.numbers(1, func(int) key { return in(serviceTable).id(service) })
	if err != nil {
		return 0, err
	}
	return totals[0], nil
}

// Shortfall is how far the service's total is below the sum of its contents' totals.
func (s *Store) Shortfall(ctx context.Context, service string) (int64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sum, err := s.sumTotals(service)
	total, totalErr := s.ServiceTotal(ctx, service)
	return sum - total, errors.Join(err, totalErr)
}

func (s *Store) sumTotals(service string) (total int64, err error) {
	low := in(totalTable).id(service)
	err = s.scan(low, low.end(), func(_, value []byte) bool {
		total += number(value)
		return true
	})
	return total, err
}

// Contents implements [views.Store].
func (s *Store) Contents(_ context.Context, service, prefix, after string, limit int) (totals []views.Count, err error) {
	base := in(totalTable).id(service)
	err = s.scan(append(base, max(prefix, after+"\x01")...), base.end(), func(k, value []byte) bool {
		content, _ := idOf(k[len(base):])
		if len(totals) == limit || !strings.HasPrefix(content, prefix) {
			return false
		}
		totals = append(totals, views.Count{Key: views.Key{Content: content}, Views: number(value)})
		return true
	})
	return totals, err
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
			service, _ := idOf(it.Key()[1:])
			services = append(services, service)
			ok = it.SeekGE(in(totalTable).id(service).end())
		}
		return nil
	})
	return services, err
}
