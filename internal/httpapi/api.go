// Package httpapi serves viewcount's routes: GraphQL over HTTP, WebSocket and SSE, the beacon, the
// pages, health checks, and the admin's import, export and backup.
package httpapi

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"viewcount/internal/ground/telemetry"
	"viewcount/internal/httpapi/overload"
	"viewcount/resolvers"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/core"
	"viewcount/web"
)

// Options are a [Handler]'s settings.
type Options struct {
	Keyring        *access.Keyring
	Origins        []string
	TrustedProxies []netip.Prefix
	ClientIPHeader string                // the one header that they are believed on; "" is any of the usual three
	TagHeaders     map[string]string     // by tag, the canonical name of the header that they are believed on
	CacheMaxAge    time.Duration         // of queries by GET
	Gate           *overload.Gate        // defaults to one that refuses nothing
	Backup         func(io.Writer) error // nil unless the store is the embedded one
	Store          views.Movable         // for a move; without it there is no such route

	Log     *slog.Logger
	Metrics prometheus.Registerer
	Tracer  telemetry.Tracer
}

// A Handler serves every route.
type Handler struct {
	http.Handler
	api *api
}

type api struct {
	opts     Options
	domain   *core.Core
	log      *slog.Logger
	exec     *resolvers.Executor
	callers  callers
	origins  origins
	gate     *overload.Gate
	memory   memory
	refusals refusals
	initWait time.Duration // for a WebSocket's connection_init

	unready atomic.Bool
	// streaming ends when WebSockets and event streams must close. The HTTP server cannot end them:
	// it would wait for a stream for ever, and it has forgotten the sockets.
	streaming  context.Context
	endStreams context.CancelFunc
	sockets    sync.WaitGroup
}

// New returns a handler for the core. Close it before the core.
func New(domain *core.Core, opts Options) *Handler {
	a := &api{
		opts: opts, domain: domain, log: opts.Log,
		exec:     resolvers.New(domain, opts.Log, opts.Metrics),
		callers:  callers{opts.Keyring, newAddresses(opts), newRobots(), domain.Policy.Tags(), opts.TagHeaders},
		origins:  newOrigins(opts.Origins),
		gate:     cmp.Or(opts.Gate, overload.New(0, time.Now, nil)),
		memory:   newMemory(),
		refusals: newRefusals(opts),
		initWait: 10 * time.Second,
	}
	a.streaming, a.endStreams = context.WithCancel(context.Background())

	seconds := promauto.With(opts.Metrics).NewHistogramVec(prometheus.HistogramOpts{
		Name: "viewcount_request_seconds", Help: "Time taken to answer requests, streams aside.", Buckets: telemetry.LatencyBuckets(),
	}, []string{"route"})
	timed := func(route string, serve http.HandlerFunc) http.HandlerFunc {
		observer := seconds.WithLabelValues(route)
		serve = telemetry.Route(opts.Tracer, route, serve)
		return func(w http.ResponseWriter, r *http.Request) {
			start := time.Now()
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			serve(w, r)
			observer.Observe(time.Since(start).Seconds())
			if w.Header()["Retry-After"] != nil { // so short a reply is not sent until this returns
				a.gate.HoldRefusal(r.Context())
			}
		}
	}

	mux := http.NewServeMux()
	web.Register(mux)
	plain := timed("/graphql", a.graphql)
	mux.HandleFunc("/graphql", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case wantsSocket(r):
			a.socket(w, r)
		case negotiate(r) == eventStream:
			a.events(w, r)
		default:
			plain(w, r)
		}
	})
	mux.HandleFunc("POST /beacon", timed("/beacon", a.beacon))
	mux.HandleFunc("POST /import", timed("/import", a.admin("import", a.givingWay(a.importChunk))))
	mux.HandleFunc("GET /export", a.export)
	mux.HandleFunc("GET /statement", a.statement)
	mux.HandleFunc("POST /export", a.feed)
	if opts.Store != nil {
		mux.HandleFunc("POST /move", a.admin("move", a.moveOrigin))
		mux.HandleFunc("GET /move", a.admin("move", a.moveParcels))
	}
	mux.HandleFunc("GET /backup", a.admin("backup", a.backup()))
	mux.HandleFunc("GET /badge.svg", timed("/badge.svg", a.badge))
	mux.HandleFunc("GET /healthz", healthy)
	mux.HandleFunc("GET /readyz", a.ready)
	return &Handler{a.withCORS(mux), a}
}

// Unready makes /readyz fail, so that a load balancer sends new requests elsewhere.
func (h *Handler) Unready() { h.api.unready.Store(true) }

// EndStreams closes WebSockets and event streams in a way that makes their clients reconnect.
func (h *Handler) EndStreams() { h.api.endStreams() }

// Close is for after the HTTP server has shut down. It waits for the WebSockets to close.
func (h *Handler) Close() {
	h.EndStreams()
	h.api.sockets.Wait()
	h.api.exec.Close()
}

func (a *api) ready(w http.ResponseWriter, r *http.Request) {
	if a.unready.Load() {
		say(w, http.StatusServiceUnavailable, "shutting down")
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), 3*time.Second)
	defer cancel()
	if err := a.domain.Ping(ctx); err != nil {
		say(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	say(w, http.StatusOK, "ready")
}

// admin guards a route that reaches the whole store.
func (a *api) admin(action string, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		caller := a.callers.of(r)
		if err := a.domain.Policy.MayAdminister(caller, action, "", views.Key{}); err != nil {
			a.refuse(w, err)
			return
		}
		serve(w, r.WithContext(access.WithCaller(r.Context(), caller)))
	}
}
