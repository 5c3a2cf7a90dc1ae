package statement

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"viewcount/internal/ground/clock"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
	"viewcount/views/job"
)

const (
	// abandoned is how long a closing has shown no progress when another server takes it up. Two at once
	// only waste work.
	abandoned = 30 * time.Second
	// jobTries bounds how often a closing loses its turn to corrections before its caller is told.
	jobTries = 3
)

// Orders has the closing that each service has begun, keyed by the service. It is a stored format.
func Orders() views.Collection { return views.Collection{Name: "statement orders"} }

// An order asks for a closing. Its JSON is a stored format.
type order struct {
	ID, Name, Actor string
	From, To        time.Time
	// Turn is the service's last before any of the draft was read.
	Turn int64
}

// Close closes the statement of [from, to), unless it has been, and returns it. ctx ends the wait, and never the closing.
func (b *Book) Close(ctx context.Context, caller access.Caller, service, name string, from, to time.Time) (*Statement, error) {
	o := order{Name: name, Actor: caller.Actor(), From: from.UTC(), To: to.UTC()}
	err := cmp.Or(b.policy.CheckService(service), views.CheckID("name", name), b.policy.MayAdminister(caller, "closeStatement", service, views.Key{}), o.checkSpan(b.jobs.Now()))
	if err != nil {
		return nil, err
	}
	r, err := b.closed(service, o)
	if r == nil && err == nil {
		var closed *audit.Record
		done := make(chan error, 1)
		go func() {
			var err error
			closed, err = b.closeOnce(service, o)
			done <- err
		}()
		select {
		case err = <-done:
			r = closed
		case <-ctx.Done():
			err = unfinished(ctx.Err())
		}
	}
	if err != nil {
		return nil, err
	}
	return &Statement{Record: *r, book: b, service: service}, nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

func (o order) checkSpan(now time.Time) error {
	switch {
	case !o.To.After(o.From):
		return views.Errorf(views.BadInput, "to must be later than from")
	case o.To.After(now):
		return views.Errorf(views.BadInput, "the span has not ended: to is %s, and the server's time is %s", stamp(o.To), stamp(now))
	case !o.From.Truncate(15*time.Minute).Equal(o.From) || !o.To.Truncate(15*time.Minute).Equal(o.To):
		return views.Errorf(views.BadInput, "from and to must each be on a quarter hour, which is the grain of history; to is left out, so a month ends at the next one's start")
	}
	return nil
}

func (o order) checkKept(first views.Day) error {
	if o.From.Before(first.Time()) {
		return views.Errorf(views.BadInput, "the span starts before the history, which is kept from %s (--history-days); start it there", stamp(first.Time()))
	}
	return nil
}

// checkFollows refuses a gap, but for one whose history has expired and so can never be closed.
func (o order) checkFollows(last audit.Record, first views.Day) error {
	switch {
	case o.From.Before(*last.To):
		return views.Errorf(views.BadInput, "the span overlaps what is closed: the statement %.60q ends at %s, and the next starts there", last.Statement.Name, stamp(*last.To))
	case o.From.After(*last.To) && o.From.After(first.Time()):
		return views.Errorf(views.BadInput, "the span leaves a gap: the statement %.60q ends at %s, and the next starts there or, if that has expired, where the history does", last.Statement.Name, stamp(*last.To))
	}
	return nil
}

// closed returns the record of a statement that o repeats, or nil.
func (b *Book) closed(service string, o order) (*audit.Record, error) {
	r, err := b.jobs.Trail.Statement(b.ctx, service, o.Name)
	if err == nil && r != nil && (!r.From.Equal(o.From) || !r.To.Equal(o.To)) {
		err = views.Errorf(views.BadInput, "the statement %.60q is already closed, from %s to %s; give this span another name", o.Name, stamp(*r.From), stamp(*r.To))
	}
	return r, err
}

// closeOnce finishes the service's open order, if it has one, and then stores o and finishes that.
func (b *Book) closeOnce(service string, o order) (*audit.Record, error) {
	b.closing.Lock()
	defer b.closing.Unlock()
	for b.ctx.Err() == nil {
		var refusal error
		open, err := b.store.GetEntries(b.ctx, Orders(), []string{service})
		if err != nil {
			return nil, err
		}
		if open[0] != nil {
			if err := b.finish(service, open[0]); err != nil && views.CodeOf(err) != views.BadInput {
				return nil, unfinished(err)
			} else if bytes.Equal(open[0], audit.Encode(o)) {
				refusal = err
			}
		}
		if o.Turn, err = b.jobs.LastTurn(service); err != nil {
			return nil, err
		}
		if r, err := b.closed(service, o); r != nil || err != nil {
			return r, err
		}
		first, err := b.jobs.Retention.Advance(b.ctx)
		if err == nil {
			_, err = b.earlier(b.ctx, service, o, first)
		}
		if err = cmp.Or(refusal, err, o.checkKept(first)); err != nil {
			return nil, err
		}
		o.ID = b.jobs.Trail.NewID(b.jobs.Now())
		if _, err := b.store.SwapEntry(b.ctx, Orders(), service, nil, audit.Encode(o)); err != nil {
			return nil, unfinished(err)
		}
	}
	return nil, unfinished(views.ErrClosing)
}

func unfinished(cause error) error {
	message := "a closing is not known to be finished, and the servers will finish it if it has begun; send this again, unchanged, for its result"
	if views.CodeOf(cause) == views.Unavailable {
		message += ". It stopped at: " + strings.Split(cause.Error(), ", and this call")[0]
	}
	return &views.Error{Code: views.OutcomeUnknown, Message: message, Cause: cause}
}

// earlier returns the statements that o follows and whose spans have history, in order of time.
func (b *Book) earlier(ctx context.Context, service string, o order, first views.Day) ([]audit.Record, error) {
	all, err := b.jobs.Trail.Statements(ctx, service, math.MaxInt32)
	if err != nil || len(all) == 0 {
		return nil, err
	}
	if err := o.checkFollows(all[0], first); err != nil {
		return nil, err
	}
	slices.Reverse(all)
	return slices.DeleteFunc(all, func(r audit.Record) bool { return !r.To.After(first.Time()) }), nil
}

// finish carries out a stored order, and removes it once it is done or refused.
func (b *Book) finish(service string, stored []byte) error {
	d := &draft{Book: b, service: service}
	if err := audit.Decode(stored, &d.order); err != nil {
		return err
	}
	// A statement that was committed and not yet listed would look as if it had still to be closed.
	_, err := b.jobs.LastTurn(service)
	if err == nil {
		var r *audit.Record
		if r, err = b.closed(service, d.order); r == nil && err == nil {
			err = d.close(b.ctx)
		}
	}
	if err != nil && views.CodeOf(err) != views.BadInput {
		return err
	}
	if err := d.discard(b.ctx); err != nil {
		return err
	}
	_, swapErr := b.store.SwapEntry(b.ctx, Orders(), service, stored, nil)
	return cmp.Or(swapErr, err)
}

func (d *draft) close(ctx context.Context) error {
	if err := d.readAll(ctx); err != nil {
		return err
	}
	r := audit.Record{Kind: audit.Closing, Actor: d.Actor, Reason: d.Name, From: &d.From, To: &d.To}
	// No idempotency key of a caller's holds a NUL.
	request := job.Request{Job: job.Keyed(r, "statement\x00"+d.Name, stamp(d.From), stamp(d.To)), Plan: d.plan}
	for try := 1; ; try++ {
		if _, err := d.jobs.Do(d.service, request); views.CodeOf(err) != views.Unavailable || try == jobTries {
			return err
		}
	}
}

// plan stores the draft's lines, as they stand in the job's turn.
func (d *draft) plan(ctx context.Context, p *job.Plan) error {
	if _, err := d.earlier(ctx, d.service, d.order, d.first); err != nil {
		return err
	}
	// A move that came between two pages would be in both or in neither.
	stale := map[int]bool{}
	err := p.Since(ctx, d.Turn, func(delta views.Delta) {
		if delta.Slot != views.Undated && delta.Slot < views.SlotOf(d.To) {
			stale[d.pageOf(delta.Key)] = true
		}
	})
	if err != nil {
		return err
	}
	attachments, head := d.jobs.Attachments(d.service, *p.Record), &p.Record.Statement
	lines, totals := writer{series: series{Attachments: attachments, name: episodeLines}}, totaller{writer: writer{series: series{Attachments: attachments, name: contentTotals}}}
	spelled, names := map[views.Tags]views.Tags{}, map[string]bool{}
	for _, tag := range d.policy.Tags() {
		names[tag.Name] = true
	}
	for i, page := range slices.Backward(d.pages) {
		found, err := d.linesOf(ctx, page, stale[i])
		for j := 0; err == nil && j < len(found); j++ {
			l := found[j]
			if l.Spelled = spelled[l.Tags]; l.Spelled == "" && l.Tags != "" {
				l.Spelled = views.JoinTags(d.policy.Tags().Spell(l.Tags))
				spelled[l.Tags] = l.Spelled
				for name := range l.Tags.All() {
					names[name] = true
				}
			}
			if l.Adjusts == "" {
				head.Views += l.Views
			} else {
				head.Adjustments += l.Views
			}
			err = cmp.Or(lines.add(ctx, l), totals.count(ctx, l))
		}
		if err != nil {
			return err
		}
	}
	if err := cmp.Or(lines.flush(ctx), totals.endContent(ctx), totals.flush(ctx)); err != nil {
		return err
	}
	head.Name, head.LineParts, head.TotalParts = d.Name, lines.parts, totals.parts
	head.TagNames = strings.Join(slices.Sorted(maps.Keys(names)), ",")
	// The digest is of what the store gives back.
	digest := sha256.New()
	err = (&Statement{Record: *p.Record, Charge: func() error { return d.beat(ctx) }, book: d.Book, service: d.service}).WriteCSV(ctx, digest)
	head.Digest = hex.EncodeToString(digest.Sum(nil))
	return err
}

// Run finishes the closings that a crash or an outage cut short, until the book's context ends.
func (b *Book) Run() {
	for clock.Sleep(b.ctx, abandoned) == nil {
		if err := b.Resume(); err != nil && b.ctx.Err() == nil {
			b.jobs.Log.Warn("a statement may be unfinished", "cause", err)
		}
	}
}

// Resume finishes the closings that no server is working on.
func (b *Book) Resume() error {
	b.closing.Lock()
	defer b.closing.Unlock()
	var errs []error
	err := views.EachEntry(b.ctx, b.store, Orders(), "", "", 100, func(e views.Entry) error {
		d := &draft{Book: b, service: e.Key}
		var last time.Time
		err := audit.Decode(e.Value, &d.order)
		if err == nil {
			last, err = d.lastBeat(b.ctx)
		}
		if err == nil && b.jobs.Now().Sub(last).Abs() >= abandoned {
			err = b.finish(e.Key, e.Value)
		}
		errs = append(errs, err)
		return nil
	})
	return errors.Join(append(errs, err)...)
}

// Wait returns once no closing is running. End the book's context first.
func (b *Book) Wait() {
	b.closing.Lock()
	defer b.closing.Unlock()
}
