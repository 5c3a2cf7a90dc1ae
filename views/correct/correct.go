// Package correct clears views, moves episodes, hides contents and reverts corrections, each as a job.
package correct

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/audit"
	"viewcount/views/ingest"
	"viewcount/views/job"
)

// A Store is what corrections read.
type Store interface {
	views.CountReader
	views.HistoryReader
	views.Catalogue
}

// A Corrector makes corrections. It is safe for concurrent use. Those that change something take no
// context: a caller that leaves cancels nothing.
type Corrector struct {
	Store    Store
	Jobs     *job.Engine
	Policy   *access.Policy
	Ingester *ingest.Ingester // which weighs very large changes
}

// A Clearing takes away the views of an episode, or of a whole content if Episode is nil.
type Clearing struct {
	Service, Content string
	Episode          *string
	// From and To confine it to the quarter hours that overlap [From, To), Where to the views with some tags,
	// and Above to those of them that an episode has beyond so many in a quarter hour. With none of the four,
	// it also takes the views that are in no history.
	From, To *time.Time
	Where    []views.Tag
	Above    *int64
	// DryRun asks for the record that it would have, and changes nothing.
	DryRun                 bool
	Reason, IdempotencyKey string
}

// Clear makes a clearing, unless its key has been used, and returns its record.
func (c *Corrector) Clear(caller access.Caller, req Clearing) (audit.Record, error) {
	r := audit.Record{Kind: audit.Clear, Actor: caller.Actor(), Reason: req.Reason, Key: views.Key{Content: req.Content}, From: inUTC(req.From), To: inUTC(req.To), Above: req.Above}
	var invalid error
	if req.Episode != nil {
		r.Key.Episode, invalid = *req.Episode, views.CheckID("episodeId", *req.Episode)
	}
	if r.Above != nil && *r.Above < 0 {
		invalid = views.Errorf(views.BadInput, "above is %d, and must be 0 or more", *r.Above)
	}
	var badWhere error
	r.Where, badWhere = c.Policy.Tags().Where(req.Where)
	err := cmp.Or(invalid, c.check(caller, "clearViews", req.Service, r), checkRange(r.From, r.To), badWhere, views.CheckID("idempotencyKey", req.IdempotencyKey))
	if err != nil {
		return r, err
	}
	if req.DryRun {
		return c.Jobs.Try(req.Service, c.taking(req.Service, r, req.IdempotencyKey))
	}
	return c.correctOnce(req.Service, r, req.IdempotencyKey)
}

// A Move adds one episode's total and history to another's, and leaves the first at 0.
type Move struct {
	Service                string
	From, To               views.Key
	Reason, IdempotencyKey string
}

// Move makes a move, unless its key has been used, and returns its record.
func (c *Corrector) Move(caller access.Caller, req Move) (audit.Record, error) {
	r := audit.Record{Kind: audit.Move, Actor: caller.Actor(), Reason: req.Reason, Key: req.From, Target: req.To}
	err := cmp.Or(req.From.Check(), req.To.Check(), c.check(caller, "moveEpisode", req.Service, r), c.Policy.MayAdminister(caller, "moveEpisode", req.Service, req.To))
	if err == nil && req.From == req.To {
		err = views.Errorf(views.BadInput, "from and to are the same episode; name another to move its views to")
	}
	if err != nil {
		return r, err
	}
	return c.correctOnce(req.Service, r, req.IdempotencyKey)
}

// SetHidden takes a content out of every ranking, or puts it back. A call that is the same as the last one
// for its content is taken for a retry, and returns that one's record.
func (c *Corrector) SetHidden(caller access.Caller, service, content string, hidden bool, reason string) (audit.Record, error) {
	r := audit.Record{Kind: audit.Show, Actor: caller.Actor(), Reason: reason, Key: views.Key{Content: content}}
	if hidden {
		r.Kind = audit.Hide
	}
	if err := c.check(caller, "setHidden", service, r); err != nil {
		return r, err
	}
	return c.Jobs.Do(service, job.Request{Job: job.Job{Record: r}})
}

// List is [audit.Trail.List], for a caller who may read it.
func (c *Corrector) List(ctx context.Context, caller access.Caller, service string, content *string, after string, limit int) ([]audit.Record, error) {
	var key views.Key
	var invalid error
	if content != nil {
		key.Content, invalid = *content, views.CheckID("contentId", *content)
	}
	if err := cmp.Or(c.Policy.CheckService(service), invalid, c.Policy.MayAdminister(caller, "corrections", service, key)); err != nil {
		return nil, err
	}
	return c.Jobs.Trail.List(ctx, service, key.Content, after, limit)
}

func (c *Corrector) check(caller access.Caller, action, service string, r audit.Record) error {
	return cmp.Or(c.Policy.CheckService(service), views.CheckID("contentId", r.Key.Content), c.Policy.MayAdminister(caller, action, service, r.Key), checkReason(r.Reason))
}

func checkReason(reason string) error {
	err := audit.CheckReason(reason)
	if err == nil && strings.TrimSpace(reason) == "" {
		err = views.Errorf(views.BadInput, "reason is empty; say why, for the record")
	}
	return err
}

func inUTC(t *time.Time) *time.Time {
	if t == nil {
		return nil
	}
	return new(t.UTC())
}

func checkRange(from, to *time.Time) error {
	for _, t := range []*time.Time{from, to} {
		if t != nil && (t.Unix() < 0 || t.Year() > 9999) {
			return views.Errorf(views.BadInput, "from and to must be within the years 1970 to 9999; leave one out for a range with no start or no end")
		}
	}
	if from != nil && to != nil && !to.After(*from) {
		return views.Errorf(views.BadInput, "to must be later than from")
	}
	return nil
}

func (c *Corrector) correctOnce(service string, r audit.Record, key string) (audit.Record, error) {
	if err := views.CheckID("idempotencyKey", key); err != nil {
		return r, err
	}
	r, err := c.Jobs.Do(service, c.taking(service, r, key))
	if err == nil { // a repeat's answer tells whether it has been reverted since, if that can be read
		if stored, _ := c.Jobs.Trail.Get(context.Background(), service, r.ID); stored != nil {
			r.RevertedBy = stored.RevertedBy
		}
	}
	return r, err
}

// taking binds a key to the arguments that decide what is changed. Their list is a stored format.
func (c *Corrector) taking(service string, r audit.Record, key string) job.Request {
	args := []string{string(r.Kind), r.Key.Content, r.Key.Episode, r.Target.Content, r.Target.Episode, "", ""}
	for i, t := range []*time.Time{r.From, r.To} {
		if t != nil {
			args[5+i] = t.Format(time.RFC3339Nano)
		}
	}
	if r.Where != "" {
		args = append(args, "where", string(r.Where))
	}
	if r.Above != nil {
		args = append(args, "above", strconv.FormatInt(*r.Above, 10))
	}
	return job.Request{Job: job.Keyed(r, key, args...), Reads: episodesOf(r.Key), Plan: func(ctx context.Context, p *job.Plan) error {
		return (&taking{Corrector: c, service: service, plan: p}).take(ctx)
	}}
}
