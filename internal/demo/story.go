package demo

import (
	"context"
	"errors"
	"math"
	"time"

	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/core"
	"viewcount/views/correct"
)

// The story's service and titles.
const (
	Service = "webtoon"
	// Studio has had false views cleared, and an episode that was uploaded twice merged.
	Studio = "moon-diner"
	// Attacked still holds false views, for a visitor to clear.
	Attacked = "Salt & Starlight Ferry"

	rising    = "열세 번째 환승역"
	withdrawn = "My Landlord Is a Glacier"
)

// story adds what editors and an abuse desk deal with: an old site's counts, a title that takes off, two
// bursts of false views, and a correction of each sort.
func story(ctx context.Context, domain *core.Core, now time.Time) error {
	desk := access.Caller{Role: access.Admin, Subject: "demo"}
	for _, s := range allServices() {
		if _, err := domain.Ingester.Import(access.WithCaller(ctx, desk), s.oldCounts(now.Add(-past))); err != nil {
			return err
		}
	}

	first := func(title string) views.Key { return views.Key{Content: title, Episode: "ep-1"} }
	hoursAgo := func(n int) time.Time { return now.Truncate(time.Hour).Add(-time.Duration(n) * time.Hour) }
	twin := views.Key{Content: Studio, Episode: "ep-1 (copy)"}
	deltas := []views.Delta{
		{Key: first(Studio), By: 30_000, Slot: views.SlotOf(hoursAgo(75))},
		{Key: first(Attacked), By: 9000, Slot: views.SlotOf(hoursAgo(30))},
		{Key: twin, By: 420, Slot: views.SlotOf(hoursAgo(120))},
	}
	for n := 1; n <= 20; n++ {
		deltas = append(deltas, views.Delta{Key: first(rising), By: int64(1500 - 60*n), Slot: views.SlotOf(hoursAgo(n))})
	}
	if err := count(domain, Service, now, deltas...); err != nil {
		return err
	}

	backfill := domain.Ingester.Add(desk, []views.View{{
		Service: Service, Key: first(Studio), By: 85, At: new(hoursAgo(200)), Reason: new("Views from the app's own log, during an outage"),
	}})[0]
	_, moveErr := domain.Corrector.Move(desk, correct.Move{
		Service: Service, From: twin, To: first(Studio), Reason: "The episode was uploaded twice", IdempotencyKey: "twin",
	})
	_, clearErr := domain.Corrector.Clear(desk, correct.Clearing{
		Service: Service, Content: Studio, Episode: new("ep-1"), From: new(hoursAgo(75)), To: new(hoursAgo(74)),
		Reason: "A script reloaded the page for an hour", IdempotencyKey: "script",
	})
	_, hideErr := domain.Corrector.SetHidden(desk, Service, withdrawn, true, "Withdrawn while its licence is renewed")
	return errors.Join(backfill.Err, moveErr, clearErr, hideErr)
}

// oldCounts are the undated views of every episode that was out before history began. Readers drop off.
func (s service) oldCounts(before time.Time) views.Chunk {
	chunk := views.Chunk{File: "the old site", Service: s.id, Reason: "Totals from the old site"}
	for _, show := range s.shows {
		// A chunk has room for 2,000 rows.
		for episode := 1; episode <= min(show.latest(before), 200); episode++ {
			chunk.Rows = append(chunk.Rows, views.Row{Key: s.key(show, episode), Views: int64(show.hourly * (120 + 200/math.Sqrt(float64(episode))))})
		}
	}
	return chunk
}
