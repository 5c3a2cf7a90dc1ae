package httpapi

import (
	"net/http"

	"viewcount/internal/httpapi/overload"
	"viewcount/resolvers/scalar"
	"viewcount/views"
	"viewcount/views/access"
)

// beacon counts one view from navigator.sendBeacon, whose plain-text POST has no preflight.
func (a *api) beacon(w http.ResponseWriter, r *http.Request) {
	outcome, err := a.countBeacon(r)
	if err != nil {
		a.refuse(w, err)
		return
	}
	reply(w, r, http.StatusOK, []byte(`{"outcome":"`+outcome+`"}`))
}

func (a *api) countBeacon(r *http.Request) (views.Outcome, error) {
	// A page that hides its origin could be any site's, unless the browser vouches that it is this one's.
	ownSite := r.Header.Get("Origin") == hiddenOrigin && r.Header.Get("Sec-Fetch-Site") == "same-site" && len(a.opts.Origins) > 0
	if err := a.origins.check(r); err != nil && !ownSite {
		return "", err
	}
	q := &request{api: a, caller: a.callers.of(r)}
	defer q.release()
	if q.caller.Role != access.Viewer { // this route is for readers alone
		q.caller = q.caller.WithoutToken()
	}
	if !a.gate.Admit(q.caller.Client(), func() overload.Class { return overload.Views }) {
		return "", errOverloaded
	}
	text, err := q.readBody(r)
	if err != nil {
		return "", err
	}
	value, err := decodeJSON(text)
	if err != nil {
		return "", err
	}
	var in scalar.ViewInput
	fields, ok := value.(map[string]any)
	deferred, isBoolean := fields["deferred"].(bool)
	if fields["deferred"] == nil {
		deferred = true // as a rule nobody reads the answer
	} else if !isBoolean {
		return "", badInput("deferred: give true or false")
	}
	if delete(fields, "deferred"); !ok || in.UnmarshalGQL(value) != nil {
		return "", badInput(`a beacon is one JSON object, such as {"serviceId": "s", "contentId": "c", "episodeId": "e"}`)
	}
	if in.Err != nil {
		return "", in.Err
	}
	var result views.Result
	work := a.gate.Begin(q.caller.Client(), overload.Views)
	defer func() { work.End(views.CodeOf(result.Err) == views.Unavailable) }()
	view := in.View()
	view.Deferred = deferred
	result = a.domain.Ingester.Add(q.caller, []views.View{view})[0]
	return result.Outcome, result.Err
}
