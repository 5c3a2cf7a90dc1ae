package cli

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"viewcount/cassandra"
	"viewcount/cassandra/admin"
	"viewcount/cassandra/session"
	"viewcount/embedded"
	"viewcount/views"
	"viewcount/views/core"
)

// A backend is a core and the store beneath it.
type backend struct {
	*core.Core
	store views.Movable
}

func (b backend) close() error {
	b.Close()
	return b.store.Close()
}

// open makes one attempt, and leaves nothing behind if it fails.
func (c *serveCmd) open(ctx context.Context, cfg cassandra.Config, rules core.Options) (b backend, err error) {
	metrics := &undoableMetrics{Registerer: rules.Metrics}
	defer func() {
		if err != nil {
			metrics.undo()
		}
	}()
	cfg.Log, cfg.Metrics, rules.Metrics = rules.Log, metrics, metrics
	var lookout *admin.Lookout
	if rules.ShareReads = len(cfg.Hosts) > 0; !rules.ShareReads {
		b.store, err = embedded.Open(c.DataDir, rules.Log)
	} else if lookout, err = admin.Vet(ctx, cfg, c.AcceptDrift); err == nil {
		b.store, err = cassandra.Open(ctx, cfg)
	}
	if err != nil {
		return backend{}, err
	}
	if b.Core, err = core.New(ctx, b.store, rules); err != nil {
		return backend{}, errors.Join(err, b.store.Close())
	}
	if lookout != nil {
		lookout.Start(ctx)
	}
	return b, nil
}

// awaitCassandra tries again after the failure err, until the store opens or fails for another cause than
// that no node answers, or ctx ends.
func (c *serveCmd) awaitCassandra(ctx context.Context, cfg cassandra.Config, rules core.Options, err error) (b backend, _ error) {
	logging := rate.Sometimes{Interval: 30 * time.Second}
	for err != nil && session.Unreachable(err) {
		logging.Do(func() {
			rules.Log.Warn("waiting for Cassandra, and not ready until it answers", slog.Any("cause", err))
		})
		select {
		case <-ctx.Done():
			return backend{}, ctx.Err()
		case <-time.After(time.Second):
			b, err = c.open(ctx, cfg, rules)
		}
	}
	return b, err
}

// undoableMetrics lets the next attempt register what a failed one did.
type undoableMetrics struct {
	prometheus.Registerer
	registered []prometheus.Collector
}

func (m *undoableMetrics) MustRegister(collectors ...prometheus.Collector) {
	m.Registerer.MustRegister(collectors...)
	m.registered = append(m.registered, collectors...)
}

func (m *undoableMetrics) undo() {
	for _, collector := range m.registered {
		m.Unregister(collector)
	}
}
