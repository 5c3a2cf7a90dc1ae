package transfer

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"viewcount/internal/ground/batch"
	"viewcount/views"
	"viewcount/views/carry"
)

// The outbox holds writesPerCommit writes at a time.
const deltasPerWrite, writesPerCommit = 1000, 32

// Moved says what a move did, and how the stores compare after it.
type Moved struct {
	// Added counts the rows that this run changed in the new store.
	Added int
	// Carried has the keys and records. Those that it says were changed had changed again by the comparison.
	Carried carry.Result
	Comparison
}

// A move receives the feed of the old store, and adds each change to the new one. So views that the new store has
// counted itself stay.
type move struct {
	Moved
	*Client
	*mirror
	to       views.Movable
	progress func(stage string, done, of int)
}

// Move copies into a store what has changed in the server's since the last run with the file at path, and compares
// the two. It is safe to repeat and to kill, and both stores may have traffic.
func (c *Client) Move(ctx context.Context, open func() (views.Movable, error), path string, progress func(stage string, done, of int)) (_ Moved, err error) {
	var origin Origin
	if err := c.retry(ctx, func() error { return c.post(ctx, "move", "", nil, &origin) }); err != nil {
		return Moved{}, err
	}
	m := &move{Client: c, progress: progress}
	if m.mirror, err = openMirror(path, "move"); err != nil {
		return Moved{}, err
	}
	defer func() { err = errors.Join(err, m.close()) }()
	if m.to, err = open(); err != nil {
		return Moved{}, err
	}
	defer func() { err = errors.Join(err, m.to.Close()) }()
	if err := m.pair(ctx, origin); err != nil {
		return Moved{}, err
	}
	// Keys go first. Until they have arrived, a view that is sent to both stores counts in both.
	first, err := m.carry(ctx, "keys and records")
	if err == nil {
		err = m.copyCounts(ctx)
	}
	if err == nil {
		err = m.compare(ctx)
	}
	if err == nil {
		m.Carried, err = m.carry(ctx, "comparing keys and records")
		for name, n := range first.Conflicts {
			m.Carried.Conflicts[name] += n
		}
	}
	if err != nil {
		err = fmt.Errorf("the move stopped, and goes on from there when it is run again: %w", err)
	}
	return m.Moved, err
}

// pair ties the file and the new store to each other, and to the old store. Any other pairing would add views twice.
func (m *move) pair(ctx context.Context, origin Origin) error {
	filled, err := views.MoveOf(ctx, m.to)
	if err != nil {
		return err
	}
	switch {
	case origin.Move != "" && origin.Move == filled:
		return errors.New("--url is a server of the new store; give one of the old store")
	case filled != "" && filled != m.notes.Move:
		return fmt.Errorf("a move with another file than %s filled the new store; give that file as --state, or move to an empty store", m.db.Path())
	case filled != "" && (origin.Move != m.notes.From || !bytes.Equal(origin.Secret, m.to.Secret())):
		return errors.New("the new store was filled from another store than the one at --url")
	case filled != "":
		// A copy of the file from before some write would have its rows added again.
		outcome, err := m.to.Recall(ctx, "", views.Write{Now: time.Now(), Idempotency: m.key(binary.BigEndian.AppendUint64(nil, m.outbox.Sequence()+1), nil)})
		if outcome != "" || errors.Is(err, views.ErrKeyReused) {
			err = fmt.Errorf("%s is an older copy of this move's file; give the latest as --state", m.db.Path())
		}
		return err
	case m.notes.Services != nil:
		return fmt.Errorf("%s belongs to a move to another store; give this one another --state, or delete the file if that move is over", m.db.Path())
	}
	if services, err := m.to.Services(ctx); len(services) > 0 || err != nil {
		return cmp.Or(err, errors.New("the new store has counts; name an empty one, with --data-dir or --cassandra-table"))
	}
	if !bytes.Equal(origin.Secret, m.to.Secret()) {
		err = m.to.SetSecret(ctx, origin.Secret)
	}
	if m.notes.Move, m.notes.From = cmp.Or(m.notes.Move, rand.Text()), origin.Move; err == nil {
		err = m.commit()
	}
	if err != nil {
		return err
	}
	c, key := views.MoveNote()
	if swapped, err := m.to.SwapEntry(ctx, c, key, nil, []byte(m.notes.Move)); !swapped {
		return cmp.Or(err, errors.New("another move is filling the new store"))
	}
	return nil
}

func (m *move) carry(ctx context.Context, stage string) (result carry.Result, err error) {
	err = m.retry(ctx, func() (err error) {
		result, err = carry.Receive(ctx, m.to, func(emit func(carry.Parcel) error) error { return m.parcels(ctx, emit) }, func(done int) { m.progress(stage, done, -1) })
		return err
	})
	if result.Conflicts == nil {
		result.Conflicts = map[string]int{}
	}
	return result, err
}

