// Package unique estimates how many readers saw an episode, a content or a service, from a HyperLogLog sketch for
// each day.
//
// Each run of a server stores sketches of its own, so none needs a lock, and a read merges them all.
// Merging a reader twice changes nothing, which makes every write safe to repeat.
package unique

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// maxWaiting bounds the readers in memory, at 8 bytes each. An episode's day is charged as listWeight more.
const (
	maxWaiting = 4 << 20
	listWeight = 32
)

// Options are the settings and collaborators of [Viewers].
type Options struct {
	Zone      string // an IANA name, or "" to keep no sketches
	Retention *views.Retention
	Now       func() time.Time
	Log       *slog.Logger
	Metrics   prometheus.Registerer
}

// Viewers keeps and reads the sketches. It is safe for concurrent use.
type Viewers struct {
	store   views.Collections
	opts    Options
	zone    *time.Location // nil if no sketches are kept
	run     string         // ends the keys of this run's sketches
	reads   batch.Limiter
	dropped prometheus.Counter
	filling chan struct{} // asks for an early flush

	flushing sync.Mutex
	mu       sync.Mutex
	// waiting has the readers since the last flush began, and leaving those that it is storing.
	waiting, leaving readers
	weight           int // of waiting
}

// A titleDay is one content, or the whole service if that is "", on one date of the zone, numbered like a UTC day.
type titleDay struct {
	service, content string
	date             views.Day
}

// readers are hashes, by episode.
type readers map[titleDay]map[string][]uint64

// collection spreads a service's day over 16 partitions. It and keyPrefix are a stored format.
func (t titleDay) collection() views.Collection {
	return views.Collection{Service: t.service, Name: "viewers " + strconv.Itoa(int(crc32.ChecksumIEEE([]byte(t.content))%16)), Day: t.date}
}

// keyPrefix starts the keys of an episode's sketches or, if episode is "", of the content's own.
func (t titleDay) keyPrefix(episode string) string { return t.content + "\x00" + episode + "\x00" }

// New refuses a zone other than the one that the store was first given, since their days would not merge.
func New(ctx context.Context, store views.Collections, opts Options) (v *Viewers, err error) {
	v = &Viewers{store: store, opts: opts, run: rand.Text()[:12], reads: batch.NewLimiter(8, 1024), filling: make(chan struct{}, 1), waiting: readers{}}
	if opts.Zone == "" {
		return v, nil
	}
	if v.zone, err = views.NewZones().Load(opts.Zone); err == nil {
		err = claimZone(ctx, store, opts.Zone)
	}
	if err != nil {
		return nil, fmt.Errorf("--unique-viewers: %w", err)
	}
	v.dropped = promauto.With(opts.Metrics).NewCounter(prometheus.CounterOpts{
		Name: "viewcount_unique_viewers_dropped_total", Help: "Views that were left out of the sketches of viewers, because the store fell behind.",
	})
	return v, nil
}

func claimZone(ctx context.Context, store views.Collections, zone string) error {
	settings, key := views.Collection{Name: "settings"}, "unique viewers' zone"
	for {
		stored, err := store.GetEntries(ctx, settings, []string{key})
		switch {
		case err != nil:
			return errors.Join(err, errors.Unwrap(err))
		case string(stored[0]) == zone:
			return nil
		case stored[0] != nil:
			return fmt.Errorf("this store keeps viewers by the days of %s, which cannot be changed; give that zone", stored[0])
		}
		if _, err := store.SwapEntry(ctx, settings, key, nil, []byte(zone)); err != nil {
			return errors.Join(err, errors.Unwrap(err))
		}
	}
}

// Enabled reports whether sketches are kept.
func (v *Viewers) Enabled() bool { return v.zone != nil }

func (v *Viewers) dateOf(t time.Time) views.Day {
	_, offset := t.In(v.zone).Zone()
	return views.Day((t.Unix() + int64(offset)) / (24 * 3600))
}

// Saw notes a reader, whose hash must be the same for all of a content's episodes. The zero key is
// the whole service, whose readers are noted apart. It does no I/O.
func (v *Viewers) Saw(service string, key views.Key, at views.Slot, reader views.Hash) {
	day := titleDay{service, key.Content, v.dateOf(at.Time())}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.hold(day, key.Episode, binary.BigEndian.Uint64(reader[:]))
	if v.weight > maxWaiting/2 {
		select {
		case v.filling <- struct{}{}:
		default:
		}
	}
}

// hold needs the lock.
func (v *Viewers) hold(day titleDay, episode string, hashes ...uint64) {
	if v.weight >= maxWaiting {
		v.dropped.Add(float64(len(hashes)))
		return
	}
	episodes := v.waiting[day]
	if episodes == nil {
		episodes = map[string][]uint64{}
		v.waiting[day], v.weight = episodes, v.weight+listWeight
	}
	list := episodes[episode]
	if list == nil {
		v.weight += listWeight
	}
	episodes[episode], v.weight = append(list, hashes...), v.weight+len(hashes)
}
