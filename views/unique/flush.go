package unique

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/axiomhq/hyperloglog"

	"viewcount/views"
)

const (
	// The pause between flushes is restFactor times as long as the last one took, within these bounds. So
	// the more sketches there are to rewrite, the more views each rewriting serves.
	minPause   = 5 * time.Second
	maxPause   = time.Minute
	restFactor = 30

	lastFlushTimeout = 15 * time.Second
	sketchesPerWrite = 256
)

// Run flushes until ctx ends.
func (v *Viewers) Run(ctx context.Context) {
	for pause := minPause; v.Enabled(); {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		case <-v.filling:
		}
		start := time.Now()
		err := v.Flush(ctx)
		pause = min(max(restFactor*time.Since(start), minPause), maxPause)
		if err != nil && ctx.Err() == nil {
			v.opts.Log.Warn("sketches of viewers were not stored, and will be tried again", "cause", err)
			select { // a full memory must not ask again at once
			case <-ctx.Done():
			case <-time.After(minPause):
				pause = 0
			}
		}
	}
}

// Close stores the readers that are still in memory. No view may be running.
func (v *Viewers) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), lastFlushTimeout)
	defer cancel()
	if err := v.Flush(ctx); err != nil {
		v.opts.Log.Warn("the latest viewers were not stored, and are lost to uniqueViewers", "cause", err)
	}
}

// Flush stores every reader so far. After an error, those that may not be stored wait for the next flush.
func (v *Viewers) Flush(ctx context.Context) (err error) {
	v.flushing.Lock()
	defer v.flushing.Unlock()
	v.mu.Lock()
	leaving := v.waiting
	v.waiting, v.leaving, v.weight = readers{}, leaving, 0
	v.mu.Unlock()

	groups := map[views.Collection][]titleDay{}
	for day := range leaving {
		if day.date >= v.opts.Retention.First() {
			groups[day.collection()] = append(groups[day.collection()], day)
		}
	}
	for collection, days := range groups {
		if err = v.storeGroup(ctx, collection, days, leaving); err != nil {
			break
		}
		delete(groups, collection)
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	v.leaving = nil
	for _, days := range groups {
		for _, day := range days {
			for episode, hashes := range leaving[day] {
				v.hold(day, episode, hashes...)
			}
		}
	}
	return err
}

// storeGroup adds readers to this run's sketches in one collection.
func (v *Viewers) storeGroup(ctx context.Context, collection views.Collection, days []titleDay, all readers) error {
	additions := map[string][][]uint64{}
	for _, day := range days {
		content := day.keyPrefix("") + v.run
		for episode, hashes := range all[day] {
			if episode != "" {
				additions[day.keyPrefix(episode)+v.run] = [][]uint64{hashes}
			}
			additions[content] = append(additions[content], hashes)
		}
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(additions)), sketchesPerWrite) {
		stored, err := v.store.GetEntries(ctx, collection, keys)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		entries := make([]views.Entry, len(keys))
		for i, key := range keys {
			sketch, err := decode(stored[i])
			if err != nil {
				return err
			}
			for _, hashes := range additions[key] {
				insert(sketch, hashes)
			}
			entries[i].Key = key
			if entries[i].Value, err = sketch.MarshalBinary(); err != nil {
				return err
			}
		}
		if err := v.store.PutEntries(ctx, collection, entries); err != nil {
			return err
		}
	}
	return nil
}

// newSketch has 2¹⁴ registers, for a standard error of 0.81%. Until it would be larger that way, at some
// 7,000 readers, it lists 25 bits of each hash, and is all but exact.
func newSketch() *hyperloglog.Sketch { return hyperloglog.New14() }

// decode reads nil as an empty sketch.
func decode(stored []byte) (*hyperloglog.Sketch, error) {
	sketch := newSketch()
	if stored == nil {
		return sketch, nil
	}
	if err := sketch.UnmarshalBinary(stored); err != nil {
		return nil, &views.Error{Code: views.Unavailable, Message: "a stored sketch of viewers cannot be read: " + err.Error(), Cause: err}
	}
	return sketch, nil
}

func insert(sketch *hyperloglog.Sketch, hashes []uint64) {
	for _, hash := range hashes {
		sketch.InsertHash(hash)
	}
}
