package job

import (
	"context"
	"strings"

	"viewcount/views"
	"viewcount/views/audit"
)

// ErrNotKept says that the store does not have a job's deltas.
var ErrNotKept = views.Errorf(views.BadInput, "the correction's deltas were never kept, since an earlier version made or finished it, so its opposite is unknown")

// Deltas returns one of the r.Parts parts of a job that has been committed.
func (e *Engine) Deltas(ctx context.Context, service string, r audit.Record, part int) ([]views.Delta, error) {
	return e.readPart(ctx, service, r.Turn, r.ID, part)
}

// Since yields the deltas of every job between a turn and this plan's, and perhaps of some that lost theirs.
// A planner that began to read before its turn learns from them what to read again.
func (p *Plan) Since(ctx context.Context, turn int64, yield func(views.Delta)) (err error) {
	for turn++; turn < p.job.Turn && err == nil; turn++ {
		err = views.EachEntry(ctx, p.driver.store, plans(p.driver.service, turn), "", "", 16, func(e views.Entry) error {
			if strings.Contains(e.Key, attached) {
				return nil
			}
			deltas, err := decodePart(e)
			for _, d := range deltas {
				yield(d)
			}
			return err
		})
	}
	return err
}

// attached stands between a record's id and the key of an attachment. It is a stored format.
const attached = "/+"

// Attachments are entries that a planner stores beside its deltas. They stay for ever if its job is
// committed, and are deleted if it is not. No other attempt shares them.
type Attachments struct {
	store  views.Collections
	in     views.Collection
	prefix string
}

// Attachments returns those of a job, or of a plan, by its record.
func (e *Engine) Attachments(service string, r audit.Record) Attachments {
	return Attachments{e.store, plans(service, r.Turn), r.ID + attached}
}

// Put stores entries.
func (a Attachments) Put(ctx context.Context, entries []views.Entry) error {
	stored := make([]views.Entry, len(entries))
	for i, e := range entries {
		stored[i] = views.Entry{Key: a.prefix + e.Key, Value: e.Value}
	}
	return a.store.PutEntries(ctx, a.in, stored)
}

// First returns the value of the first entry whose key is in [from, to), or nil.
func (a Attachments) First(ctx context.Context, from, to string) ([]byte, error) {
	entries, err := a.store.ListEntries(ctx, a.in, a.prefix+from, a.prefix+to, 1)
	if len(entries) == 0 {
		return nil, err
	}
	return entries[0].Value, err
}
