package audit

import (
	"context"
	"strconv"
	"time"

	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// An import has one record for each file, service and actor. Its chunks come side by side, through any
// servers and any number of times, so each stores its own size, and those are added up when they are listed.
type chunk struct {
	Record string
	Views  int64
}

// AnnounceChunk records a chunk that is about to be sent. After an error, it may not be.
func (t *Trail) AnnounceChunk(ctx context.Context, c views.Chunk, actor string, now time.Time) error {
	r := Record{At: now, Kind: Import, Actor: actor, Reason: c.Reason, File: c.File}
	id, err := t.importID(ctx, c.Service, r)
	for _, row := range c.Rows {
		r.Views += row.Views
	}
	if r.ID = id; err == nil {
		entry := views.Entry{Key: chunks + c.File + "\x00" + strconv.Itoa(c.Index), Value: Encode(chunk{id, r.Views})}
		err = t.store.PutEntries(ctx, views.Trail(c.Service), []views.Entry{entry})
	}
	if err != nil {
		return views.NotWritten(err)
	}
	t.Log(c.Service, r)
	return nil
}

// importID stores r unless its import has a record, and returns the id of the one that stands.
func (t *Trail) importID(ctx context.Context, service string, r Record) (string, error) {
	key := files + r.File + "\x00" + r.Actor
	return t.imports.Get(ctx, [2]string{service, key}, func(ctx context.Context, _ [2]string) (string, error) {
		r.ID = t.NewID(r.At)
		first, err := t.store.SwapEntry(ctx, views.Trail(service), key, nil, Encode(r))
		if err == nil && !first {
			r, err = t.standingImport(ctx, service, key)
		}
		if err != nil {
			return "", err
		}
		return r.ID, t.store.PutEntries(ctx, views.Trail(service), Entries(r))
	})
}

func (t *Trail) standingImport(ctx context.Context, service, key string) (r Record, err error) {
	values, err := t.store.GetEntries(ctx, views.Trail(service), []string{key})
	if err != nil {
		return r, err
	}
	if values[0] == nil {
		return r, views.ErrTooSlow
	}
	err = Decode(values[0], &r)
	return r, err
}

// sizeImports fills in the views of the imports among the records.
func (t *Trail) sizeImports(ctx context.Context, service string, records []Record) error {
	const page = 10_000
	return batch.Each(len(records), 8, func(i int) error {
		r := &records[i]
		prefix := chunks + r.File + "\x00"
		for from := prefix; r.Kind == Import; {
			entries, err := t.store.ListEntries(ctx, views.Trail(service), from, prefix+"\xff", page)
			for j := 0; err == nil && j < len(entries); j++ {
				var c chunk
				if err = Decode(entries[j].Value, &c); c.Record == r.ID {
					r.Views += c.Views
				}
				from = entries[j].Key + "\x00"
			}
			if err != nil || len(entries) < page {
				return err
			}
		}
		return nil
	})
}
