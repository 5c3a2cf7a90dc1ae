package views

import (
	"cmp"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	views     map[string]prometheus.Counter
	store     *prometheus.HistogramVec
	refresh   *prometheus.HistogramVec
	batchSize prometheus.Histogram
}

// LatencyBuckets are the bounds of every histogram of seconds: 0.25 ms to 16 s.
func LatencyBuckets() []float64 { return prometheus.ExponentialBuckets(0.00025, 2, 17) }

func newMetrics(reg prometheus.Registerer, queueDepth func() float64) metrics {
	auto := promauto.With(reg)
	auto.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "viewcount_queue_depth", Help: "Views that are waiting for the store or on their way to it.",
	}, queueDepth)
	m := metrics{
		views: map[string]prometheus.Counter{},
		store: auto.NewHistogramVec(prometheus.HistogramOpts{
			Name: "viewcount_store_seconds", Help: "Time taken by calls to the store.", Buckets: LatencyBuckets(),
		}, []string{"operation"}),
		refresh: auto.NewHistogramVec(prometheus.HistogramOpts{
			Name: "viewcount_ranking_refresh_seconds", Help: "Time taken to refresh a ranking.", Buckets: LatencyBuckets(),
		}, []string{"period", "kind"}),
		batchSize: auto.NewHistogram(prometheus.HistogramOpts{
			Name: "viewcount_batch_size", Help: "Writes in each batch sent to the store.", Buckets: prometheus.ExponentialBuckets(1, 2, 11),
		}),
	}
	views := auto.NewCounterVec(prometheus.CounterOpts{
		Name: "viewcount_views_total", Help: "Writes asked for, by outcome or error code.",
	}, []string{"outcome"})
	// Every series starts at 0, so that an alert sees the first failure as a rise.
	for _, label := range []string{
		string(Counted), string(Pending), string(AlreadyApplied), string(RepeatView), string(NotAViewer),
		string(BadInput), string(Forbidden), string(RateLimited), string(Unavailable), string(OutcomeUnknown),
	} {
		m.views[label] = views.WithLabelValues(label)
	}
	return m
}

func (m metrics) count(r Result) {
	if counter, ok := m.views[cmp.Or(string(r.Outcome), string(CodeOf(r.Err)))]; ok {
		counter.Inc()
	}
}

func (m metrics) timeStore(operation string, start time.Time) {
	m.store.WithLabelValues(operation).Observe(time.Since(start).Seconds())
}

func (m metrics) timeRefresh(period Period, kind string, start time.Time) {
	m.refresh.WithLabelValues(string(period), kind).Observe(time.Since(start).Seconds())
}
