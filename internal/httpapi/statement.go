package httpapi

import (
	"net/http"
	"time"

	"viewcount/internal/transfer"
	"viewcount/views"
	"viewcount/views/access"
)

// statement streams the CSV of the lines that the caller may see.
func (a *api) statement(w http.ResponseWriter, r *http.Request) {
	query, caller := r.URL.Query(), a.callers.of(r)
	ctx := access.WithCaller(r.Context(), caller)
	s, err := a.domain.Statements.Get(ctx, caller, query.Get("service"), query.Get("name"))
	if err == nil && s == nil {
		err = views.Errorf(views.BadInput, "the service %q has no statement named %q; closeStatement makes one", query.Get("service"), query.Get("name"))
	}
	if err == nil && query.Has("group") {
		s, err = s.Narrow(nil, new(query.Get("group")))
	}
	if err != nil {
		a.refuse(w, err)
		return
	}
	w.Header().Set("Content-Type", transfer.StatementType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	if s.Whole() {
		w.Header().Set(transfer.StatementDigest, s.Record.Statement.Digest)
	}
	s.Charge = func() error { return http.NewResponseController(w).SetWriteDeadline(time.Now().Add(exportStall)) }
	if err := s.WriteCSV(ctx, w); err != nil {
		a.log.Warn("a statement was cut short", "cause", err)
		panic(http.ErrAbortHandler) // or the client would take what it has for the whole
	}
}
