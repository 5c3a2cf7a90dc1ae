package settle

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"viewcount/views"
)

type metrics struct {
	unknown                           prometheus.Counter
	deferred                          map[string]prometheus.Counter
	landed, resent, subtracted, alarm prometheus.Counter
}

func newMetrics(s *Settler) metrics {
	auto := promauto.With(s.Metrics)
	auto.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "viewcount_unsettled_writes", Help: "Writes of all servers whose fate is still open.",
	}, func() float64 {
		s.backlog.mu.Lock()
		defer s.backlog.mu.Unlock()
		return float64(s.open.Load()) + float64(len(s.backlog.writes))
	})
	auto.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "viewcount_unsettled_oldest_seconds", Help: "Age of the oldest recorded write whose fate is still open.",
	}, func() float64 {
		if oldest := s.oldest.Load(); oldest != 0 {
			return s.Now().Sub(time.Unix(oldest, 0)).Seconds()
		}
		return 0
	})
	auto.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "viewcount_deferred_views", Help: "Views that this server has accepted and not yet counted.",
	}, func() float64 {
		s.deferrals.mu.Lock()
		defer s.deferrals.mu.Unlock()
		return float64(s.deferrals.waiting)
	})
	auto.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "viewcount_deferred_oldest_seconds", Help: "How long the oldest of them has waited.",
	}, func() float64 { return s.deferredAge().Seconds() })
	deferred, outcomes := map[string]prometheus.Counter{}, auto.NewCounterVec(prometheus.CounterOpts{
		Name: "viewcount_deferred_outcomes_total", Help: "Views that this server took from journals, by what became of them.",
	}, []string{"outcome"})
	for _, label := range []string{string(views.Counted), string(views.Pending), string(views.AlreadyApplied), string(views.RepeatView), string(views.BadInput)} {
		deferred[label] = outcomes.WithLabelValues(label)
	}
	actions := auto.NewCounterVec(prometheus.CounterOpts{
		Name: "viewcount_settlements_total", Help: "Steps that this server took to settle writes.",
	}, []string{"action"})
	return metrics{
		deferred: deferred,
		unknown: auto.NewCounter(prometheus.CounterOpts{
			Name: "viewcount_unknown_writes_total", Help: "Batches that Cassandra neither confirmed nor refused.",
		}),
		landed: actions.WithLabelValues("landed"), resent: actions.WithLabelValues("resent"),
		subtracted: actions.WithLabelValues("subtracted"), alarm: actions.WithLabelValues("alarm"),
	}
}

func (m metrics) countDeferred(r views.Result) {
	counter, ok := m.deferred[string(r.Outcome)+string(views.CodeOf(r.Err))]
	if !ok { // its seal has it counted, though it could not be recorded
		counter = m.deferred[string(views.Pending)]
	}
	counter.Inc()
}
