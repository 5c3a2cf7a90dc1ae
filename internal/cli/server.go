package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"viewcount/cassandra"
	"viewcount/cassandra/session"
	"viewcount/embedded"
	"viewcount/internal/ground/telemetry/otlp"
	"viewcount/internal/httpapi"
	"viewcount/internal/httpapi/overload"
	"viewcount/views/core"
)

// A companion prepares the core before the server listens, and returns what to run beside the server.
type companion func(ctx context.Context, domain *core.Core, url string) (run func(), err error)

// serve runs the server until ctx ends. Its parts close in the reverse of the order that they open in.
func (c *serveCmd) serve(ctx context.Context, log *slog.Logger, beside companion) (err error) {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP) // for good, so that one cannot cut the drain short either
	rules, web, err := c.options()
	cfg, cfgErr := c.Cassandra.config()
	cfg.DeferWindow = c.DeferWindow
	if err := errors.Join(err, cfgErr); err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		defer runtime.KeepAlive(make([]byte, ballast))
		paceCollector(ctx)
	}
	slog.SetDefault(log) // for what libraries print through package log
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	rules.Log, rules.Metrics, web.Log, web.Metrics = log, metrics, log, metrics
	go c.Keys.watch(ctx, web.Keyring, hangUps, log)
	gate, stopGate, err := overload.Start(c.MaxDelay)
	if err != nil {
		return err
	}
	defer stopGate()
	web.Gate = gate
	tracer, stopTraces := otlp.Start(ctx, buildVersion(), log)
	defer stopTraces()
	web.Tracer = tracer

	where := c.DataDir
	if len(cfg.Hosts) > 0 {
		where = "cassandra " + cfg.Keyspace + "." + cfg.Table
	}
	var handler *httpapi.Handler
	var domain backend
	defer func() {
		if handler != nil {
			handler.Close()
		}
		if domain.Core != nil {
			err = errors.Join(err, domain.close())
		}
	}()

	api, err := listen(ctx, "--listen", c.Listen, httpapi.Starting(web), log)
	if err != nil {
		return err
	}
	defer api.close()
	api.WriteTimeout = writeTimeout(cfg)
	// Requests wait for a store that opens promptly. One that hangs must not keep pages from their script.
	accept := sync.OnceFunc(api.start)
	impatience := time.AfterFunc(time.Second, accept)
	domain, unreachable := c.open(ctx, cfg, rules)
	if !impatience.Stop() {
		accept() // waits for the timer's own call, which must not race with api.close
	}
	if unreachable != nil && (len(cfg.Hosts) == 0 || !session.Unreachable(unreachable)) {
		return unreachable
	}
	private := &endpoint{}
	if c.MetricsListen != "" {
		if private, err = listen(ctx, "--metrics-listen", c.MetricsListen, privateRoutes(metrics), log); err != nil {
			return err
		}
		defer private.close()
		private.start() // with no write timeout: a profile takes as long as it is asked to
	}
	start := sync.OnceFunc(func() {
		accept()
		log.Info("listening", "url", api.url, "metrics", private.url, "store", where, "version", buildVersion())
	})
	if unreachable != nil {
		start()
		if domain, err = c.awaitCassandra(ctx, cfg, rules, unreachable); ctx.Err() != nil {
			log.Info("shutting down")
			return nil
		} else if err != nil {
			return err
		}
		log.Info("Cassandra answers, and the server is ready")
	}

	if store, ok := domain.store.(*embedded.Store); ok {
		web.Backup = store.Backup
	}
	web.Store = domain.store
	handler = httpapi.New(domain.Core, web)
	api.RegisterOnShutdown(handler.EndStreams)
	if beside != nil {
		run, err := beside(ctx, domain.Core, api.url)
		if err != nil {
			return err
		}
		go run()
	}
	api.route(handler)
	start()

	select {
	case err := <-api.failed:
		return fmt.Errorf("serving: %w", err)
	case <-ctx.Done():
	}
	log.Info("shutting down")
	handler.Unready()
	time.Sleep(c.ShutdownDelay)
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), c.ShutdownTimeout)
	defer cancel()
	if api.Shutdown(deadline) != nil {
		log.Warn("requests outlasted --shutdown-timeout, and were cut off")
	}
	return nil
}

// writeTimeout outlasts the slowest write to the store, so that its answer is not lost. On Cassandra that
// is six stages of one and a half timeouts each, after as long again in the queue. An answer that is built
// whole, as GraphQL's is, starts the clock afresh, since one request may make many writes in turn.
func writeTimeout(cfg cassandra.Config) time.Duration {
	if len(cfg.Hosts) == 0 {
		return time.Minute
	}
	return time.Minute + 18*cfg.Timeout
}

func privateRoutes(metrics prometheus.Gatherer) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /debug/pprof/", pprof.Index)
	mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	// There is no /debug/pprof/cmdline, since the command line may hold secrets.
	return mux
}
