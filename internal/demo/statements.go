package demo

import (
	"cmp"
	"context"
	"time"

	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/core"
	"viewcount/views/correct"
)

// closeMonths closes the story's last two months. False views in the first are found only once it has been
// paid, so the second has an adjustment.
func closeMonths(ctx context.Context, domain *core.Core, now time.Time) error {
	zone, err := time.LoadLocation(Zone)
	if err != nil {
		return err
	}
	desk := access.Caller{Role: access.Admin, Subject: "demo"}
	year, month, _ := now.In(zone).Date()
	first := time.Date(year, month-2, 1, 0, 0, 0, 0, zone)
	closeMonth := func(start time.Time) error {
		_, err := domain.Statements.Close(ctx, desk, Service, start.Format("2006-01"), start, start.AddDate(0, 1, 0))
		return err
	}
	// Its last day is always among those that have traffic.
	second, key := first.AddDate(0, 1, 0), views.Key{Content: Studio, Episode: "ep-1"}
	burst := views.Delta{Key: key, By: 2400, Slot: views.SlotOf(second.Add(-5 * time.Hour)), Tags: "access=free,country=us,device=desktop"}
	if err := cmp.Or(count(domain, Service, now, burst), closeMonth(first)); err != nil {
		return err
	}
	if _, err := domain.Corrector.Clear(desk, correct.Clearing{
		Service: Service, Content: key.Content, Episode: &key.Episode, From: new(second.Add(-5 * time.Hour)), To: new(second.Add(-4 * time.Hour)),
		Where: []views.Tag{{Name: "country", Value: "US"}}, Above: new(int64(20)),
		Reason: "A click farm, found after the month was paid", IdempotencyKey: "farm",
	}); err != nil {
		return err
	}
	return closeMonth(second)
}
