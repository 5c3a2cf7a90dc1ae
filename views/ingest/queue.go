package ingest

import (
	"viewcount/internal/ground/telemetry"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
)

// batchSize is in deltas.
const batchSize = 1000

// A queueName keeps apart the writes that need a look-up first, so that plain views never wait for one.
type queueName struct {
	service                      string
	guarded, permanent, deferred bool
}

func queueOf(r *request) queueName {
	k := r.write.Idempotency
	return queueName{r.service, !r.write.Deferred && (k != nil || r.write.Viewer != nil), k != nil && k.Permanent, r.write.Deferred}
}

// A request is a write on its way to the store, and then its result.
type request struct {
	service string
	write   views.Write
	trace   telemetry.Origin
	views.Result

	sender   access.Caller
	viewerID *string
	byPlace  bool          // its key is made from its list's
	record   *audit.Record // of an admin's write

	done   <-chan struct{} // of its batch
	behind *reservation    // of the write in flight with the same key or viewer
}

// submit returns once every request has its result. It waits for others' reservations only while
// holding none, so two calls cannot wait for each other.
func (in *Ingester) submit(requests ...*request) {
	for len(requests) > 0 {
		for _, r := range requests {
			if r.behind = in.inFlight.reserve(r.write); r.behind != nil {
				continue
			}
			var err error
			if r.done, err = in.batches.Join(queueOf(r), r, len(r.write.Deltas), batchSize); err != nil {
				r.Err = err
				in.inFlight.release(r.write, r.Result)
			}
		}
		for _, r := range requests {
			if r.done != nil {
				<-r.done
			}
		}
		again := requests[:0]
		for _, r := range requests {
			answered := true
			if r.behind != nil {
				r.Result, answered = r.behind.impliedResult(r.write)
			}
			if r.Held != nil {
				<-r.Held
				r.Result, answered = views.Result{}, false
			}
			if !answered {
				again = append(again, r)
			}
		}
		requests = again
	}
}

func (in *Ingester) commit(queue queueName, requests []*request) {
	in.metrics.batchSize.Observe(float64(len(requests)))
	writes := make([]views.Write, len(requests))
	for i, r := range requests {
		writes[i] = r.write
	}
	ctx, end := telemetry.Batch(in.ctx, "write batch", requests, func(r *request) telemetry.Origin { return r.trace })
	defer end()
	for i, result := range in.store.Write(ctx, queue.service, writes) {
		requests[i].Result = result
		in.inFlight.release(writes[i], result)
	}
}

// Apply sends a write that its caller has checked, and that needs no record.
func (in *Ingester) Apply(service string, w views.Write) views.Result {
	r := &request{service: service, write: w}
	in.submit(r)
	return r.Result
}
