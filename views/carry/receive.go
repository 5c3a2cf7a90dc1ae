package carry

import (
	"bytes"
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"strings"

	"viewcount/views"
	"viewcount/views/job"
)

// For each entry that it was given, the new store notes the hash of the value. So a later run can tell which store has
// changed the entry since. While a value is being replaced the note has two hashes. These are a stored format.
const (
	copiedPrefix = "moved "
	hashSize     = 12
)

func notesOf(c views.Collection) views.Collection {
	c.Name = copiedPrefix + c.Name
	return c
}

// hashOf has one for nil too, which no value has.
func hashOf(value []byte) []byte {
	sum := sha256.Sum256(value)
	return sum[:hashSize]
}

// A Result says what a run found.
type Result struct {
	// Keys and Entries count those of the old store.
	Keys, Entries int
	// Changed counts those that the new store lacked, and has now.
	Changed int
	// Unfinished counts the jobs that were open, and were left for a later run.
	Unfinished int
	// Conflicts counts the entries that both stores have changed, by the name of their collection. The new store's stand.
	Conflicts map[string]int
}

// Receive stores the parcels of one whole [Send]. progress is told of the keys and entries so far.
func Receive(ctx context.Context, to views.Movable, send func(emit func(Parcel) error) error, progress func(done int)) (Result, error) {
	first, err := to.Retain(ctx, 0)
	if err != nil {
		return Result{}, err
	}
	r, seen := &receiver{Result{Conflicts: map[string]int{}}, to, first}, map[views.Collection]bool{}
	if err := send(func(p Parcel) error {
		defer func() { progress(r.Keys + r.Entries) }()
		if len(p.Keys) == 0 {
			seen[p.Collection] = true
			return r.take(ctx, p)
		}
		added, err := to.AddKeys(ctx, p.Keys)
		r.Keys, r.Changed = r.Keys+len(p.Keys), r.Changed+added
		return err
	}); err != nil {
		return r.Result, err
	}
	// A collection that the old store has emptied is in no parcel.
	collections, err := to.ListCollections(ctx)
	for _, c := range collections {
		var isNotes bool
		if c.Name, isNotes = strings.CutPrefix(c.Name, copiedPrefix); isNotes && !seen[c] && err == nil {
			err = r.take(ctx, Parcel{Collection: c})
		}
	}
	return r.Result, err
}

type receiver struct {
	Result
	to    views.Movable
	first views.Day
}

func (r *receiver) take(ctx context.Context, p Parcel) error {
	c, notes, wanted := p.Collection, map[string][]byte{}, map[string][]byte{}
	if c.Day != 0 && c.Day < r.first {
		return nil
	}
	if err := views.EachEntry(ctx, r.to, notesOf(c), p.From, p.To, 5000, func(e views.Entry) error {
		notes[e.Key], wanted[e.Key] = e.Value, nil
		return nil
	}); err != nil {
		return err
	}
	for _, e := range p.Entries {
		wanted[e.Key] = e.Value
	}
	r.Entries += len(p.Entries)
	maps.DeleteFunc(wanted, func(key string, value []byte) bool { return bytes.Equal(notes[key], hashOf(value)) })
	keys := slices.Sorted(maps.Keys(wanted))
	current, err := r.to.GetEntries(ctx, c, keys)
	if err != nil {
		return err
	}
	var before, values, after []views.Entry
	for i, key := range keys {
		have, want, note := current[i], wanted[key], notes[key]
		if note == nil {
			note = hashOf(nil)
		}
		switch {
		case c == job.Turns():
			if done, err := r.takeTurn(ctx, key, have, want); err != nil {
				return err
			} else if !done {
				continue
			}
		case bytes.Equal(have, want):
		case bytes.HasPrefix(note, hashOf(have)) || bytes.HasSuffix(note, hashOf(have)):
			before = append(before, views.Entry{Key: key, Value: slices.Concat(hashOf(have), hashOf(want))})
			values = append(values, views.Entry{Key: key, Value: want})
		default:
			r.Conflicts[c.Name]++
		}
		if after = append(after, views.Entry{Key: key}); want != nil {
			after[len(after)-1].Value = hashOf(want)
		}
	}
	r.Changed += len(values)
	put := func(c views.Collection, entries []views.Entry) {
		if err == nil && entries != nil {
			err = r.to.PutEntries(ctx, c, entries)
		}
	}
	put(notesOf(c), before)
	put(c, values)
	put(notesOf(c), after)
	return err
}

// takeTurn keeps the later of two turns, so that no later job is taken for an earlier one. It never copies an open
// job, which both stores would then apply.
func (r *receiver) takeTurn(ctx context.Context, service string, have, want []byte) (done bool, err error) {
	ours, err := job.DecodeTurn(have)
	if err != nil {
		return false, err
	}
	theirs, err := job.DecodeTurn(want)
	if err != nil || theirs.Job == nil && theirs.Number <= ours.Number {
		return true, err
	}
	if theirs.Job == nil && ours.Job == nil {
		done, err = r.to.SwapEntry(ctx, job.Turns(), service, have, want)
	}
	if done {
		r.Changed++
	} else {
		r.Unfinished++
	}
	return done, err
}
