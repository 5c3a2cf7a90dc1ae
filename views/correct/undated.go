package correct

import (
	"context"
	"maps"
	"time"

	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// An episode's undated views, which were imported without a date or have expired, are its count less its
// history. No store reads both in one step, and a live view between the reads would pass for an undated one.
// So the count is read between two reads of the history, until it is plain that no view came between.
const (
	maxSamples = 6
	// From this sample on, the server holds its own views back while it reads, if few episodes are left.
	firstPausedSample = 2
	fewEpisodes       = 16
	maxPause          = time.Second
)

// An estimate bounds one episode's undated views, over all its samples.
type estimate struct {
	low, high int64
	still     *int64 // the last sample, if its history stood still
}

// readUndated returns the undated views of an episode, or of each of a content's. dated has the history of
// each, as the plan read it.
func (c *Corrector) readUndated(service string, key views.Key, kept views.Intervals, dated map[string]int64) ([]views.Delta, error) {
	counts, err := c.readCounts(c.ctx, service, key)
	if err != nil {
		return nil, err
	}
	open, undated := map[string]*estimate{}, map[string]int64{}
	for _, episodes := range []map[string]int64{counts, dated} {
		for episode := range episodes {
			if counts[episode] != dated[episode] {
				open[episode] = nil
			}
		}
	}

	for n := 0; n < maxSamples && len(open) > 0; n++ {
		s, err := c.sample(service, key, sortedKeys(open), kept, n >= firstPausedSample)
		if err != nil {
			return nil, err
		}
		for episode, e := range open {
			a, b := s.counts[episode]-s.before[episode], s.counts[episode]-s.after[episode]
			if e == nil {
				e = &estimate{low: a, high: a}
			}
			// One still sample may hold a view whose count has landed, and whose history is about to.
			if a == b && e.still != nil && *e.still == a {
				undated[episode] = a
				delete(open, episode)
				continue
			}
			open[episode] = &estimate{low: min(e.low, a, b), high: max(e.high, a, b)}
			if a == b {
				open[episode].still = &a
			}
		}
	}
	// Other servers never stopped counting these. The bound nearest to 0 takes no view that is dated.
	for episode, e := range open {
		undated[episode] = min(max(0, e.low), e.high)
	}

	var held []views.Delta
	for _, episode := range sortedKeys(undated) {
		if n := undated[episode]; n != 0 {
			held = append(held, views.Delta{Key: views.Key{Content: key.Content, Episode: episode}, By: n, Slot: views.Undated})
		}
	}
	return held, nil
}

// A sample is, by episode, all its history, then its count, then all its history again.
type sample struct{ before, counts, after map[string]int64 }

func (c *Corrector) sample(service string, whole views.Key, episodes []string, kept views.Intervals, pause bool) (sample, error) {
	keys := []views.Key{whole}
	if len(episodes) <= fewEpisodes {
		keys = nil
		for _, episode := range episodes {
			keys = append(keys, views.Key{Content: whole.Content, Episode: episode})
		}
	}
	parts := make([]sample, len(keys))
	read := func(ctx context.Context) error {
		return batch.Each(len(keys), 8, func(i int) (err error) {
			p := &parts[i]
			if p.before, err = c.readDated(ctx, service, keys[i], kept); err != nil {
				return err
			}
			if p.counts, err = c.readCounts(ctx, service, keys[i]); err != nil {
				return err
			}
			p.after, err = c.readDated(ctx, service, keys[i], kept)
			return err
		})
	}
	// A paused read that fails, or takes too long, is made again with views flowing.
	if !pause || len(episodes) > fewEpisodes || c.Ingester.Paused(func() error {
		ctx, cancel := context.WithTimeout(c.ctx, maxPause)
		defer cancel()
		return read(ctx)
	}) != nil {
		if err := read(c.ctx); err != nil {
			return sample{}, err
		}
	}
	all := parts[0]
	for _, p := range parts[1:] {
		maps.Copy(all.before, p.before)
		maps.Copy(all.counts, p.counts)
		maps.Copy(all.after, p.after)
	}
	return all, nil
}

func (c *Corrector) readDated(ctx context.Context, service string, key views.Key, kept views.Intervals) (map[string]int64, error) {
	sums := map[string]int64{}
	err := c.store.Sums(ctx, service, episodesOf(key), kept, func(k views.Key, _ int, n int64) { sums[k.Episode] += n })
	return sums, err
}

func (c *Corrector) readCounts(ctx context.Context, service string, key views.Key) (map[string]int64, error) {
	if key.Episode != "" {
		found, err := c.store.Counts(ctx, service, []views.Key{key})
		if err != nil {
			return nil, err
		}
		return map[string]int64{key.Episode: found[0]}, nil
	}
	const page = 5000
	counts := map[string]int64{}
	for after := (views.Key{}); ; {
		found, err := c.store.Scan(ctx, service, key.Content, after, page)
		for _, count := range found {
			counts[count.Episode], after = count.Views, count.Key
		}
		if err != nil || len(found) < page {
			return counts, err
		}
	}
}
