package views

import (
	"cmp"
	"strconv"
	"time"
)

// clockSkew is how far ahead of the server's clock a backfill may be dated.
const clockSkew = 5 * time.Second

// A View is one write as a client asks for it.
type View struct {
	Service string
	Key
	By             int64 // 1 or more
	Subtract       bool
	ViewerID       *string
	IdempotencyKey *string
	At             *time.Time
}

// Add counts views and returns a result for each, once the store has answered. One that is refused
// or fails does not affect the others. It takes no context: a caller that leaves cancels nothing.
func (c *Counter) Add(caller Caller, views []View) []Result {
	now := c.now()
	limit := c.limitFor(caller, views)
	writes := make([]Write, len(views))
	queued := make([]queuedWrite, 0, len(views))
	for i, v := range views {
		w := &writes[i]
		if w.Err = cmp.Or(c.check(v), c.permit(caller, v), checkDate(v.At, now, limit)); w.Err != nil {
			continue
		}
		if caller.Role == Anonymous {
			if caller.Robot {
				w.Outcome = NotAViewer
				continue
			}
			if w.Err = c.allowance.charge(caller.Addr, now); w.Err != nil {
				continue
			}
		}
		*w = c.newWrite(caller.Role, v, now)
		queued = append(queued, queuedWrite{service: v.Service, Write: w})
	}
	c.submitAll(queued)

	results := make([]Result, len(views))
	for i := range writes {
		results[i] = writes[i].Result
		c.metrics.count(results[i])
	}
	return results
}

func (c *Counter) check(v View) error {
	err := cmp.Or(c.CheckService(v.Service), v.Check())
	if err == nil && v.ViewerID != nil {
		err = CheckID("viewerId", *v.ViewerID)
	}
	if err == nil && v.IdempotencyKey != nil {
		err = CheckID("idempotencyKey", *v.IdempotencyKey)
	}
	if err == nil && v.By < 1 {
		err = Errorf(BadInput, "by is %d, and must be 1 or more; decrementView takes views away", v.By)
	}
	return err
}

func (c *Counter) permit(caller Caller, v View) error {
	switch {
	case caller.Role == Admin:
		return nil
	case v.Subtract:
		return NeedsAdmin("decrementView")
	case v.By != 1:
		return NeedsAdmin("a `by` other than 1")
	case v.At != nil:
		return NeedsAdmin("`at`")
	case caller.Role == Anonymous && c.opts.RequireToken:
		return Errorf(Forbidden, "this server counts views from its site's backend only; send its --write-token as \"Authorization: Bearer\"")
	}
	return nil
}

// A retention is the limit that a call's backfills are held to, or why it could not be read.
type retention struct {
	first Day
	err   error
}

// limitFor asks the store only if the views hold a backfill that the caller may make.
func (c *Counter) limitFor(caller Caller, views []View) (r retention) {
	for _, v := range views {
		if v.At != nil && caller.Role == Admin {
			r.first, r.err = c.retained(c.life)
			break
		}
	}
	return r
}

func checkDate(at *time.Time, now time.Time, limit retention) error {
	if at == nil {
		return nil
	}
	if at.After(now.Add(clockSkew)) {
		return Errorf(BadInput, "at is %s, which is in the future; the server's time is %s", at.Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	}
	if first := limit.first.Hour().Slot(0).Time(); limit.err == nil && at.Before(first) {
		return Errorf(BadInput, "at is %s, but history is kept only from %s (--history-days); leave it out to change the total alone", at.Format(time.RFC3339), first.Format(time.RFC3339))
	}
	return limit.err
}

// newWrite hashes a view's key and viewer. What goes into the hashes is a stored format.
func (c *Counter) newWrite(role Role, v View, now time.Time) Write {
	delta, at, viewer := Delta{v.Key, v.By, SlotOf(now)}, "", ""
	if v.Subtract {
		delta.By = -v.By
	}
	if v.At != nil {
		delta.Slot, at = SlotOf(*v.At), v.At.UTC().Format(time.RFC3339Nano)
	}
	w := Write{Deltas: []Delta{delta}, Now: now}
	if v.ViewerID != nil {
		viewer = *v.ViewerID
		if c.opts.ViewerWindow > 0 {
			w.Viewer = &Viewer{c.hash("viewer", v.Service, v.Content, v.Episode, viewer), now.Add(c.opts.ViewerWindow)}
		}
	}
	if v.IdempotencyKey != nil {
		w.Once = &Once{
			Key:     c.hash("key", strconv.Itoa(int(role)), v.Service, *v.IdempotencyKey),
			Payload: c.hash("payload", *v.IdempotencyKey, v.Content, v.Episode, strconv.FormatInt(delta.By, 10), viewer, at),
			Live:    v.At == nil,
		}
	}
	return w
}
