// Package demo generates believable traffic, so that a new install has something to show.
package demo

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/core"
)

// Zone is the one to keep unique viewers by.
const Zone = "Asia/Seoul"

const (
	day = 24 * time.Hour
	// past holds all of last month, and the 30 days before the last 30.
	past = 63 * day
	tick = 200 * time.Millisecond
	// One in viewsPerReader views names its reader, who is one of audience for each of a show's hourly views.
	viewsPerReader = 5
	audience       = 60
)

// Seed backfills the two months before now, and then plays the [story]. The same now gives the same traffic.
// The server must declare [Tags].
func Seed(ctx context.Context, domain *core.Core, now time.Time) error {
	random := rand.New(rand.NewPCG(1, 1))
	for _, s := range allServices() {
		for from := now.Add(-past).Truncate(time.Hour); from.Before(now); from = from.Add(day) {
			if err := s.seedDay(ctx, domain, random, from, now); err != nil {
				return fmt.Errorf("generating traffic for %s: %w", s.id, err)
			}
		}
		if err := s.describe(ctx, domain, now); err != nil {
			return fmt.Errorf("describing %s: %w", s.id, err)
		}
	}
	if err := story(ctx, domain, now); err != nil {
		return fmt.Errorf("generating corrections: %w", err)
	}
	if err := closeMonths(ctx, domain, now); err != nil {
		return fmt.Errorf("closing statements: %w", err)
	}
	return nil
}

func (s service) seedDay(ctx context.Context, domain *core.Core, random *rand.Rand, from, now time.Time) error {
	var deltas []views.Delta
	for at := from; at.Before(from.Add(day)) && at.Before(now); at = at.Add(time.Hour) {
		deltas = append(deltas, s.sample(random, at, min(time.Hour, now.Sub(at)))...)
	}
	if err := count(domain, s.id, now, tagged(random, deltas)...); err != nil {
		return err
	}
	if domain.Viewers.Enabled() {
		s.noteReaders(domain, random, deltas)
	}
	if err := domain.Viewers.Flush(ctx); err != nil {
		return err
	}
	return ctx.Err()
}

// count stands in for a crowd of readers, so it leaves no record in the corrections.
func count(domain *core.Core, service string, now time.Time, deltas ...views.Delta) error {
	if len(deltas) == 0 {
		return nil
	}
	return domain.Ingester.Apply(service, views.Write{Deltas: deltas, Now: now}).Err
}

func (s service) noteReaders(domain *core.Core, random *rand.Rand, deltas []views.Delta) {
	for _, d := range deltas {
		size := s.audienceOf(d.Content)
		for range d.By / viewsPerReader {
			var reader views.Hash
			binary.BigEndian.PutUint64(reader[:], rand.NewPCG(random.Uint64N(size), 0).Uint64())
			domain.Viewers.Saw(s.id, d.Key, d.Slot, reader)
			domain.Viewers.Saw(s.id, views.Key{}, d.Slot, reader)
		}
	}
}

func (s service) audienceOf(title string) (size uint64) {
	for _, show := range s.shows {
		if show.title == title {
			size = uint64(show.hourly * audience)
		}
	}
	return size
}

// Flow continues the traffic of [Seed] until ctx ends. Every other view is deferred. One that fails
// is dropped, as a reader's would be.
func Flow(ctx context.Context, domain *core.Core) {
	random, services := rand.New(rand.NewPCG(2, 2)), allServices()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			var batch []views.View
			for _, s := range services {
				for _, d := range s.sample(random, now, tick) { // at these rates, one view each
					view := views.View{Service: s.id, Key: d.Key, By: 1, Tags: drawTags(random), Deferred: len(batch)%2 == 1}
					if random.IntN(viewsPerReader) == 0 {
						view.ViewerID = new(strconv.FormatUint(random.Uint64N(s.audienceOf(d.Content)), 10))
					}
					batch = append(batch, view)
				}
			}
			domain.Ingester.Add(access.Caller{Role: access.Writer}, batch)
		}
	}
}

// sample draws the views of a span. Rounding at random keeps the mean of rates below one view a span.
func (s service) sample(random *rand.Rand, start time.Time, span time.Duration) []views.Delta {
	var drawn []views.Delta
	for key, hourly := range s.rates(start) {
		mean := hourly * span.Hours() * (0.8 + 0.4*random.Float64())
		if by := int64(mean + random.Float64()); by > 0 {
			drawn = append(drawn, views.Delta{Key: key, By: by, Slot: views.SlotOf(start)})
		}
	}
	return drawn
}
