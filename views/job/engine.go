package job

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"viewcount/internal/ground/clock"
	"viewcount/views"
	"viewcount/views/audit"
)

// resumeEvery is how often a server looks for jobs that another left unfinished.
const resumeEvery = 15 * time.Second

// A Store is what an [Engine] needs of one.
type Store interface {
	views.Writer
	views.Collections
	views.Barrier
}

// Options are an [Engine]'s collaborators.
type Options struct {
	Retention *views.Retention
	Trail     *audit.Trail
	Changed   func(service string) // if set, is called once a job may have taken effect
	Now       func() time.Time
	Log       *slog.Logger
}

// An Engine runs jobs. It is safe for concurrent use.
type Engine struct {
	Options
	ctx   context.Context // the server's own, so that a caller that leaves cancels nothing
	store Store

	mu sync.Mutex
	// running spares this server racing itself. Each channel closes when its service is free.
	running map[string]chan struct{}
}

// New returns an engine that works under ctx.
func New(ctx context.Context, store Store, opts Options) *Engine {
	return &Engine{Options: opts, ctx: views.Everywhere(ctx), store: store, running: map[string]chan struct{}{}}
}

// Close waits for the jobs that are running, which any server may finish. End their context first.
func (e *Engine) Close() {
	e.mu.Lock()
	running := e.running
	e.running = nil
	e.mu.Unlock()
	for _, free := range running {
		<-free
	}
}

var errNoTurn = views.Errorf(views.Unavailable, "an earlier correction is still under way, and this call did nothing; send it again, unchanged")

func unfinished(cause error) error {
	return &views.Error{Code: views.OutcomeUnknown, Cause: cause,
		Message: "the correction is not known to be finished, and the servers will finish it if it has begun; send it again, unchanged, for its result"}
}

// queue waits until this server has no other job of the service running.
func (e *Engine) queue(service string, patience time.Duration) (leave func(), err error) {
	for expiry := time.After(patience); e.ctx.Err() == nil; {
		e.mu.Lock()
		free, busy := e.running[service]
		if !busy && e.running != nil {
			free = make(chan struct{})
			e.running[service] = free
			e.mu.Unlock()
			return func() {
				e.mu.Lock()
				defer e.mu.Unlock()
				delete(e.running, service)
				close(free)
			}, nil
		}
		e.mu.Unlock()
		select {
		case <-free:
		case <-e.ctx.Done():
		case <-expiry:
			return nil, errNoTurn
		}
	}
	return nil, views.ErrClosing
}

// Do runs a job in the service's next turn, unless it has been run, and returns its record.
func (e *Engine) Do(service string, req Request) (audit.Record, error) {
	d := &driver{Engine: e, service: service, request: req, patience: turnWait, Attempt: Attempt{Wanted: &req.Job, Settled: req.Plan == nil}}
	if err := d.drive(); err != nil {
		return req.Record, err
	}
	return *d.Answer, nil
}

// Try plans a job, and returns the record that it would have, without an id. It stores nothing.
func (e *Engine) Try(service string, req Request) (audit.Record, error) {
	if _, err := e.LastTurn(service); err != nil {
		return req.Record, err
	}
	leave, err := e.queue(service, turnWait)
	if err != nil {
		return req.Record, err
	}
	defer leave()
	req.Record.At = e.Now().UTC()
	err = req.Plan(e.ctx, &Plan{Record: &req.Record, driver: &driver{Engine: e, service: service}, job: &req.Job, dry: true})
	return req.Record, err
}

// LastTurn finishes the service's open job, and returns the number of its latest turn.
func (e *Engine) LastTurn(service string) (int64, error) {
	turn, err := e.finish(service, turnWait)
	if err != nil && views.CodeOf(err) != views.Unavailable {
		err = errNoTurn
	}
	return turn.Number, err
}

// finish carries out the service's open job, if it has one, and returns its turn after that.
func (e *Engine) finish(service string, patience time.Duration) (Turn, error) {
	d := &driver{Engine: e, service: service, patience: patience}
	if err := d.drive(); err != nil {
		return Turn{}, err
	}
	return *d.Turn, nil
}

// Run finishes the jobs that a crash or an outage cut short, until the engine's context ends.
func (e *Engine) Run() {
	for ok := true; ok; ok = clock.Sleep(e.ctx, resumeEvery) == nil {
		if err := e.Resume(); err != nil && e.ctx.Err() == nil {
			e.Log.Warn("corrections may be unfinished, and will be tried again", "cause", err)
		}
	}
}

// Resume finishes every turn that is open, but for those that this server is working on.
func (e *Engine) Resume() error {
	var errs []error
	err := views.EachEntry(e.ctx, e.store, Turns(), "", "", 1000, func(entry views.Entry) error {
		t, err := DecodeTurn(entry.Value)
		if t.Job != nil {
			_, err = e.finish(entry.Key, time.Second)
		}
		if !errors.Is(err, errNoTurn) { // whoever is working on it finishes it, or the next round does
			errs = append(errs, err)
		}
		return nil
	})
	return errors.Join(append(errs, err)...)
}
