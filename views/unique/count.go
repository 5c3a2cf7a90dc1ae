package unique

import (
	"context"
	"sync"
	"time"

	"github.com/axiomhq/hyperloglog"

	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// ErrDisabled is the answer of a server that keeps no sketches.
var ErrDisabled = views.Errorf(views.BadInput, "this server keeps no sketches of viewers; its operator can start it with --unique-viewers ZONE")

// Count estimates the readers of an episode, of a content if key.Episode is "", or of the service if key is zero,
// in the days that overlap [from, to) and are still kept. The ids must have been checked. Whoever shows it asks
// [access.Policy.MaySeeHistory] first.
func (v *Viewers) Count(ctx context.Context, service string, key views.Key, from, to time.Time) (int64, error) {
	if !v.Enabled() {
		return 0, ErrDisabled
	}
	if err := views.CheckRange(from, to); err != nil {
		return 0, err
	}
	first := max(v.dateOf(from), v.opts.Retention.First())
	last := min(v.dateOf(to.Add(-time.Nanosecond)), v.dateOf(v.opts.Now().Add(time.Hour)))
	if last < first {
		return 0, nil
	}

	var mu sync.Mutex
	all := newSketch()
	err := v.reads.Do(ctx, func() error {
		return batch.Each(int(last-first)+1, 4, func(i int) error {
			sketch, err := v.readDay(ctx, titleDay{service, key.Content, first + views.Day(i)}, key.Episode)
			if err != nil {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			return all.Merge(sketch)
		})
	})
	if err != nil {
		return 0, err
	}
	return int64(all.Estimate()), nil
}

// readDay looks in memory before the store, so a reader that is being flushed is in one or the other.
func (v *Viewers) readDay(ctx context.Context, day titleDay, episode string) (*hyperloglog.Sketch, error) {
	sketch := newSketch()
	for _, hashes := range v.inMemory(day, episode) {
		insert(sketch, hashes)
	}
	const page = 64
	prefix := day.keyPrefix(episode)
	for from := prefix; ctx.Err() == nil; {
		entries, err := v.store.ListEntries(ctx, day.collection(), from, prefix+"\xff", page)
		for i := 0; err == nil && i < len(entries); i++ {
			var stored *hyperloglog.Sketch
			if stored, err = decode(entries[i].Value); err == nil {
				err = sketch.Merge(stored)
			}
			from = entries[i].Key + "\x00"
		}
		if err != nil || len(entries) < page {
			return sketch, err
		}
	}
	return nil, views.ErrTooSlow
}

// inMemory returns lists that are only ever appended to, and so can be read without the lock.
func (v *Viewers) inMemory(day titleDay, episode string) (lists [][]uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, episodes := range []map[string][]uint64{v.waiting[day], v.leaving[day]} {
		if episode != "" {
			lists = append(lists, episodes[episode])
			continue
		}
		for _, hashes := range episodes {
			lists = append(lists, hashes)
		}
	}
	return lists
}
