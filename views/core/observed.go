package core

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"viewcount/internal/ground/telemetry"
	"viewcount/views"
)

// An observed store times each call and logs its failure, and returns only errors that are fit for
// clients. It does not embed the store, so that a new method cannot pass unobserved.
type observed struct {
	store   views.Store
	log     *slog.Logger
	logging rate.Sometimes // an outage fails every request alike
	seconds *prometheus.HistogramVec
}

func observe(store views.Store, log *slog.Logger, metrics prometheus.Registerer) *observed {
	return &observed{
		store: store, log: log, logging: rate.Sometimes{Interval: time.Second},
		seconds: promauto.With(metrics).NewHistogramVec(prometheus.HistogramOpts{
			Name: "viewcount_store_seconds", Help: "Time taken by calls to the store.", Buckets: telemetry.LatencyBuckets(),
		}, []string{"operation"}),
	}
}

// finish is deferred by each read.
func (o *observed) finish(ctx context.Context, operation string, start time.Time, err *error) {
	telemetry.StoreCall(ctx, operation, start, *err)
	o.seconds.WithLabelValues(operation).Observe(time.Since(start).Seconds())
	if *err == nil || views.CodeOf(*err) != "" {
		return
	}
	if !errors.Is(*err, context.Canceled) {
		o.logging.Do(func() { o.log.Warn("a read failed", "cause", *err) })
	}
	*err = &views.Error{Code: views.Unavailable, Message: "the store is unavailable and could not be read; try again", Cause: *err}
}

func (o *observed) Write(ctx context.Context, service string, writes []views.Write) []views.Result {
	defer o.finish(ctx, "write", time.Now(), new(error))
	results := o.store.Write(ctx, service, writes)
	for _, r := range results {
		if cause := errors.Unwrap(r.Err); cause != nil {
			o.logging.Do(func() { o.log.Warn("a write failed", "cause", cause) })
		}
	}
	return results
}

func (o *observed) KeepsTotals() bool { return o.store.KeepsTotals() }

func (o *observed) Counts(ctx context.Context, service string, keys []views.Key) (_ []int64, err error) {
	defer o.finish(ctx, "counts", time.Now(), &err)
	return o.store.Counts(ctx, service, keys)
}

func (o *observed) Totals(ctx context.Context, service string, contents []string) (_ []int64, err error) {
	defer o.finish(ctx, "totals", time.Now(), &err)
	return o.store.Totals(ctx, service, contents)
}

func (o *observed) Recall(ctx context.Context, service string, w views.Write) (_ views.Outcome, err error) {
	defer o.finish(ctx, "recall", time.Now(), &err)
	return o.store.Recall(ctx, service, w)
}

func (o *observed) History(ctx context.Context, service string, span views.Span, from, to views.Hour, yield func(views.Key, views.Hour, views.Quarters)) (err error) {
	defer o.finish(ctx, "history", time.Now(), &err)
	return o.store.History(ctx, service, span, from, to, yield)
}

func (o *observed) Sums(ctx context.Context, service string, of views.Selection, in views.Intervals, yield func(views.Key, int, int64)) (err error) {
	defer o.finish(ctx, "history", time.Now(), &err)
	return o.store.Sums(ctx, service, of, in, yield)
}

func (o *observed) TaggedSums(ctx context.Context, service string, of views.Selection, in views.Intervals, yield func(views.Key, views.Tags, int, int64)) (err error) {
	defer o.finish(ctx, "history", time.Now(), &err)
	return o.store.TaggedSums(ctx, service, of, in, yield)
}

func (o *observed) Removals(ctx context.Context, service string, contents []string, first, end views.Day, yield func(string, views.Day, int64)) (err error) {
	defer o.finish(ctx, "changes", time.Now(), &err)
	return o.store.Removals(ctx, service, contents, first, end, yield)
}

func (o *observed) ServiceTotal(ctx context.Context, service string) (_ int64, err error) {
	defer o.finish(ctx, "totals", time.Now(), &err)
	return o.store.ServiceTotal(ctx, service)
}

func (o *observed) Contents(ctx context.Context, service, prefix, after string, limit int) (_ []views.Count, err error) {
	defer o.finish(ctx, "scan", time.Now(), &err)
	return o.store.Contents(ctx, service, prefix, after, limit)
}

func (o *observed) ListEntries(ctx context.Context, c views.Collection, from, to string, limit int) (_ []views.Entry, err error) {
	defer o.finish(ctx, "entries", time.Now(), &err)
	return o.store.ListEntries(ctx, c, from, to, limit)
}

func (o *observed) GetEntries(ctx context.Context, c views.Collection, keys []string) (_ [][]byte, err error) {
	defer o.finish(ctx, "entries", time.Now(), &err)
	return o.store.GetEntries(ctx, c, keys)
}

func (o *observed) PutEntries(ctx context.Context, c views.Collection, entries []views.Entry) (err error) {
	defer o.finish(ctx, "entries", time.Now(), &err)
	return o.store.PutEntries(ctx, c, entries)
}

func (o *observed) SwapEntry(ctx context.Context, c views.Collection, key string, old, value []byte) (_ bool, err error) {
	defer o.finish(ctx, "entries", time.Now(), &err)
	return o.store.SwapEntry(ctx, c, key, old, value)
}

func (o *observed) Follow(service string, of views.Selection) views.Look {
	look := o.store.Follow(service, of)
	return func(ctx context.Context, awaited ...string) (_ views.Unsettled, err error) {
		defer o.finish(ctx, "barrier", time.Now(), &err)
		return look(ctx, awaited...)
	}
}

func (o *observed) Hold(ctx context.Context, service string, contents []string, d time.Duration, read func(context.Context) error) (_ bool, err error) {
	defer o.finish(ctx, "hold", time.Now(), &err)
	return o.store.Hold(ctx, service, contents, d, read)
}

func (o *observed) Watch(service string) views.Watcher {
	return observedWatcher{o.store.Watch(service), o}
}

type observedWatcher struct {
	views.Watcher
	store *observed
}

func (w observedWatcher) Changes(ctx context.Context, first views.Day) (_ views.Changes, err error) {
	defer w.store.finish(ctx, "changes", time.Now(), &err)
	return w.Watcher.Changes(ctx, first)
}

func (o *observed) Scan(ctx context.Context, service, content string, after views.Key, limit int) (_ []views.Count, err error) {
	defer o.finish(ctx, "scan", time.Now(), &err)
	return o.store.Scan(ctx, service, content, after, limit)
}

func (o *observed) Services(ctx context.Context) (_ []string, err error) {
	defer o.finish(ctx, "services", time.Now(), &err)
	return o.store.Services(ctx)
}

func (o *observed) Ping(ctx context.Context) (err error) {
	defer o.finish(ctx, "ping", time.Now(), &err)
	return o.store.Ping(ctx)
}

func (o *observed) Retain(ctx context.Context, first views.Day) (_ views.Day, err error) {
	defer o.finish(ctx, "retain", time.Now(), &err)
	return o.store.Retain(ctx, first)
}

func (o *observed) Secret() []byte { return o.store.Secret() }
func (o *observed) Close() error   { return o.store.Close() }
