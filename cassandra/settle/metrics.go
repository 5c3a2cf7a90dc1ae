package settle

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	unknown                           prometheus.Counter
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
	actions := auto.NewCounterVec(prometheus.CounterOpts{
		Name: "viewcount_settlements_total", Help: "Steps that this server took to settle writes.",
	}, []string{"action"})
	return metrics{
		unknown: auto.NewCounter(prometheus.CounterOpts{
			Name: "viewcount_unknown_writes_total", Help: "Batches that Cassandra neither confirmed nor refused.",
		}),
		landed: actions.WithLabelValues("landed"), resent: actions.WithLabelValues("resent"),
		subtracted: actions.WithLabelValues("subtracted"), alarm: actions.WithLabelValues("alarm"),
	}
}
