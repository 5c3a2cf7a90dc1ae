package ingest

import (
	"context"
	"maps"
	"slices"
	"time"

	"viewcount/internal/ground/batch"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
)

// attemptOf returns what to record of an admitted view, or nil if any reader could have sent it.
func attemptOf(sender access.Caller, v views.View, r *request) *audit.Attempt {
	if sender.Role != access.Admin || !v.Subtract && v.By == 1 && v.At == nil && v.Reason == nil {
		return nil
	}
	record := audit.Record{At: r.write.Now, Kind: audit.Increment, Actor: sender.Actor(), Key: v.Key, Views: r.write.Deltas[0].By}
	if v.Subtract {
		record.Kind = audit.Decrement
	}
	if v.Reason != nil {
		record.Reason = *v.Reason
	}
	if v.At != nil {
		record.From = new(v.At.In(time.UTC))
	}
	return &audit.Attempt{Record: record, Key: r.write.Idempotency, Result: &r.Result}
}

// submitRecorded is submit, for requests of which some need a record first. Those whose record cannot be
// stored are refused.
func (in *Ingester) submitRecorded(requests []*request) {
	byService := map[string][]*audit.Attempt{}
	for _, r := range requests {
		if r.attempt != nil {
			byService[r.service] = append(byService[r.service], r.attempt)
		}
	}
	services := slices.Collect(maps.Keys(byService))
	announced := make([]bool, len(services))
	_ = batch.Each(len(services), 8, func(i int) error {
		err := in.opts.Trail.Announce(in.ctx, services[i], byService[services[i]])
		announced[i] = err == nil
		for _, a := range byService[services[i]] {
			a.Result.Err = err
		}
		return nil
	})
	in.submit(slices.DeleteFunc(requests, func(r *request) bool { return r.Err != nil })...)
	_ = batch.Each(len(services), 8, func(i int) error {
		if announced[i] {
			in.opts.Trail.Conclude(in.ctx, services[i], byService[services[i]])
		}
		return nil
	})
}

// announceChunk records a chunk, unless the store has it. Sending that again adds nothing, and must not
// take it from the record of whoever did add it.
func (in *Ingester) announceChunk(ctx context.Context, chunk views.Chunk, w views.Write) error {
	if outcome, err := in.store.Recall(ctx, chunk.Service, w); outcome != "" || err != nil {
		return err
	}
	caller, _ := access.CallerOf(ctx)
	return in.opts.Trail.AnnounceChunk(in.ctx, chunk, caller.Actor(), w.Now)
}
