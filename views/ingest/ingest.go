// Package ingest checks views and imports, and takes them to the store in batches.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"viewcount/internal/ground/batch"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
	"viewcount/views/unique"
)

// Options are an [Ingester]'s settings and collaborators.
type Options struct {
	Policy       *access.Policy
	Retention    *views.Retention
	Trail        *audit.Trail
	Viewers      *unique.Viewers
	ViewerWindow time.Duration // how long a viewer's repeats do not count; 0 counts them all
	Now          func() time.Time
	Metrics      prometheus.Registerer
}

// A Store is what an [Ingester] needs of one.
type Store interface {
	views.Writer
	views.Collections
	// These two are read only to weigh a very large write.
	views.Catalogue
	views.HistoryReader
	Secret() []byte
}

// An Ingester counts views. It is safe for concurrent use.
type Ingester struct {
	ctx      context.Context // the server's own, which no client can end
	store    Store
	opts     Options
	hasher   *hasher
	inFlight inFlight
	headroom headroom
	batches  *batch.Merger[queueName, *request]
	metrics  metrics
}

// New returns an ingester that writes under ctx, which must last until Close has returned.
func New(ctx context.Context, store Store, opts Options) *Ingester {
	in := &Ingester{ctx: ctx, store: store, opts: opts, hasher: newHasher(store.Secret())}
	in.batches = batch.NewMerger(in.commit)
	in.metrics = newMetrics(opts.Metrics, in.batches.Depth)
	return in
}

// Close refuses new writes, and returns once every write already taken has its answer.
func (in *Ingester) Close() { in.batches.Close() }

// Add counts views and returns a result for each, once the store has answered. One that is refused
// or fails does not affect the others. It takes no context: a caller that leaves cancels nothing.
func (in *Ingester) Add(caller access.Caller, list []views.View) []views.Result {
	results, _ := in.AddList(caller, list, nil) // only a list's key can fail all of it
	return results
}

// AddList is Add for a list that counts once for its key, if it has one. Each view that has no key of its own
// is given one by its place, so that sending the list again completes one of which only a part had counted.
func (in *Ingester) AddList(caller access.Caller, list []views.View, listKey *string) ([]views.Result, error) {
	if listKey != nil {
		if err := views.CheckID("idempotencyKey", *listKey); err != nil {
			return nil, err
		}
	}
	now := in.opts.Now()
	// Whatever writes far into the past asks the store for its retention limit first.
	firstDay := sync.OnceValues(func() (views.Day, error) { return in.opts.Retention.Advance(in.ctx) })
	requests := make([]request, len(list))
	admitted := make([]*request, 0, len(list))
	for i, v := range list {
		r := &requests[i]
		r.trace = caller.Trace
		r.Err = in.check(v)
		if r.byPlace = listKey != nil && v.IdempotencyKey == nil; r.byPlace {
			v.IdempotencyKey = keyOfPlace(*listKey, i)
		}
		if in.admit(r, caller, v, now, firstDay); r.Result == (views.Result{}) {
			admitted = append(admitted, r)
		}
	}
	if listKey != nil {
		if err := in.keyList(*listKey, list, admitted); err != nil {
			return nil, err
		}
	}
	logRecords := in.attachRecords(admitted)
	in.submit(admitted...)
	logRecords()

	results := make([]views.Result, len(list))
	for i := range requests {
		r := &requests[i]
		// A deferred view has one answer, whether or not the store has got further with it.
		if list[i].Deferred && r.write.Deltas != nil && (r.Err == nil || errors.Is(r.Err, views.ErrKeyReused)) {
			r.Result = views.Result{Outcome: views.Accepted}
		}
		results[i] = r.Result
		in.metrics.count(r.Result)
		// A repeat counts no view, but its reader may be new to the day.
		if r.viewerID != nil && r.Err == nil && in.opts.Viewers.Enabled() {
			d := r.write.Deltas[0]
			in.opts.Viewers.Saw(r.service, d.Key, d.Slot, in.hasher.sum("unique viewer", r.service, d.Content, *r.viewerID))
			in.opts.Viewers.Saw(r.service, views.Key{}, d.Slot, in.hasher.sum("unique viewer", r.service, "", *r.viewerID))
		}
	}
	return results, nil
}

