package embedded

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sort"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/views"
)

// mergeDays adds combined deltas to the history of their episodes, their contents and their service.
func mergeDays(b *pebble.Batch, service string, deltas []views.Delta) error {
	whole, tagged := views.SplitTagged(deltas)
	return cmp.Or(mergeRows(b, episodeDayTable, contentDayTable, service, whole), mergeRows(b, episodeTagTable, contentTagTable, service, tagged))
}

func mergeRows(b *pebble.Batch, episodeTable, contentTable byte, service string, deltas []views.Delta) (err error) {
	if len(deltas) == 0 {
		return nil
	}
	contents := views.Combine(deltas, views.WithoutEpisode)
	k, value := in(0), []byte(nil)
	for _, d := range slices.Concat(deltas, contents, views.Combine(contents, views.WithoutKey)) {
		if d.Slot == views.Undated {
			continue
		}
		day := d.Slot.Day()
		if k = append(k[:0], contentTable).day(day).id(service).id(d.Content); d.Episode != "" {
			k[0] = episodeTable
			k = k.id(d.Episode)
		}
		if d.Tags != "" {
			k = k.id(string(d.Tags))
		}
		value = appendSlot(value[:0], int(d.Slot-day.Slot()), d.By)
		err = cmp.Or(err, b.Merge(k, value, nil))
	}
	return err
}

// A keyRange is the keys in [low, high), with a prefix left out that all of them have.
type keyRange struct{ low, high key }

func rangeOf(prefix key) keyRange { return keyRange{prefix, prefix.end()} }

func spanRange(span views.Span) keyRange {
	if span == (views.Span{}) {
		return keyRange{key{1}, key{0xff}} // no id is empty, or holds the byte 0xff
	}
	return keyRange{key{}.episode(span.Low), key{}.episode(span.High).end()}
}

// selectionRanges returns the ranges in ascending order.
func selectionRanges(of views.Selection) (ranges []keyRange) {
	if of.Contents == nil {
		return []keyRange{spanRange(of.Span)}
	}
	for _, content := range of.Contents {
		if of.Episodes == nil {
			ranges = append(ranges, rangeOf(key{}.id(content)))
		}
		for _, episode := range of.Episodes {
			ranges = append(ranges, rangeOf(key{}.id(content).id(episode)))
		}
	}
	slices.SortFunc(ranges, func(a, b keyRange) int { return bytes.Compare(a.low, b.low) })
	return ranges
}

// eachRow visits a service's rows in a history table. rest is the key after the service.
func eachRow(ctx context.Context, s *Store, table byte, service string, from, to views.Day, ranges []keyRange, visit func(at views.Day, rest, value []byte)) error {
	return s.iterate(nil, nil, func(it *pebble.Iterator) (err error) {
		prefix, room := in(table), in(table)
		for at := from; at < to && len(ranges) > 0 && err == nil; at++ {
			prefix = prefix[:1].day(at).id(service)
			err = cmp.Or(walkRanges(it, prefix, room, ranges, func(rest, value []byte) { visit(at, rest, value) }), ctx.Err())
		}
		return err
	})
}

// walkRanges visits the rows in ascending ranges under a prefix. It seeks only from a row that is in none,
// so it costs by the rows that it finds, and an empty day takes one seek however many ranges there are.
func walkRanges(it *pebble.Iterator, prefix, room key, ranges []keyRange, visit func(rest, value []byte)) error {
	it.SetBounds(append(prefix, ranges[0].low...), append(append(room[:0], prefix...), ranges[len(ranges)-1].high...))
	for ok := it.First(); ok; {
		rest := it.Key()[len(prefix):]
		if bytes.Compare(rest, ranges[0].high) >= 0 {
			ranges = ranges[sort.Search(len(ranges), func(i int) bool { return bytes.Compare(rest, ranges[i].high) < 0 }):]
		}
		if bytes.Compare(rest, ranges[0].low) < 0 {
			ok = it.SeekGE(append(prefix, ranges[0].low...))
			continue
		}
		visit(rest, it.Value())
		ok = it.Next()
	}
	return it.Error()
}

// Sums implements [views.Store].
func (s *Store) Sums(ctx context.Context, service string, of views.Selection, intervals views.Intervals, yield func(views.Key, int, int64)) error {
	return s.sums(ctx, episodeDayTable, contentDayTable, service, of, intervals, func(k views.Key, _ views.Tags, i int, n int64) { yield(k, i, n) })
}

// TaggedSums implements [views.Store].
func (s *Store) TaggedSums(ctx context.Context, service string, of views.Selection, intervals views.Intervals, yield func(views.Key, views.Tags, int, int64)) error {
	return s.sums(ctx, episodeTagTable, contentTagTable, service, of, intervals, yield)
}

func (s *Store) sums(ctx context.Context, episodeTable, contentTable byte, service string, of views.Selection, intervals views.Intervals, yield func(views.Key, views.Tags, int, int64)) error {
	table, ranges := contentTable, selectionRanges(of)
	switch of.Grain {
	case views.ByEpisode:
		table = episodeTable
	case views.ByService:
		ranges = []keyRange{rangeOf(key{}.id(""))}
	case views.ByContent:
	}
	from, to := intervals.Days()
	return eachRow(ctx, s, table, service, from, to, ranges, func(day views.Day, rest, value []byte) {
		var k views.Key
		var tags string
		if k.Content, tags, _ = strings.Cut(string(rest[:len(rest)-1]), "\x00"); table == episodeTable {
			k.Episode, tags, _ = strings.Cut(tags, "\x00")
		}
		// Most days lie inside one interval, and need no slots.
		if next, _ := slices.BinarySearch(intervals, day.Slot()+1); next > 0 && next < len(intervals) && intervals[next] >= (day+1).Slot() {
			if n := sumSlots(value); n != 0 {
				yield(k, views.Tags(tags), next-1, n)
			}
			return
		}
		var slots daySlots
		slots.add(value)
		intervals.Split(day.Slot(), slots[:], func(i int, n int64) { yield(k, views.Tags(tags), i, n) })
	})
}

// History implements [views.Store].
func (s *Store) History(ctx context.Context, service string, span views.Span, from, to views.Hour, yield func(views.Key, views.Hour, views.Quarters)) error {
	ranges := []keyRange{spanRange(span)}
	first, end := views.DaysOf(from, to)
	return eachRow(ctx, s, episodeDayTable, service, first, end, ranges, func(day views.Day, rest, value []byte) {
		var slots daySlots
		slots.add(value)
		k := episodeOf(rest)
		views.SplitHours(day, (*[views.SlotsPerDay]int64)(&slots), from, to, func(hour views.Hour, q views.Quarters) { yield(k, hour, q) })
	})
}
