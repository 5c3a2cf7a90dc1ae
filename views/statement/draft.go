package statement

import (
	"context"
	"errors"
	"sort"
	"time"

	"viewcount/views"
	"viewcount/views/audit"
)

const (
	// A page is sized, in episodes, to stay within maxCells in memory and maxPageBytes in the store.
	firstPage, largestPage = 1024, 8192
	maxPageBytes           = 1 << 20
	beatKey                = "beat"
)

// A draft is the reading for one order. Its stored pages only spare a server that resumes it the work, so any
// may be missing, and servers that race cannot spoil them.
type draft struct {
	*Book
	order
	service string

	first  views.Day      // of the history, when this server began
	before []audit.Record // the earlier statements that still have history, in order of time
	days   views.Intervals
	read   func(context.Context, func(context.Context) error) error
	pages  []page // from the highest keys down, as a store lists them
	beaten time.Time
}

// A page is the keys in [Low, High). A zero key is no bound.
type page struct{ Low, High views.Key }

func (p page) has(k views.Key) bool {
	return k.Compare(p.Low) >= 0 && (p.High == views.Key{} || k.Compare(p.High) < 0)
}

func (p page) key() string { return "p" + join(p.High) + join(p.Low) }

// A storedPage's gob is a stored format.
type storedPage struct {
	Low   views.Key
	Lines []Line
}

func (d *draft) collection() views.Collection {
	return views.Collection{Service: d.service, Name: "statement draft " + d.ID}
}

func (d *draft) pageOf(k views.Key) int {
	return sort.Search(len(d.pages), func(i int) bool { return k.Compare(d.pages[i].Low) >= 0 })
}

// readAll divides the service into pages, and stores those that are not stored yet.
func (d *draft) readAll(ctx context.Context) (err error) {
	if d.first, err = d.jobs.Retention.Advance(ctx); err != nil {
		return err
	}
	if d.before, err = d.earlier(ctx, d.service, d.order, d.first); err != nil {
		return err
	}
	d.days, d.read = d.cutDays(), d.jobs.Reader(d.service, views.Selection{})
	for p, size := (page{}), firstPage; ; p = (page{High: p.Low}) {
		if err := d.beat(ctx); err != nil {
			return err
		}
		prefix := "p" + join(p.High)
		entries, err := d.store.ListEntries(ctx, d.collection(), prefix, prefix+"\xff", 1)
		if len(entries) > 0 && err == nil {
			var stored storedPage
			err = decode(entries[0].Value, &stored)
			p.Low = stored.Low
		} else if err == nil {
			p, size, err = d.readNext(ctx, p.High, size)
		}
		if d.pages = append(d.pages, p); err != nil || p.Low == (views.Key{}) {
			return err
		}
	}
}

// readNext stores the page below high, of up to size episodes, and returns the size to try next.
func (d *draft) readNext(ctx context.Context, high views.Key, size int) (p page, next int, err error) {
	counts, err := d.store.Scan(ctx, d.service, "", high, size)
	for ; err == nil; size = max(size/4, 1) {
		if p = (page{High: high}); size <= len(counts) {
			p.Low = counts[size-1].Key
		}
		var s *sheet
		if s, err = d.readPage(ctx, p, size > 1); errors.Is(err, errTooLarge) {
			err = nil
			continue
		} else if err != nil {
			break
		}
		value := encode(storedPage{p.Low, d.linesIn(s)})
		switch {
		case len(value) > maxPageBytes && size > 1:
			continue
		case len(value) > maxPageBytes: // one episode, which the job reads again
			return p, size, nil
		case len(value) < maxPageBytes/3 && s.size < maxCells/3:
			size = min(2*size, largestPage)
		}
		return p, size, d.store.PutEntries(ctx, d.collection(), []views.Entry{{Key: p.key(), Value: value}})
	}
	return p, size, err
}

// linesOf returns a page's lines as they are stored or, if they are stale or missing, as they are now.
func (d *draft) linesOf(ctx context.Context, p page, stale bool) ([]Line, error) {
	if err := d.beat(ctx); err != nil {
		return nil, err
	}
	if !stale {
		values, err := d.store.GetEntries(ctx, d.collection(), []string{p.key()})
		if err != nil {
			return nil, err
		}
		if values[0] != nil {
			var stored storedPage
			err = decode(values[0], &stored)
			return stored.Lines, err
		}
	}
	s, err := d.readPage(ctx, p, false)
	if err != nil {
		return nil, err
	}
	return d.linesIn(s), nil
}

// beat tells other servers that this one is at work. It fails once ctx has ended.
func (d *draft) beat(ctx context.Context) error {
	now := d.jobs.Now()
	if ctx.Err() != nil || now.Sub(d.beaten) < abandoned/6 {
		return ctx.Err()
	}
	d.beaten = now
	return d.store.PutEntries(ctx, d.collection(), []views.Entry{{Key: beatKey, Value: audit.Encode(now)}})
}

func (d *draft) lastBeat(ctx context.Context) (at time.Time, err error) {
	values, err := d.store.GetEntries(ctx, d.collection(), []string{beatKey})
	if err == nil {
		err = audit.Decode(values[0], &at)
	}
	return at, err
}

func (d *draft) discard(ctx context.Context) error {
	return views.EachEntry(ctx, d.store, d.collection(), "", "", 4, func(e views.Entry) error {
		return d.store.PutEntries(ctx, d.collection(), []views.Entry{{Key: e.Key}})
	})
}
