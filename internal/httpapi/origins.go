package httpapi

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/rs/cors"

	"viewcount/views"
)

// origins is the one list that CORS, WebSockets, event streams and the beacon all obey.
type origins struct{ *cors.Cors }

func newOrigins(list []string) origins {
	opts := cors.Options{
		AllowedOrigins: list,
		AllowedMethods: []string{http.MethodGet, http.MethodPost},
		// No cookie is ever read, so no header needs keeping out, and clients add many of their own.
		AllowedHeaders: []string{"*"},
		// sendBeacon always sends credentials, and a browser logs an error unless they are allowed.
		AllowCredentials: true,
		ExposedHeaders:   []string{"Retry-After"},
		MaxAge:           7200,
	}
	if len(list) == 0 { // rs/cors reads an empty list as every origin
		opts.AllowOriginFunc = func(string) bool { return false }
	}
	return origins{cors.New(opts)}
}

// check refuses a page from an unlisted origin, for the routes that a browser reaches with no preflight.
func (o origins) check(r *http.Request) error {
	origin := r.Header.Get("Origin")
	if origin == "" || r.Header.Get("Sec-Fetch-Site") == "same-origin" || o.OriginAllowed(r) {
		return nil
	}
	if u, err := url.Parse(origin); err == nil && strings.EqualFold(u.Host, r.Host) {
		return nil
	}
	return views.Errorf(views.Forbidden, "pages from %.100q may not use this server; add that origin to --cors-origins", origin)
}
