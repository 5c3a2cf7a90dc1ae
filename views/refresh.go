package views

import (
	"context"
	"slices"
	"time"
)

// A Period is the span of a ranking. The values are part of the API.
type Period string

// The schema describes each period.
const (
	Last24Hours Period = "LAST_24_HOURS"
	Last7Days   Period = "LAST_7_DAYS"
	Last30Days  Period = "LAST_30_DAYS"
	AllTime     Period = "ALL_TIME"
)

// start returns the first hour of a period other than AllTime.
func (p Period) start(now time.Time) Hour {
	hours := map[Period]Hour{Last24Hours: 24, Last7Days: 7 * 24, Last30Days: 30 * 24}[p]
	return SlotOf(now).Hour() + 1 - hours
}

const (
	// pastLife leaves a minute for the ranking that is built on it: a backfill shows within 15.
	pastLife = 14 * time.Minute
	// closing is how long after its end an hour may still receive views that were in flight.
	closing  = 2 * time.Minute
	scanPage = 5000
)

type board struct {
	service string
	period  Period
}

// A past is the sums over those hours of a period that only a backfill can change. It leaves out the
// period's first hour, which may drop off while the past is still in use.
type past struct {
	from, to Hour
	views    map[Key]int64
}

type rankings struct {
	recent, allTime *cache[board, *Ranking]
	pasts           *cache[board, *past]
	services        *cache[struct{}, []string]
	// Full reads have a gate of their own, so that they never make the minute's refreshes late.
	quick, full gate
}

func (c *Counter) startRankings() {
	c.rankings = rankings{
		recent:   newCache(c, 5*time.Second, time.Minute, c.readRecent),
		allTime:  newCache(c, 5*time.Second, 15*time.Minute, c.readAllTime),
		pasts:    newCache(c, pastLife, pastLife, c.readPast),
		services: newCache(c, 2*time.Second, time.Minute, c.readServices),
		quick:    newGate(4, 64),
		full:     newGate(2, 64),
	}
}

func (r *rankings) forget() {
	r.recent.forget()
	r.allTime.forget()
	r.pasts.forget()
}

func (r *rankings) close() {
	r.recent.close()
	r.allTime.close()
	r.pasts.close()
	r.services.close()
}

// Ranking returns a service's ranking: at most a minute old, or 15 minutes for AllTime and backfills.
func (c *Counter) Ranking(ctx context.Context, service string, period Period) (*Ranking, error) {
	if err := c.CheckService(service); err != nil {
		return nil, err
	}
	if period == AllTime {
		return c.rankings.allTime.get(ctx, board{service, period})
	}
	return c.rankings.recent.get(ctx, board{service, period})
}

// Services returns the accepted services that have counts, in ascending order, at most a minute old.
// The list is read-only.
func (c *Counter) Services(ctx context.Context) ([]string, error) {
	return c.rankings.services.get(ctx, struct{}{})
}

func (c *Counter) readServices(ctx context.Context, _ struct{}) ([]string, time.Time, error) {
	defer c.metrics.timeStore("services", time.Now())
	asOf := c.now()
	services, err := c.store.Services(ctx)
	services = slices.DeleteFunc(services, func(s string) bool { return !c.accepts(s) })
	slices.Sort(services)
	return services, asOf, c.readFailed(err)
}

func (c *Counter) readAllTime(ctx context.Context, b board) (r *Ranking, asOf time.Time, err error) {
	err = c.rankings.full.pass(ctx, func() error {
		defer c.metrics.timeRefresh(b.period, "full", time.Now())
		asOf = c.now()
		r = newRanking(asOf)
		for after := (Key{}); ; {
			page, err := c.store.Scan(ctx, b.service, "", after, scanPage)
			for _, count := range page {
				r.add(count)
				after = count.Key
			}
			if err != nil || len(page) < scanPage {
				r.finish()
				return err
			}
		}
	})
	return r, asOf, c.readFailed(err)
}

func (c *Counter) readPast(ctx context.Context, b board) (p *past, asOf time.Time, err error) {
	err = c.rankings.full.pass(ctx, func() error {
		defer c.metrics.timeRefresh(b.period, "full", time.Now())
		asOf = c.now()
		p = &past{b.period.start(asOf) + 1, SlotOf(asOf.Add(-closing)).Hour(), map[Key]int64{}}
		return c.sumHistory(ctx, b.service, p.from, p.to, p.views)
	})
	return p, asOf, c.readFailed(err)
}

// readRecent adds the hours at both ends of the period, three at most, to its past.
func (c *Counter) readRecent(ctx context.Context, b board) (r *Ranking, asOf time.Time, err error) {
	// A made-up service costs one small read, and not a month of empty ones.
	asOf = c.now()
	if first, err := c.Scan(ctx, b.service, "", Key{}, 1); len(first) == 0 {
		return newRanking(asOf), asOf, err
	}
	p, err := c.rankings.pasts.get(ctx, b)
	if err != nil {
		return nil, asOf, err
	}
	err = c.rankings.quick.pass(ctx, func() error {
		defer c.metrics.timeRefresh(b.period, "recent", time.Now())
		asOf = c.now()
		ends := map[Key]int64{}
		if err := c.sumHistory(ctx, b.service, b.period.start(asOf), p.from, ends); err != nil {
			return err
		}
		if err := c.sumHistory(ctx, b.service, p.to, SlotOf(asOf).Hour()+1, ends); err != nil {
			return err
		}
		r = newRanking(asOf)
		for key, views := range p.views {
			r.add(Count{key, views + ends[key]})
			delete(ends, key)
		}
		for key, views := range ends {
			r.add(Count{key, views})
		}
		r.finish()
		return nil
	})
	return r, asOf, c.readFailed(err)
}

func (c *Counter) sumHistory(ctx context.Context, service string, from, to Hour, sums map[Key]int64) error {
	if from >= to {
		return nil
	}
	return c.store.History(ctx, service, Span{}, from, to, func(key Key, _ Hour, q Quarters) { sums[key] += q.Sum() })
}
