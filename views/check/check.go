// Package check compares a store's running totals and history with its counts, under live traffic, and
// mends what differs. Each mend is a job, so two that saw one difference cannot both apply.
package check

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/google/uuid"

	"viewcount/views"
	"viewcount/views/audit"
	"viewcount/views/job"
)

// A Store is what a check needs of one.
type Store interface {
	views.Store
	// Shortfall is how far the service's total is below the sum of its contents' totals, at one instant.
	Shortfall(ctx context.Context, service string) (int64, error)
}

// A Drift is a figure that is not what it stands for. Its key is of a service's total, which stands for its
// contents', of a content's, or of an episode whose count is below its history.
type Drift struct {
	Service string
	views.Key
	// Missing is what the figure lacks, and negative if it has too much.
	Missing int64
	// Unexplained says that no clearing or move can have caused it, so that it may be meant. It is not mended.
	Unexplained bool
}

// A Report is what a check found.
type Report struct {
	Contents int
	// Busy counts the contents that could not be read exactly.
	Busy   int
	Drifts []Drift
}

// Options are a check's settings.
type Options struct {
	Repair bool
	// TotalsOnly leaves history out.
	TotalsOnly bool
	Progress   func(stage string, done, of int)
	Now        func() time.Time
	Log        *slog.Logger
}

// A checker works on one service at a time.
type checker struct {
	Options
	Report
	store   Store
	jobs    *job.Engine
	service string
}

// Run checks every service.
func Run(ctx context.Context, store Store, opts Options) (Report, error) {
	ctx = views.Everywhere(ctx)
	c := &checker{Options: opts, store: store, jobs: job.New(ctx, store, job.Options{
		Retention: views.FollowRetention(store, opts.Now), Trail: audit.New(store, opts.Log), Now: opts.Now, Log: opts.Log,
	})}
	services, err := store.Services(ctx)
	if err != nil {
		return Report{}, fmt.Errorf("listing the services: %w", err)
	}
	slices.Sort(services)
	for _, c.service = range services {
		totals, err := c.checkTotals(ctx)
		if err == nil && !c.TotalsOnly {
			err = c.checkHistory(ctx, totals)
		}
		if err != nil {
			return c.Report, fmt.Errorf("the service %q: %w", c.service, err)
		}
	}
	return c.Report, nil
}

var errNothingToMend = errors.New("nothing differs")

// examine reports the drifts that find returns for some contents and, in a repair, applies its deltas.
func (c *checker) examine(ctx context.Context, contents []string, why string, find func(context.Context) ([]Drift, []views.Delta, error)) (err error) {
	var drifts []Drift
	if c.Repair {
		r := audit.Record{Kind: audit.Repair, Actor: "viewcount check", Reason: why}
		if len(contents) == 1 {
			r.Key.Content = contents[0]
		}
		_, err = c.jobs.Do(c.service, job.Request{Job: job.Keyed(r, uuid.NewString()), Reads: views.Selection{Contents: contents}, Plan: func(ctx context.Context, p *job.Plan) (err error) {
			var deltas []views.Delta
			if drifts, deltas, err = find(ctx); err == nil && deltas == nil {
				return errNothingToMend
			}
			for i := 0; err == nil && i < len(deltas); i++ {
				if err = p.Add(deltas[i]); deltas[i].Episode != "" {
					p.Record.Views += deltas[i].By
				}
			}
			return err
		}})
	} else if drifts, _, err = find(ctx); views.CodeOf(err) == views.Unavailable {
		c.Busy += len(contents)
		return nil
	}
	if err != nil && !errors.Is(err, errNothingToMend) {
		return err
	}
	c.Drifts = append(c.Drifts, drifts...)
	return nil
}