// admit gives r a view's write, or the result that the view gets without one.
func (in *Ingester) admit(r *request, caller access.Caller, v views.View, now time.Time, firstDay func() (views.Day, error)) {
	err := r.Err
	if err == nil {
		caller, v, err = in.opts.Policy.Admit(caller, v, now)
	}
	var tags views.Tags
	if err == nil {
		tags, err = in.opts.Policy.TagsOf(caller, v.Tags)
	}
	if err == nil && v.At != nil {
		err = checkDate(*v.At, now, firstDay)
	}
	if err == nil && caller.IsRobot() {
		r.Outcome = views.NotAViewer
		return
	}
	if err == nil {
		err = in.opts.Policy.Charge(caller, now)
	}
	if r.Err = err; err == nil {
		r.service, r.write, r.viewerID = v.Service, in.newWrite(caller, v, now), v.ViewerID
		r.write.Deltas[0].Tags = tags
		r.sender, r.record = caller, recordOf(caller, v, r.write)
	}
}

func (in *Ingester) check(v views.View) error {
	err := cmp.Or(in.opts.Policy.CheckService(v.Service), v.Check())
	if err == nil && v.ViewerID != nil {
		err = views.CheckID("viewerId", *v.ViewerID)
	}
	if err == nil && v.IdempotencyKey != nil {
		err = views.CheckID("idempotencyKey", *v.IdempotencyKey)
	}
	if err == nil && v.Reason != nil {
		err = audit.CheckReason(*v.Reason)
	}
	if err == nil && v.By < 1 {
		err = views.Errorf(views.BadInput, "by is %d, and must be 1 or more; decrementView takes views away", v.By)
	}
	return err
}

func checkDate(at, now time.Time, firstDay func() (views.Day, error)) error {
	if at.After(now.Add(views.ClockSkew)) {
		return views.Errorf(views.BadInput, "at is %s, which is in the future; the server's time is %s", at.Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	}
	if now.Sub(at) <= access.OfflineAge { // no server keeps less
		return nil
	}
	first, err := firstDay()
	if err == nil && at.Before(first.Time()) {
		return views.Errorf(views.BadInput, "at is %s, but history is kept only from %s (--history-days); leave it out to change the total alone", at.Format(time.RFC3339), first.Time().Format(time.RFC3339))
	}
	return err
}

// newWrite hashes a view's key and viewer. What goes into the hashes is a stored format.
func (in *Ingester) newWrite(sender access.Caller, v views.View, now time.Time) views.Write {
	delta, at, viewer := views.Delta{Key: v.Key, By: v.By, Slot: views.SlotOf(now)}, "", ""
	if v.Subtract {
		delta.By = -v.By
	}
	if v.At != nil {
		delta.Slot, at = views.SlotOf(*v.At), v.At.UTC().Format(time.RFC3339Nano)
	}
	w := views.Write{Deltas: []views.Delta{delta}, Now: now, Deferred: v.Deferred}
	if v.ViewerID != nil {
		viewer = *v.ViewerID
		if in.opts.ViewerWindow > 0 {
			w.Viewer = in.newViewer(v, now)
		}
	}
	if v.IdempotencyKey != nil {
		w.Idempotency = in.newKey(sender, v.Service, *v.IdempotencyKey, withTags(v.Tags, v.Content, v.Episode, strconv.FormatInt(delta.By, 10), viewer, at)...)
		w.Idempotency.DatedOnArrival = v.At == nil
	}
	return w
}

func (in *Ingester) newViewer(v views.View, now time.Time) *views.Viewer {
	window := in.opts.ViewerWindow
	viewer := &views.Viewer{Hash: in.hasher.sum("viewer", v.Service, v.Content, v.Episode, *v.ViewerID), Until: now.Add(window), Window: window}
	if v.At != nil {
		viewer.Until = v.At.Add(window)
		// Time is cut into stretches as long as the window. Each holds one counted view at most.
		stretch := v.At.UnixNano() / int64(window)
		for _, n := range []int64{stretch, stretch - 1, stretch + 1} {
			viewer.Dated = append(viewer.Dated, in.hasher.sum("dated viewer", v.Service, v.Content, v.Episode, *v.ViewerID, strconv.FormatInt(n, 10)))
		}
	}
	return viewer
}
