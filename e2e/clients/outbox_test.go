package clients_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/embedded"
	"viewcount/internal/httpapi"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/core"
)

// TestOutbox runs its servers in this process, since tokens and keys must end by a clock that the test moves.
func TestOutbox(t *testing.T) {
	browser := chromium(t)
	node(t, "outbox", append(browser, "SERVER="+serveByClock(t, false), "CLOSED="+serveByClock(t, true))...)
}

// serveByClock returns the URL of a server whose time stands still, at what /clock?ms= last set.
// It has no viewer window, which would hide a view that counts twice.
func serveByClock(t *testing.T, requireToken bool) string {
	var ms atomic.Int64
	ms.Store(time.Now().UnixMilli())
	now := func() time.Time { return time.UnixMilli(ms.Load()) }
	log := slog.New(slog.DiscardHandler)
	store, err := embedded.Open(t.TempDir(), log)
	check(t, err)
	domain, err := core.New(t.Context(), store, core.Options{Access: access.Options{RequireToken: requireToken}, HistoryDays: views.MinHistoryDays, Now: now})
	check(t, err)
	keyring := access.NewKeyring(access.Keys{Secrets: []string{secret}}, now)
	handler := httpapi.New(domain, httpapi.Options{Keyring: keyring, Origins: []string{"http://site.test"}, Log: log})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if set, err := strconv.ParseInt(r.URL.Query().Get("ms"), 10, 64); err == nil {
			ms.Store(set)
			w.Header().Set("Access-Control-Allow-Origin", "*")
			return
		}
		w.Header().Set("Date", now().UTC().Format(http.TimeFormat))
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(func() {
		server.Close()
		handler.Close()
		domain.Close()
		check(t, store.Close())
	})
	return server.URL
}
