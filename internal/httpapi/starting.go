package httpapi

import (
	"cmp"
	"net/http"

	"viewcount/views"
	"viewcount/web"
)

// Starting serves in a [Handler]'s place until the store has opened: the server is alive, and not ready.
// Pages get their script, which keeps their views for later.
func Starting(opts Options) http.Handler {
	waiting := views.Errorf(views.Unavailable, "the server is waiting for its store, and did nothing; try again")
	mux := http.NewServeMux()
	web.Register(mux)
	mux.HandleFunc("GET /badge.svg", func(w http.ResponseWriter, r *http.Request) {
		b, err := parseBadge(r.URL.RawQuery)
		b.draw(w, 0, cmp.Or(err, waiting))
	})
	mux.HandleFunc("GET /healthz", healthy)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		say(w, http.StatusServiceUnavailable, "waiting for the store")
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { refuse(w, waiting) })
	return newOrigins(opts.Origins).Handler(mux)
}

func healthy(w http.ResponseWriter, _ *http.Request) { say(w, http.StatusOK, "ok") }
