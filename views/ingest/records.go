package ingest

import (
	"time"

	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
)

// attachRecord has an admin's write carry its record, unless any reader could have sent it. The store keeps
// the record if and only if the write counts.
func (in *Ingester) attachRecord(r *request, sender access.Caller, v views.View) {
	if sender.Role != access.Admin || !v.Subtract && v.By == 1 && v.At == nil && v.Reason == nil {
		return
	}
	record := audit.Record{ID: in.opts.Trail.NewID(r.write.Now), At: r.write.Now, Kind: audit.Increment, Actor: sender.Actor(), Key: v.Key, Views: r.write.Deltas[0].By}
	if v.Subtract {
		record.Kind = audit.Decrement
	}
	if v.Reason != nil {
		record.Reason = *v.Reason
	}
	if v.At != nil {
		record.From = new(v.At.In(time.UTC))
	}
	r.record, r.write.Record = &record, audit.Entries(record)
}
