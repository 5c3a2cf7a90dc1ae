package job

import (
	"cmp"
	"errors"
	"time"

	"viewcount/internal/ground/clock"
	"viewcount/views"
	"viewcount/views/audit"
)

// A driver does the I/O that [Decide] asks for in one attempt.
type driver struct {
	*Engine
	Attempt
	service  string
	request  Request
	patience time.Duration // for this server's other jobs
	leave    func()        // set while Queued
	lost     *Job          // planned for a turn that it did not get
	begun    bool          // the wanted job may be committed
}

var errPending = errors.New("the store has yet to settle a write")

func (d *driver) drive() (err error) {
	defer d.leaveQueue()
	for err == nil {
		switch Decide(d.Attempt, d.Now()) {
		case ReadingTurn:
			err = d.readTurn()
		case LookingUp:
			d.LookedUp = true
			d.Answer, err = d.earlier(*d.Wanted)
		case Settling:
			d.leaveQueue() // the wait can be long, and other jobs may read other things
			_, err = barrier(d.ctx, d.store.Follow(d.service, d.request.Reads), true)
			d.Settled = true
		case Queueing:
			d.Since, d.Seen = d.Now(), Seen{}
			d.leave, err = d.queue(d.service, d.patience)
			d.Queued = err == nil
		case Planning:
			err = d.plan()
		case Committing:
			err = d.commit()
		case Recording:
			err = d.record()
		case Applying:
			err = d.apply()
		case Closing:
			err = d.close()
		case Answering:
			if d.Answer != nil {
				d.changed()
			}
			return nil
		case GivingUp:
			if err = errNoTurn; d.Turn.Job != nil {
				err = errPending
			}
		}
	}
	return d.explain(err)
}

// explain says what a failure means for the wanted job.
func (d *driver) explain(err error) error {
	open := d.Turn != nil && d.Turn.Job != nil
	if open {
		d.changed()
	}
	switch {
	case d.Wanted == nil:
		return err
	case d.begun || open && d.Turn.Job.Key == d.Wanted.Key:
		return unfinished(err)
	case open:
		return errNoTurn
	}
	return err
}

func (d *driver) changed() {
	if d.Changed != nil {
		d.Changed(d.service)
	}
}

func (d *driver) leaveQueue() {
	if d.Queued {
		d.leave()
		d.Queued = false
	}
}

// get returns one entry's value, or nil.
func (d *driver) get(from views.Collection, key string) ([]byte, error) {
	values, err := d.store.GetEntries(d.ctx, from, []string{key})
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

func (d *driver) readTurn() error {
	stored, err := d.get(Turns(), d.service)
	if err != nil {
		return err
	}
	t, err := DecodeTurn(stored)
	d.Turn = &t
	return err
}

// earlier returns the record of a finished job that j repeats, or nil.
func (d *driver) earlier(j Job) (*audit.Record, error) {
	if j.Key == "" {
		return d.sameHiding(j.Record)
	}
	stored, err := d.get(finishedJobs(d.service), j.Key)
	if stored == nil {
		return nil, err
	}
	var first Job
	if err := audit.Decode(stored, &first); err != nil {
		return nil, err
	}
	if first.Payload != j.Payload {
		return nil, views.ErrKeyReused
	}
	return &first.Record, nil
}

func (d *driver) plan() error {
	if d.lost != nil {
		d.discard(d.lost)
	}
	next := Turn{Number: d.Turn.Number + 1, Job: new(*d.Wanted), Counted: d.Turn.Counted}
	j := next.Job
	j.Turn, j.Record.Turn, j.Record.At = next.Number, next.Number, d.Now().UTC()
	j.Record.ID = d.Trail.NewID(j.Record.At)
	if d.request.Plan != nil {
		p := &Plan{Record: &j.Record, driver: d, job: j}
		err := d.request.Plan(d.ctx, p)
		if err == nil {
			err = p.flush()
		}
		if err != nil {
			d.discard(j)
			return err
		}
	}
	if j.Record.Parts = j.Parts; j.Parts > 0 {
		next.Counted = next.Number
	}
	next.stored = audit.Encode(next)
	d.Planned = &next
	return nil
}

func (d *driver) commit() error {
	next := d.Planned
	committed, err := d.store.SwapEntry(d.ctx, Turns(), d.service, d.Turn.stored, next.stored)
	// A swap that is refused may have been made all the same, by a first try whose answer was lost. So its
	// deltas stay until the next look-up has not found it.
	d.lost = next.Job
	if d.Seen = (Seen{}); committed {
		d.Turn = next
	}
	d.begun = committed || err != nil
	return err
}

func (d *driver) record() error {
	j := d.Turn.Job
	if err := d.Trail.Put(d.ctx, d.service, j.Record); err != nil {
		return err
	}
	d.Recorded = true
	if j.Key == "" {
		return d.storeHiding()
	}
	finished, err := d.earlier(*j)
	if finished != nil {
		d.Applied = j.Parts
	}
	return err
}

func (d *driver) apply() error {
	outcome, err := d.sendPart(d.Applied)
	if err != nil {
		// A server that keeps no deltas may have finished the job meanwhile.
		if finished, _ := d.earlier(*d.Turn.Job); finished != nil {
			d.Applied, err = d.Turn.Job.Parts, nil
		}
		return err
	}
	if outcome != views.Pending {
		d.Applied, d.Pending = d.Applied+1, time.Time{}
		return nil
	}
	d.Pending = cmp.Or(d.Pending, d.Now())
	return clock.Sleep(d.ctx, 20*time.Millisecond+d.Now().Sub(d.Pending))
}

func (d *driver) close() error {
	t := d.Turn
	if t.Job.Key != "" {
		if err := d.store.PutEntries(d.ctx, finishedJobs(d.service), []views.Entry{{Key: t.Job.Key, Value: audit.Encode(t.Job)}}); err != nil {
			return err
		}
	}
	if err := d.discardRivals(); err != nil {
		return err
	}
	if _, err := d.store.SwapEntry(d.ctx, Turns(), d.service, t.stored, audit.Encode(Turn{Number: t.Number, Counted: t.Counted})); err != nil {
		return err
	}
	if d.changed(); d.begun {
		d.Answer = &t.Job.Record
	}
	d.Seen = Seen{}
	return nil
}
