package httpapi

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rs/cors"

	"viewcount/views"
)

// hiddenOrigin is what a browser sends for a file, a sandboxed frame, and a beacon under a strict referrer policy.
const (
	hiddenOrigin     = "null"
	hiddenOriginCure = `send a beacon as fetch(url, {method: "POST", keepalive: true, body}), which names its page; or add null to --cors-origins, which any site can then pose as`
)

// origins is the one list that CORS, mutations, WebSockets, event streams and the beacon all obey.
type origins struct{ *cors.Cors }

func newOrigins(list []string) origins {
	opts := cors.Options{
		AllowedOrigins: list,
		AllowedMethods: []string{http.MethodGet, http.MethodPost},
		// No cookie is ever read, so no header needs keeping out, and clients add many of their own.
		AllowedHeaders: []string{"*"},
		// sendBeacon always sends credentials, and a browser logs an error unless they are allowed.
		AllowCredentials: true,
		ExposedHeaders:   []string{"Retry-After", "Date"},
		MaxAge:           7200,
	}
	// rs/cors reads an empty list as every origin, and for "*" it answers "*", which fails a request with credentials.
	if all := slices.Contains(list, "*"); all || len(list) == 0 {
		opts.AllowOriginFunc = func(string) bool { return all }
	}
	return origins{cors.New(opts)}
}

// withCORS also counts the preflights that fail, since a browser then drops the view that was to follow.
func (a *api) withCORS(next http.Handler) http.Handler {
	next = a.origins.Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodOptions {
			if err := a.origins.check(r); err != nil {
				a.refusals.countError(err)
			}
		}
		next.ServeHTTP(w, r)
	})
}

// check refuses a page from an unlisted origin. CORS alone does not: some requests have no preflight,
// and a browser remembers one for hours after its origin has left the list.
func (o origins) check(r *http.Request) error {
	origin := r.Header.Get("Origin")
	if origin == "" || r.Header.Get("Sec-Fetch-Site") == "same-origin" || o.OriginAllowed(r) {
		return nil
	}
	if u, err := url.Parse(origin); err == nil && strings.EqualFold(u.Host, r.Host) {
		return nil
	}
	origin, cure := fmt.Sprintf("%.100s", origin), "add that origin to --cors-origins"
	if origin == hiddenOrigin {
		cure = hiddenOriginCure
	}
	return refusal{error: views.Errorf(views.Forbidden, "pages from %q may not use this server; %s", origin, cure), reason: badOrigin, origin: origin}
}
