package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync/atomic"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/views"
)

const (
	// Each episode has views on so many days of a month, and one in lateEvery gets late views.
	viewedDays, lateEvery = 3, 100
	closingConnections    = 8
)

// lastDays returns the bounds of the whole UTC days before now.
func lastDays(now time.Time, days int) (from, to string) {
	today := views.DayOf(now)
	return (today - views.Day(days)).Time().Format(time.RFC3339), today.Time().Format(time.RFC3339)
}

// statements closes two months in turn, beside live views.
func (l *lab) statements(ctx context.Context) error {
	l.heading("store", "episodes", "closing", "seconds", "server MB before", "peak", "views a second meanwhile", "their p99 ms", "CSV seconds")
	for _, kind := range l.Stores {
		for _, episodes := range l.StatementEpisodes {
			if err := l.closeMonths(ctx, kind, episodes); err != nil {
				return fmt.Errorf("%d episodes on %s: %w", episodes, kind, err)
			}
		}
	}
	return nil
}

func (l *lab) closeMonths(ctx context.Context, kind string, episodes int) error {
	start := views.DayOf(time.Now()) - 2*monthDays
	var want [2]closing
	d := dataset{name: fmt.Sprint("statements", episodes), contents: episodes / episodesEach, episodesEach: episodesEach, rows: func(s *site) iter.Seq[views.Delta] {
		return func(yield func(views.Delta) bool) {
			for i := range s.episodes {
				for j := range 2 * viewedDays {
					month, n := j/viewedDays, openingCount(i+j)
					day := start + views.Day(month*monthDays+(i+j*monthDays/viewedDays)%monthDays)
					want[month].Views += n
					if s.record(i, n, n); !yield(views.Delta{Key: s.key(i), By: n, Slot: day.Slot() + views.Slot(i%views.SlotsPerDay)}) {
						return
					}
				}
			}
		}
	}}
	s, err := l.store(ctx, kind, d)
	if err != nil {
		return err
	}
	delete(l.seeded, kind+d.name) // a month closes once
	for month, name := range []string{"first", "second"} {
		if month > 0 {
			if err := l.seed(ctx, s, func(yield func(views.Delta) bool) {
				for i := 0; i < len(s.site.episodes) && yield(views.Delta{Key: s.site.key(i), By: 1, Slot: start.Slot()}); i += lateEvery {
					s.site.record(i, 1, 1)
					want[month].Adjustments++
				}
			}); err != nil {
				return err
			}
		}
		if err := l.closeMonth(ctx, s, name, start+views.Day(month*monthDays), want[month]); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) closeMonth(ctx context.Context, s *store, name string, from views.Day, want closing) error {
	srv, err := l.serve(ctx, s)
	if err != nil {
		return err
	}
	err = awaitIdle(srv)
	m, meterErr := startMeter(srv.pid)
	if err = errors.Join(err, meterErr); err != nil {
		return err
	}
	var over atomic.Bool
	var traffic replies
	driven := make(chan error, 1)
	go func() {
		var err error
		traffic, err = drive(ctx, srv, spread(), closingConnections, func() bool { return !over.Load() })
		driven <- err
	}()
	began := time.Now()
	got, err := closeStatement(ctx, srv, name, from.Time().Format(time.RFC3339), (from + monthDays).Time().Format(time.RFC3339))
	took := time.Since(began).Seconds()
	over.Store(true)
	used, meterErr := m.read()
	if err = errors.Join(err, meterErr, <-driven, traffic.firstFailure); err != nil {
		return err
	}
	if got != want {
		return fmt.Errorf("the %s statement has %+v, and the ledger %+v", name, got, want)
	}
	began = time.Now()
	if _, err := transfer(ctx, l.program, srv, io.Discard, "statement", name, "--service", service); err != nil {
		return err
	}
	l.line(srv.name, whole(len(s.site.episodes)), name, fmt.Sprintf("%.1f", took), whole(m.before.rss), whole(used.peak),
		whole(float64(len(traffic.served))/took), millis(quantile(traffic.served, 0.99).Seconds()), fmt.Sprintf("%.1f", time.Since(began).Seconds()))
	return srv.app.Stop()
}

type closing struct{ Views, Adjustments int64 }

func closeStatement(ctx context.Context, srv *server, name string, from, to any) (closing, error) {
	var data struct{ CloseStatement closing }
	err := askAsAdmin(ctx, srv, &data, `mutation { closeStatement(serviceId: %q, name: %q, from: %q, to: %q) { views adjustments } }`, service, name, from, to)
	return data.CloseStatement, err
}

func askAsAdmin(ctx context.Context, srv *server, data any, format string, args ...any) error {
	response, err := srv.app.Post(ctx, apptest.Request{Query: fmt.Sprintf(format, args...), Token: adminToken})
	if err != nil || len(response.Errors) > 0 {
		return errors.Join(err, fmt.Errorf("%s on %s: %v", format, srv.name, response.Errors))
	}
	return json.Unmarshal(response.Data, data)
}
