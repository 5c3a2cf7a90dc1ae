package job

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"strconv"

	"viewcount/views"
	"viewcount/views/audit"
)

// deltasPerPart keeps a part with the longest ids and tags within an entry.
const deltasPerPart = 1200

// A Plan gathers a job's deltas, and stores them a part at a time, so that a job of any size takes little
// memory. Parts are applied in order, each as one keyed write.
type Plan struct {
	// Record is the job's. A planner fills in its Views.
	Record *audit.Record

	driver *driver
	job    *Job
	deltas []views.Delta
	dry    bool // nothing is stored
}

// Add appends deltas that stay in one part.
func (p *Plan) Add(deltas ...views.Delta) error {
	if len(p.deltas)+len(deltas) > deltasPerPart {
		if err := p.flush(); err != nil {
			return err
		}
	}
	p.deltas = append(p.deltas, deltas...)
	return nil
}

// Then has what is added from now on applied only once all before it has landed.
func (p *Plan) Then() error { return p.flush() }

// ErrReadAgain has [Plan.Read] drop what a planner's read added, and make that read again.
var ErrReadAgain = errors.New("the read must be made again")

// Read is [Engine.Read] for a planner. Whatever a disturbed read added is dropped before it is made again.
func (p *Plan) Read(ctx context.Context, of views.Selection, read func(context.Context) error) error {
	if err := p.flush(); err != nil {
		return err
	}
	parts, size := p.job.Parts, p.Record.Views
	return p.driver.Read(ctx, p.driver.service, of, func(ctx context.Context) error {
		for range readTries {
			p.job.Parts, p.Record.Views, p.deltas = parts, size, nil
			if err := read(ctx); !errors.Is(err, ErrReadAgain) {
				return err
			}
		}
		return ErrDisturbed
	})
}

// A part is a gob of these, which is a stored format.
type storedDelta struct {
	Content, Episode string
	By               int64
	Slot             int32
	Tags             string
}

func partKey(id string, i int) string { return id + "/" + strconv.Itoa(i) }

func (p *Plan) flush() error {
	if len(p.deltas) == 0 || p.dry {
		p.deltas = p.deltas[:0]
		return nil
	}
	stored := make([]storedDelta, len(p.deltas))
	for i, d := range p.deltas {
		stored[i] = storedDelta{d.Content, d.Episode, d.By, int32(d.Slot), string(d.Tags)}
	}
	var value bytes.Buffer
	if err := gob.NewEncoder(&value).Encode(stored); err != nil {
		return views.NotWritten(err)
	}
	d, entry := p.driver, views.Entry{Key: partKey(p.Record.ID, p.job.Parts), Value: value.Bytes()}
	p.job.Parts, p.deltas = p.job.Parts+1, p.deltas[:0]
	return d.store.PutEntries(d.ctx, plans(d.service, p.job.Turn), []views.Entry{entry})
}

// readPart returns some deltas of the job that took a turn.
func (e *Engine) readPart(ctx context.Context, service string, turn int64, id string, i int) ([]views.Delta, error) {
	values, err := e.store.GetEntries(ctx, plans(service, turn), []string{partKey(id, i)})
	if err != nil {
		return nil, err
	}
	return decodePart(views.Entry{Key: partKey(id, i), Value: values[0]})
}

func decodePart(part views.Entry) ([]views.Delta, error) {
	if part.Value == nil {
		return nil, ErrNotKept
	}
	var stored []storedDelta
	if err := gob.NewDecoder(bytes.NewReader(part.Value)).Decode(&stored); err != nil {
		return nil, fmt.Errorf("reading the correction's part %s: %w", part.Key, err)
	}
	deltas := make([]views.Delta, len(stored))
	for i, s := range stored {
		deltas[i] = views.Delta{Key: views.Key{Content: s.Content, Episode: s.Episode}, By: s.By, Slot: views.Slot(s.Slot), Tags: views.Tags(s.Tags)}
	}
	return deltas, nil
}

// sendPart answers Pending until the open job's part has landed whole.
func (d *driver) sendPart(i int) (views.Outcome, error) {
	deltas, err := d.readPart(d.ctx, d.service, d.Turn.Number, d.Turn.Job.Record.ID, i)
	first, limitErr := d.Retention.Advance(d.ctx)
	if err = cmp.Or(err, limitErr); err != nil {
		return "", err
	}
	for i := range deltas {
		if deltas[i].Slot < first.Slot() { // its day has expired since the plan was made, and a deleted counter must stay unused
			deltas[i].Slot = views.Undated
		}
	}
	key := hashOf("correction", d.service, partKey(d.Turn.Job.Record.ID, i))
	w := views.Write{Deltas: deltas, Now: d.Now(), Whole: true, Idempotency: &views.Idempotency{Key: key, Payload: key, Permanent: true}}
	for {
		result := d.store.Write(d.ctx, d.service, []views.Write{w})[0]
		if result.Held == nil {
			return result.Outcome, result.Err
		}
		<-result.Held
	}
}

// discard deletes the deltas of a job that will never be committed. If it fails, they only take room.
func (d *driver) discard(j *Job) {
	_ = d.deletePlans(j.Turn, j.Record.ID, j.Record.ID+"0")
}

// discardRivals deletes the deltas of those who failed to take the open turn.
func (d *driver) discardRivals() error {
	id := d.Turn.Job.Record.ID
	return cmp.Or(d.deletePlans(d.Turn.Number, "", id), d.deletePlans(d.Turn.Number, id+"0", ""))
}

func (d *driver) deletePlans(turn int64, from, to string) error {
	return views.EachEntry(d.ctx, d.store, plans(d.service, turn), from, to, 16, func(e views.Entry) error {
		return d.store.PutEntries(d.ctx, plans(d.service, turn), []views.Entry{{Key: e.Key}})
	})
}
