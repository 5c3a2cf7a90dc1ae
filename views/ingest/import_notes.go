package ingest

import (
	"context"
	"errors"

	"viewcount/views"
)

// Format 2 kept three notes on a file, as idempotency keys: what it replaces, what replaces it, and that its
// replacing is finished. They stand for a file that has no record. A note's value is a hash, so it can be
// compared with a guess and not read.

// unnamedFile stands for the file that a note names, where that is not the guess.
const unnamedFile = "?"

// readNotes corrects f by its notes. other is the one file that they can be found to name.
func (in *Ingester) readNotes(ctx context.Context, f *fileRecord, other string) (err error) {
	note := func(name, file, guess string) (value string, set bool) {
		outcome, failure := in.store.Recall(ctx, "viewcount imports", views.Write{Now: in.opts.Now(), Idempotency: &views.Idempotency{
			Key: in.hasher.sum("import note", name, file), Payload: in.hasher.sum("import note value", guess), Permanent: true,
		}})
		if errors.Is(failure, views.ErrKeyReused) {
			return unnamedFile, true
		}
		if failure != nil {
			err = failure
		}
		return guess, outcome != ""
	}
	finished := func(file string) bool { _, set := note("finished", file, ""); return set }

	if to, set := note("replaced by", f.digest, other); set {
		f.Stage, f.To, f.Change = views.Leaving, to, changeName(f, &fileRecord{digest: to})
		if to == unnamedFile || finished(to) {
			f.Stage, f.Round = views.Replaced, 1
		}
	} else if from, _ := note("replaces", f.digest, ""); from != "" {
		f.From, _ = note("replaces", f.digest, other)
		f.Stage, f.Change = views.Arriving, changeName(&fileRecord{digest: f.From}, f)
		if finished(f.digest) {
			f.Stage = views.Held
		}
	}
	return err
}
