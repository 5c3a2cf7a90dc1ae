package ingest

import (
	"slices"
	"time"

	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
)

// recordOf returns the record of an admin's write, or nil if any reader could have sent it.
func recordOf(sender access.Caller, v views.View, w views.Write) *audit.Record {
	if sender.Role != access.Admin || !v.Subtract && v.By == 1 && v.At == nil && v.Reason == nil {
		return nil
	}
	r := &audit.Record{At: w.Now, Kind: audit.Increment, Actor: sender.Actor(), Reason: textOf(v.Reason), Key: v.Key, Views: w.Deltas[0].By}
	if r.Slot, r.Tags = w.Deltas[0].Slot, w.Deltas[0].Tags; v.Subtract {
		r.Kind = audit.Decrement
	}
	if v.At != nil {
		r.From = new(v.At.In(time.UTC))
	}
	return r
}

// attachRecords has each admin's write carry its record, which the store keeps if and only if the write counts.
// The single views that a list replays have one record between them. Call log once all are answered.
func (in *Ingester) attachRecords(requests []*request) (log func()) {
	if !slices.ContainsFunc(requests, func(r *request) bool { return r.record != nil }) {
		return func() {}
	}
	var recorded [][]*request // those that share each record
	replays := map[string]int{}
	for _, r := range requests {
		if r.record == nil {
			continue
		}
		r.write.Deferred = false
		if i, begun := replays[r.service]; r.record.Views != 1 || r.record.Reason != "" || r.record.From == nil {
			recorded = append(recorded, []*request{r})
		} else if begun {
			recorded[i] = append(recorded[i], r)
		} else {
			replays[r.service], recorded = len(recorded), append(recorded, []*request{r})
		}
	}
	for _, sharing := range recorded {
		first := sharing[0]
		if len(sharing) == 1 {
			first.record.ID = in.opts.Trail.NewID(first.record.At)
			first.write.Record = audit.Entries(*first.record)
			continue
		}
		first.record = replayOf(sharing)
		summary := views.Summary(func(n int64) []views.Entry {
			r := *first.record
			r.ID, r.Views = in.opts.Trail.NewID(r.At), n
			return audit.Entries(r)
		})
		for _, r := range sharing {
			r.write.Summary = &summary
		}
	}
	return func() {
		for _, sharing := range recorded {
			record := *sharing[0].record
			record.Views = 0
			for _, r := range sharing {
				if r.Outcome == views.Counted || r.Outcome == views.Pending || views.CodeOf(r.Err) == views.OutcomeUnknown {
					record.Views += r.write.Deltas[0].By
				}
			}
			if record.Views != 0 {
				in.opts.Trail.Log(sharing[0].service, record)
			}
		}
	}
}

// replayOf names the content that all the views share, if they do, and the span of their times.
func replayOf(list []*request) *audit.Record {
	replay := *list[0].record
	replay.Key.Episode, replay.To, replay.Slot, replay.Tags = "", replay.From, 0, ""
	for _, r := range list {
		if r.record.Key.Content != replay.Key.Content {
			replay.Key.Content = ""
		}
		if at := r.record.From; at.Before(*replay.From) {
			replay.From = at
		} else if at.After(*replay.To) {
			replay.To = at
		}
	}
	return &replay
}
