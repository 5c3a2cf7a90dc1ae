package ingest

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"viewcount/internal/ground/telemetry"
	"viewcount/views"
	"viewcount/views/audit"
)

// maxChunkRows bounds one write of an import.
const maxChunkRows = 2000

// ImportTerms returns the terms on which [Ingester.Import] takes rows now.
func (in *Ingester) ImportTerms(ctx context.Context) (views.Terms, error) {
	first, err := in.opts.Retention.Advance(ctx)
	return views.Terms{Services: in.opts.Policy.Services(), Earliest: first.Time(), Latest: in.opts.Now().Add(views.ClockSkew).UTC()}, err
}

// Import counts a chunk unless it was counted before. It is safe to repeat after any error, and
// must be repeated after Pending to learn that the chunk has landed.
func (in *Ingester) Import(ctx context.Context, chunk views.Chunk) (views.Outcome, error) {
	w, err := in.chunkWrite(ctx, chunk)
	if err != nil {
		return "", err
	}
	if known, err := in.cameAsDifference(ctx, chunk, true); known || err != nil {
		return outcomeOf(known), err
	}
	release, err := in.ReserveHeadroom(ctx, chunk.Service, w)
	if err != nil {
		return "", err
	}
	r := &request{service: chunk.Service, write: w, trace: telemetry.OriginOf(ctx)}
	if r.Err = in.announceChunk(ctx, chunk, w); r.Err == nil {
		in.submit(r)
	}
	release()
	if chunk.Run != "" && (r.Outcome == views.Counted || r.Outcome == views.AlreadyApplied && chunk.Resent) {
		return in.credit(chunk)
	}
	return r.Outcome, r.Err
}

var errOthersChunk = errors.New("another run has the credit for this chunk")

// credit answers Counted to one run, however often it asks, and AlreadyApplied to the others. The
// chunk's own key cannot do that: a run whose answer was lost looks just like one that came second.
func (in *Ingester) credit(chunk views.Chunk) (views.Outcome, error) {
	n := in.note("run of chunk "+strconv.Itoa(chunk.Index), chunk.File, chunk.Run)
	n.Idempotency.Permanent = false
	switch err := in.set(n, errOthersChunk); {
	case errors.Is(err, errOthersChunk):
		return views.AlreadyApplied, nil
	case err != nil:
		return "", views.PerhapsWritten(err)
	}
	return views.Counted, nil
}

// Imported asks after a chunk and writes nothing. The outcome is "" if the chunk is new.
func (in *Ingester) Imported(ctx context.Context, chunk views.Chunk) (views.Outcome, error) {
	w, err := in.chunkWrite(ctx, chunk)
	if err != nil {
		return "", err
	}
	if outcome, err := in.store.Recall(ctx, chunk.Service, w); outcome != "" || err != nil {
		return outcome, err
	}
	known, err := in.cameAsDifference(ctx, chunk, false)
	return outcomeOf(known), err
}

func outcomeOf(known bool) views.Outcome {
	if known {
		return views.AlreadyApplied
	}
	return ""
}

func deltasOf(rows []views.Row, terms views.Terms) ([]views.Delta, error) {
	deltas := make([]views.Delta, len(rows))
	for i, r := range rows {
		if err := cmp.Or(r.Check(), terms.CheckDate(r.At)); err != nil {
			return nil, err
		}
		deltas[i] = views.Delta{Key: r.Key, By: r.Views, Slot: views.Undated}
		if r.At >= terms.Earliest.Unix() {
			deltas[i].Slot = views.SlotOf(time.Unix(r.At, 0))
		}
	}
	return deltas, nil
}

// chunkWrite hashes the rows as they came, so a chunk is still known once its dates have expired.
// What goes into the hashes is a stored format.
func (in *Ingester) chunkWrite(ctx context.Context, chunk views.Chunk) (w views.Write, err error) {
	if err := cmp.Or(in.opts.Policy.CheckService(chunk.Service), views.CheckID("file", chunk.File), audit.CheckReason(chunk.Reason)); err != nil {
		return w, err
	}
	if n := len(chunk.Rows); n == 0 || n > maxChunkRows {
		return w, views.Errorf(views.BadInput, "the chunk has %d rows, and must have 1 to %d", n, maxChunkRows)
	}
	terms, err := in.ImportTerms(ctx)
	if err != nil {
		return w, err
	}
	w.Now = in.opts.Now()
	if w.Deltas, err = deltasOf(chunk.Rows, terms); err != nil {
		return w, err
	}
	payload := append(make([]string, 0, 1+4*len(chunk.Rows)), "import rows")
	for _, r := range chunk.Rows {
		payload = append(payload, r.Content, r.Episode, strconv.FormatInt(r.Views, 10), strconv.FormatInt(r.At, 10))
	}
	w.Idempotency = &views.Idempotency{
		Key:       in.hasher.sum("import", chunk.Service, chunk.File, strconv.Itoa(chunk.Index)),
		Payload:   in.hasher.sum(payload...),
		Permanent: true,
	}
	return w, nil
}
