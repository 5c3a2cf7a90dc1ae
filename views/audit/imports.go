package audit

import (
	"context"
	"strconv"

	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// An import has one record for each file, service and actor. Its chunks come side by side, through any
// servers and any number of times, so each carries that record and its own size, which are added up when
// they are listed. So an import is listed once a chunk counts, with the views of those that do.
type chunk struct {
	Record string
	Views  int64
	Run    string `json:",omitempty"`
}

// ChunkKey is the key of a chunk's size in its service's trail.
func ChunkKey(c views.Chunk) string { return chunks + c.File + "\x00" + strconv.Itoa(c.Index) }

// RecordChunk gives a chunk's write its [views.Write.Record], and returns the chunk's part of the import's record.
func (t *Trail) RecordChunk(ctx context.Context, c views.Chunk, w *views.Write, actor string) (Record, error) {
	r, err := t.importRecord(ctx, c.Service, Record{At: w.Now, Kind: Import, Actor: actor, Reason: c.Reason, File: c.File})
	if err != nil {
		return r, views.NotWritten(err)
	}
	w.Record = Entries(r)
	for _, d := range w.Deltas {
		r.Views += d.By
	}
	w.Record = append(w.Record, views.Entry{Key: ChunkKey(c), Value: Encode(chunk{r.ID, r.Views, c.Run})})
	return r, nil
}

// ChunkRun returns the run whose write of a chunk counted.
func (t *Trail) ChunkRun(ctx context.Context, c views.Chunk) (string, error) {
	var entry chunk
	err := t.get(ctx, c.Service, ChunkKey(c), &entry)
	return entry.Run, err
}

func (t *Trail) get(ctx context.Context, service, key string, into any) error {
	values, err := t.store.GetEntries(ctx, views.Trail(service), []string{key})
	if err != nil {
		return err
	}
	return Decode(values[0], into)
}

// importRecord returns the record that all chunks of r's import share, which is r unless there is one. It lists nothing.
func (t *Trail) importRecord(ctx context.Context, service string, r Record) (Record, error) {
	key := files + r.File + "\x00" + r.Actor
	return t.imports.Get(ctx, [2]string{service, key}, func(ctx context.Context, _ [2]string) (standing Record, err error) {
		r.ID = t.NewID(r.At)
		if first, err := t.store.SwapEntry(ctx, views.Trail(service), key, nil, Encode(r)); first || err != nil {
			return r, err
		}
		if err = t.get(ctx, service, key, &standing); err == nil && standing.ID == "" {
			err = views.ErrTooSlow
		}
		return standing, err
	})
}

// sizeImports fills in the views of the imports among the records.
func (t *Trail) sizeImports(ctx context.Context, service string, records []Record) error {
	return batch.Each(len(records), 8, func(i int) error {
		r := &records[i]
		if r.Kind != Import {
			return nil
		}
		prefix := chunks + r.File + "\x00"
		return views.EachEntry(ctx, t.store, views.Trail(service), prefix, prefix+"\xff", 10_000, func(e views.Entry) error {
			var c chunk
			err := Decode(e.Value, &c)
			if c.Record == r.ID {
				r.Views += c.Views
			}
			return err
		})
	})
}
