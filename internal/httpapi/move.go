package httpapi

import (
	"encoding/gob"
	"encoding/json"
	"net/http"

	"viewcount/internal/transfer"
	"viewcount/views"
	"viewcount/views/carry"
)

// moveOrigin tells a move which store this is.
func (a *api) moveOrigin(w http.ResponseWriter, r *http.Request) {
	move, err := views.MoveOf(r.Context(), a.opts.Store)
	if err != nil {
		a.refuse(w, views.Errorf(views.Unavailable, "the store is unavailable and could not be read; try again"))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(transfer.Origin{Secret: a.opts.Store.Secret(), Move: move}) // a client that lost it asks again
}

// moveParcels streams all that is not a count, as gobs: the keys of entries are not text.
func (a *api) moveParcels(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", transfer.ParcelsType)
	w.Header().Set("Cache-Control", "no-store")
	ctx, out := r.Context(), gob.NewEncoder(&patientWriter{ResponseWriter: w})
	// A deferred view has no key in the store until it is counted.
	site, err := a.domain.Feed.Site(ctx, "")
	for i := 0; err == nil && i < len(site.Services); i++ {
		_, err = a.domain.Jobs.Settle(ctx, site.Services[i], nil)
	}
	if err == nil {
		err = a.domain.Viewers.Flush(ctx)
	}
	if err == nil {
		err = carry.Send(ctx, a.opts.Store, func(p carry.Parcel) error { return out.Encode(transfer.Sent{Parcel: p}) })
	}
	last := transfer.Sent{Done: err == nil}
	if err != nil {
		a.log.Warn("a move was cut short", "cause", err)
		if last.Error = "the old store could not be read; its server's log says why"; views.CodeOf(err) != "" {
			last.Error = err.Error()
		}
	}
	_ = out.Encode(last) // without it, the client fails for want of Done
}
