package views

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"
)

// MinHistoryDays is the shortest retention that still holds the 30-day ranking.
const MinHistoryDays = 31

// Options are a [Counter]'s settings.
type Options struct {
	ViewerWindow   time.Duration // how long a viewer's repeats do not count; 0 counts them all
	RateLimit      float64       // views a second for each anonymous client; 0 is no limit
	Services       []string      // the accepted service ids; none accepts all
	RequireToken   bool          // refuse anonymous writes
	PrivateHistory bool          // refuse anonymous reads of history
	HistoryDays    int           // days of history kept before today; at least MinHistoryDays
	ShareReads     bool          // merge concurrent reads, which pays when the store is across a network

	Now     func() time.Time      // defaults to time.Now
	Log     *slog.Logger          // defaults to none
	Metrics prometheus.Registerer // defaults to none
}

// A Counter applies the counting rules to a [Store]. It is safe for concurrent use.
type Counter struct {
	store   Store
	opts    Options
	now     func() time.Time
	metrics metrics
	macs    sync.Pool
	logging rate.Sometimes
	limit   atomic.Int32 // the retention limit, as last read

	allowance allowance
	turns     turns
	writes    *merger[writeQueue, *Write]
	counts    *merger[string, *lookup[Key]]
	totals    *merger[string, *lookup[string]]
	scans     gate
	zones     zones
	rankings  rankings

	life context.Context // of background work
	stop context.CancelFunc
	work sync.WaitGroup
}

// New starts a Counter on store. Close the Counter before the store.
func New(ctx context.Context, store Store, opts Options) (*Counter, error) {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	opts.HistoryDays = max(opts.HistoryDays, MinHistoryDays)

	c := &Counter{
		store: store, opts: opts, now: opts.Now,
		logging:   rate.Sometimes{Interval: time.Second},
		allowance: newAllowance(opts.RateLimit),
		scans:     newGate(16, 1024),
		zones:     newZones(),
	}
	c.life, c.stop = context.WithCancel(context.WithoutCancel(ctx))
	c.macs.New = func() any { return hmac.New(sha256.New, store.Secret()) }
	c.writes = newMerger(c.commit)
	c.counts = newMerger(sharing(c, c.readCounts))
	c.totals = newMerger(sharing(c, c.readTotals))
	c.metrics = newMetrics(opts.Metrics, c.writes.depth)
	c.startRankings()

	if _, err := c.retained(ctx); err != nil {
		c.stop()
		return nil, fmt.Errorf("reading the retention limit: %w", errors.Unwrap(err))
	}
	c.work.Go(c.maintain)
	return c, nil
}

// Close refuses new work, and returns once every write already taken has its answer.
func (c *Counter) Close() {
	c.writes.close()
	c.stop()
	c.counts.close()
	c.totals.close()
	c.rankings.close()
	c.work.Wait()
}

// Ping reports whether the store can take reads and writes now.
func (c *Counter) Ping(ctx context.Context) error {
	return c.readFailed(c.store.Ping(ctx))
}

func (c *Counter) maintain() {
	tick := time.NewTicker(time.Minute)
	defer tick.Stop()
	for {
		select {
		case <-c.life.Done():
			return
		case <-tick.C:
			c.rankings.forget()
			_, _ = c.retained(c.life) // a failure is logged, and the next tick tries again
		}
	}
}

// retained advances the stored retention limit and returns it. Whatever writes into the past asks
// first, since another server may have moved the limit, and a deleted counter must stay unused.
func (c *Counter) retained(ctx context.Context) (Day, error) {
	first, err := c.store.Retain(ctx, c.firstDay())
	if err != nil {
		return 0, c.readFailed(err)
	}
	c.limit.Store(int32(first))
	return first, nil
}

// firstDay is the retention limit as far as this server knows.
func (c *Counter) firstDay() Day {
	return max(Day(c.limit.Load()), DayOf(c.now())-Day(c.opts.HistoryDays))
}

func (c *Counter) accepts(service string) bool {
	return len(c.opts.Services) == 0 || slices.Contains(c.opts.Services, service)
}

// CheckService refuses a service id that is invalid, or that this server does not accept.
func (c *Counter) CheckService(id string) error {
	if err := CheckID("serviceId", id); err != nil {
		return err
	}
	if !c.accepts(id) {
		return Errorf(BadInput, "this server does not count the service %q; check the id, or add it to --services", id)
	}
	return nil
}

// hash is keyed by the store's secret. Parts hold no NUL, so different lists never read the same.
func (c *Counter) hash(parts ...string) Hash {
	mac := c.macs.Get().(hash.Hash)
	defer c.macs.Put(mac)
	mac.Reset()
	buf := make([]byte, 0, 128)
	for _, p := range parts {
		buf = append(append(buf, p...), 0)
	}
	mac.Write(buf)
	return Hash(mac.Sum(buf[:0]))
}

// readFailed turns a store's error into one for clients, and logs the cause.
func (c *Counter) readFailed(err error) error {
	if err == nil || CodeOf(err) != "" {
		return err
	}
	if !errors.Is(err, context.Canceled) {
		c.logFailure("a read failed", err)
	}
	return &Error{Unavailable, "the store is unavailable and could not be read; try again", err}
}

// logFailure writes one line a second at most: an outage fails every request alike.
func (c *Counter) logFailure(msg string, cause error) {
	c.logging.Do(func() { c.opts.Log.Warn(msg, "cause", cause) })
}
