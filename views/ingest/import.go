package ingest

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"viewcount/internal/ground/telemetry"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
)

// maxChunkRows bounds one write of an import.
const maxChunkRows = 2000

// ImportTerms returns the terms on which [Ingester.Import] takes rows now.
func (in *Ingester) ImportTerms(ctx context.Context) (views.Terms, error) {
	first, err := in.opts.Retention.Advance(ctx)
	return views.Terms{Services: in.opts.Policy.Services(), Earliest: first.Time(), Latest: in.opts.Now().Add(views.ClockSkew).UTC(), Tags: in.opts.Policy.Tags()}, err
}

// Import counts a chunk unless it was counted before. It is safe to repeat after any error, and
// must be repeated after Pending to learn that the chunk has landed.
func (in *Ingester) Import(ctx context.Context, chunk views.Chunk) (views.Outcome, error) {
	w, err := in.chunkWrite(ctx, chunk)
	if err != nil {
		return "", err
	}
	release, err := in.ReserveHeadroom(ctx, chunk.Service, w)
	if err != nil {
		return "", err
	}
	defer release()
	caller, _ := access.CallerOf(ctx)
	record, err := in.opts.Trail.RecordChunk(in.ctx, chunk, &w, caller.Actor())
	if err != nil {
		return "", err
	}
	r := in.sendChunk(ctx, chunk, w)
	if errors.Is(r.Err, views.ErrKeyReused) {
		return "", refusal("an --undo of this file has overtaken its import")
	}
	if r.Outcome == views.AlreadyApplied && chunk.Resent {
		// A run whose answer was lost looks just like one that came second, so the record tells them apart.
		if run, err := in.opts.Trail.ChunkRun(ctx, chunk); err != nil || run != chunk.Run {
			return r.Outcome, err
		}
		r.Outcome = views.Counted
	}
	if r.Outcome == views.Counted {
		in.opts.Trail.Log(chunk.Service, record)
	}
	return r.Outcome, r.Err
}

func (in *Ingester) sendChunk(ctx context.Context, chunk views.Chunk, w views.Write) views.Result {
	r := &request{service: chunk.Service, write: w, trace: telemetry.OriginOf(ctx)}
	in.submit(r)
	return r.Result
}

// Imported asks after a chunk and writes nothing. The outcome is "" if the chunk has not counted.
func (in *Ingester) Imported(ctx context.Context, chunk views.Chunk) (views.Outcome, error) {
	w, err := in.chunkWrite(ctx, chunk)
	if err != nil {
		return "", err
	}
	outcome, err := in.store.Recall(ctx, chunk.Service, w)
	if errors.Is(err, views.ErrKeyReused) {
		return "", nil
	}
	return outcome, err
}

// Cancel is [Ingester.Imported], but a chunk that has not counted never will: its key is spent on a write
// of no views. So an import that is still running, or a request that is late, cannot slip past an undoing.
func (in *Ingester) Cancel(ctx context.Context, chunk views.Chunk) (views.Outcome, error) {
	w, err := in.chunkWrite(ctx, chunk)
	if err != nil {
		return "", err
	}
	r := in.sendChunk(ctx, chunk, views.Write{
		Deltas: []views.Delta{{Key: chunk.Rows[0].Key}}, Now: w.Now,
		Record:      []views.Entry{{Key: audit.ChunkKey(chunk)}}, // format 2 listed a chunk before it counted
		Idempotency: &views.Idempotency{Key: w.Idempotency.Key, Payload: in.hasher.sum("import cancelled"), Permanent: true},
	})
	if r.Err == nil {
		return "", nil
	}
	if errors.Is(r.Err, views.ErrKeyReused) {
		r = in.sendChunk(ctx, chunk, w) // the chunk has the key, and its sender may have died
	}
	return r.Outcome, r.Err
}

func deltasOf(rows []views.Row, terms views.Terms) ([]views.Delta, error) {
	deltas := make([]views.Delta, len(rows))
	for i, r := range rows {
		tags, err := terms.Tags.ResolveRow(r.Tags)
		if err := cmp.Or(r.Check(), terms.CheckDate(r.At), err); err != nil {
			return nil, err
		}
		deltas[i] = views.Delta{Key: r.Key, By: r.Views, Slot: views.Undated}
		if r.At >= terms.Earliest.Unix() {
			deltas[i].Slot, deltas[i].Tags = views.SlotOf(time.Unix(r.At, 0)), tags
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
	w.Now, w.Whole = in.opts.Now(), true
	if w.Deltas, err = deltasOf(chunk.Rows, terms); err != nil {
		return w, err
	}
	payload := append(make([]string, 0, 1+4*len(chunk.Rows)), "import rows")
	for _, r := range chunk.Rows {
		payload = append(payload, r.Content, r.Episode, strconv.FormatInt(r.Views, 10), strconv.FormatInt(r.At, 10))
		if r.Tags != "" { // which no id can be mistaken for, as it holds no control character
			payload = append(payload, "\t"+strconv.Quote(string(r.Tags)))
		}
	}
	if chunk.WithinTotals {
		payload = append(payload, "within totals")
		for _, d := range w.Deltas {
			w.Deltas = append(w.Deltas, views.Delta{Key: d.Key, By: -d.By, Slot: views.Undated})
		}
	}
	w.Idempotency = &views.Idempotency{
		Key:       in.hasher.sum("import", chunk.Service, chunk.File, strconv.Itoa(chunk.Index)),
		Payload:   in.hasher.sum(payload...),
		Permanent: true,
	}
	return w, nil
}
