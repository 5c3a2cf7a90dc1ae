package ingest

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"viewcount/views"
)

type metrics struct {
	outcomes  map[string]prometheus.Counter
	batchSize prometheus.Histogram
}

func newMetrics(reg prometheus.Registerer, queueDepth func() float64) metrics {
	auto := promauto.With(reg)
	auto.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "viewcount_queue_depth", Help: "Views that are waiting for the store or on their way to it.",
	}, queueDepth)
	m := metrics{
		outcomes: map[string]prometheus.Counter{},
		batchSize: auto.NewHistogram(prometheus.HistogramOpts{
			Name: "viewcount_batch_size", Help: "Writes in each batch sent to the store.", Buckets: prometheus.ExponentialBuckets(1, 2, 11),
		}),
	}
	total := auto.NewCounterVec(prometheus.CounterOpts{
		Name: "viewcount_views_total", Help: "Writes asked for, by outcome or error code.",
	}, []string{"outcome"})
	// Every series starts at 0, so that an alert sees the first failure as a rise.
	for _, label := range []string{
		string(views.Counted), string(views.Pending), string(views.Accepted), string(views.AlreadyApplied), string(views.RepeatView), string(views.NotAViewer),
		string(views.BadInput), string(views.Forbidden), string(views.RateLimited), string(views.Unavailable), string(views.OutcomeUnknown),
	} {
		m.outcomes[label] = total.WithLabelValues(label)
	}
	return m
}

func (m metrics) count(r views.Result) {
	if counter, ok := m.outcomes[cmp.Or(string(r.Outcome), string(views.CodeOf(r.Err)))]; ok {
		counter.Inc()
	}
}