func (c *Client) parcels(ctx context.Context, emit func(carry.Parcel) error) error {
	resp, err := c.send(ctx, http.MethodGet, "move", nil, nil)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.Header.Get("Content-Type") != ParcelsType {
		return c.stranger("with something other than a store's records")
	}
	for in := gob.NewDecoder(resp.Body); err == nil; {
		var sent Sent
		switch err = in.Decode(&sent); {
		case err != nil:
			err = views.Errorf(views.OutcomeUnknown, "the server's answer broke off: %v", err)
		case sent.Error != "":
			err = views.Errorf(views.Unavailable, "%s", sent.Error)
		case sent.Done:
			return nil
		default:
			err = emit(sent.Parcel)
		}
	}
	return err
}

// A delivery is a write in the outbox. Its JSON is a stored format.
type delivery struct {
	Service string
	Deltas  []views.Delta
}

// copyCounts takes rows for sent in the same commit that puts their deltas in the outbox. Each write there has a
// permanent key, so it counts once however often it is sent.
func (m *move) copyCounts(ctx context.Context) error {
	p := &pull{Client: m.Client, mirror: m.mirror, asStored: true, progress: func(rows int) { m.progress("reading counts", rows, -1) }}
	err := p.run(ctx, "")
	if err == nil {
		_, err = m.to.Retain(ctx, p.first)
	}
	if err == nil {
		err = m.commit()
	}
	if err != nil {
		return err
	}
	var writes []delivery
	done, of := 0, m.owed.Stats().KeyN
	err = m.eachOwed(func(at place, b *block) error {
		for _, r := range b.rows {
			if !r.owed() {
				continue
			}
			if n := len(writes); n == 0 || writes[n-1].Service != at.service || len(writes[n-1].Deltas) == deltasPerWrite {
				writes = append(writes, delivery{Service: at.service})
			}
			w := &writes[len(writes)-1]
			w.Deltas = append(w.Deltas, views.Delta{Key: views.Key{Content: at.content, Episode: r.Episode}, By: r.Views - r.sent, Slot: r.Slot, Tags: r.Tags})
			m.Added++
		}
		done++
		if err := m.owed.Delete(at.key()); err != nil || len(writes) <= writesPerCommit {
			return err
		}
		m.progress("writing counts", done, of)
		defer func() { writes = nil }()
		return m.deliver(ctx, writes)
	})
	if err != nil {
		return err
	}
	return m.deliver(ctx, writes)
}

// deliver adds writes to the outbox, and sends all that it has.
func (m *move) deliver(ctx context.Context, writes []delivery) error {
	for _, w := range writes {
		text, _ := json.Marshal(w) // it holds nothing that can fail
		seq, err := m.outbox.NextSequence()
		if err = cmp.Or(err, m.outbox.Put(binary.BigEndian.AppendUint64(nil, seq), text)); err != nil {
			return err
		}
	}
	if err := m.commit(); err != nil {
		return err
	}
	var keys, texts [][]byte
	_ = m.outbox.ForEach(func(k, v []byte) error {
		keys, texts = append(keys, slices.Clone(k)), append(texts, slices.Clone(v))
		return nil
	})
	err := batch.UntilFailure(ctx, len(keys), parallel, func(ctx context.Context, i int) error {
		return m.retry(ctx, func() error { return m.write(ctx, keys[i], texts[i]) })
	})
	for i := 0; err == nil && i < len(keys); i++ {
		err = m.outbox.Delete(keys[i])
	}
	if err != nil {
		return err
	}
	return m.commit()
}

func (m *move) write(ctx context.Context, seq, text []byte) error {
	var d delivery
	if err := json.Unmarshal(text, &d); err != nil {
		return err
	}
	first, err := m.to.Retain(ctx, 0)
	if err != nil {
		return views.NotWritten(err)
	}
	for i, delta := range d.Deltas {
		if delta.Slot < first.Slot() { // a deleted counter must stay unused
			d.Deltas[i].Slot, d.Deltas[i].Tags = views.Undated, ""
		}
	}
	r := m.to.Write(ctx, d.Service, []views.Write{{Deltas: d.Deltas, Now: time.Now(), Whole: true, Idempotency: m.key(seq, text)}})[0]
	if r.Held != nil || r.Outcome == views.Pending {
		return views.Errorf(views.Unavailable, "the new store has yet to settle a write")
	}
	return r.Err
}

// key returns that of a write in the outbox. It is a stored format.
func (m *move) key(seq, text []byte) *views.Idempotency {
	key, payload := sha256.Sum256(append([]byte("move "+m.notes.Move), seq...)), sha256.Sum256(text)
	return &views.Idempotency{Key: views.Hash(key[:]), Payload: views.Hash(payload[:]), Permanent: true}
}
