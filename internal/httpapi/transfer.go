package httpapi

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"viewcount/internal/transfer"
	"viewcount/views"
	"viewcount/views/access"
)

// exportStall is how long an export waits for a client that has stopped reading.
const exportStall = 5 * time.Minute

// givingWay makes a step wait while live traffic needs the server.
func (a *api) givingWay(step http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { a.gate.Bulk(r.Context(), func() { step(w, r) }) }
}

// importChunk takes one step of an import.
func (a *api) importChunk(w http.ResponseWriter, r *http.Request) {
	switch step := r.URL.Query().Get("step"); step {
	case transfer.StepTerms:
		takeStep(w, r, func(ctx context.Context, _ struct{}) (views.Terms, error) { return a.domain.Ingester.ImportTerms(ctx) })
	case transfer.StepProbe:
		takeStep(w, r, a.domain.Ingester.Imported)
	case transfer.StepStored:
		takeStep(w, r, a.domain.Reader.Stored)
	case transfer.StepWrite:
		takeStep(w, r, a.domain.Ingester.Import)
	case transfer.StepFits:
		takeStep(w, r, a.domain.Ingester.Fits)
	case transfer.StepCancel:
		takeStep(w, r, a.domain.Ingester.Cancel)
	case transfer.StepStage:
		takeStep(w, r, a.domain.Ingester.FileStage)
	case transfer.StepPlan:
		takeStep(w, r, a.domain.Ingester.PlanChange)
	case transfer.StepBegin:
		takeStep(w, r, a.domain.Ingester.BeginChange)
	case transfer.StepFinish:
		takeStep(w, r, a.domain.Ingester.FinishChange)
	default:
		refuse(w, views.Errorf(views.BadInput, "this route does not take files; run `viewcount import FILE`, of the same version as the server"))
	}
}

// feed takes one step of the feed.
func (a *api) feed(w http.ResponseWriter, r *http.Request) {
	caller := a.callers.of(r)
	if _, err := a.domain.Policy.ExportScope(caller, ""); err != nil { // before a stranger's body is read
		a.refuse(w, err)
		return
	}
	r = r.WithContext(access.WithCaller(r.Context(), caller))
	switch r.Body = http.MaxBytesReader(w, r.Body, maxBody); r.URL.Query().Get("step") {
	case transfer.StepSite:
		takeStep(w, r, a.domain.Feed.Site)
	case transfer.StepOutline:
		takeStep(w, r, a.domain.Feed.Outline)
	case transfer.StepPage:
		takeStep(w, r, a.domain.Feed.Page)
	case transfer.StepCells:
		takeStep(w, r, a.domain.Feed.Cells)
	default:
		refuse(w, views.Errorf(views.BadInput, "run `viewcount export`, of the same version as the server"))
	}
}

func takeStep[Q, A any](w http.ResponseWriter, r *http.Request, do func(context.Context, Q) (A, error)) {
	var question Q
	if err := json.NewDecoder(r.Body).Decode(&question); err != nil {
		refuse(w, views.Errorf(views.BadInput, "the body is not the JSON of this step, or is over 1 MiB: %v", err))
		return
	}
	answer, err := do(r.Context(), question)
	if err != nil {
		refuse(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // a client that lost the answer asks again
}

// export streams a [transfer.Line] for each frame, and one to end with.
func (a *api) export(w http.ResponseWriter, r *http.Request) {
	control, lines := http.NewResponseController(w), json.NewEncoder(w)
	started := false
	send := func(line transfer.Line) error {
		if !started {
			w.Header().Set("Content-Type", "application/x-ndjson")
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set(transfer.HistorySince, a.domain.Reader.HistorySince().Format(time.RFC3339))
			started = true
		}
		if err := control.SetWriteDeadline(time.Now().Add(exportStall)); err != nil {
			return err
		}
		return lines.Encode(line)
	}

	what, err := transfer.ParseExport(r.URL.Query())
	if err == nil {
		err = a.domain.Reader.Export(r.Context(), a.callers.of(r), what, func(f views.Frame) error { return send(transfer.Line{Frame: f}) })
	}
	switch {
	case err == nil:
		err = send(transfer.Line{Done: true})
	case !started && views.CodeOf(err) != "":
		a.refuse(w, err)
		return
	case views.CodeOf(err) != "":
		_ = send(transfer.Line{Error: err.Error()}) // without it, the client fails for want of Done
	}
	if err != nil {
		a.log.Warn("an export was cut short", "cause", err)
	}
}
