// Package carry copies from one store to another all that is not a count: idempotency keys, and the entries of
// collections. It is safe to repeat and to cut short, while both stores have traffic.
package carry

import (
	"context"
	"slices"
	"strings"

	"viewcount/views"
	"viewcount/views/catalogue"
	"viewcount/views/job"
	"viewcount/views/statement"
)

const (
	keysPerParcel = 1000
	// An entry may be a megabyte, so few are read at a time, and a parcel ends once it has bytesPerParcel.
	entriesPerRead, bytesPerParcel = 100, 256 << 10
)

// A Parcel has some keys, or all of a collection's entries with keys in [From, To). A To of "" is no end.
type Parcel struct {
	Keys       []views.KeptKey
	Collection views.Collection
	From, To   string
	Entries    []views.Entry
}

// stays reports whether a collection is the store's own. A closing that is under way is finished where it began.
func stays(c views.Collection) bool {
	note, _ := views.MoveNote()
	return c == note || c == statement.Orders() || strings.HasPrefix(c.Name, copiedPrefix)
}

// Send emits all that a store has. emit must not keep a parcel's lists.
func Send(ctx context.Context, from views.Movable, emit func(Parcel) error) error {
	var keys []views.KeptKey
	err := from.EachKey(ctx, func(k views.KeptKey) (err error) {
		if keys = append(keys, k); len(keys) == keysPerParcel {
			err, keys = emit(Parcel{Keys: keys}), keys[:0]
		}
		return err
	})
	if err == nil && len(keys) > 0 {
		err = emit(Parcel{Keys: keys})
	}
	if err != nil {
		return err
	}
	collections, err := from.ListCollections(ctx)
	// These tell servers to read the others, so they follow them.
	late := func(c views.Collection) bool { return c == job.Turns() || c == catalogue.VersionsOf(c.Service) }
	for _, pass := range []bool{false, true} {
		for c := range slices.Values(collections) {
			if err == nil && late(c) == pass && !stays(c) {
				err = sendCollection(ctx, from, c, emit)
			}
		}
	}
	return err
}

func sendCollection(ctx context.Context, from views.Collections, c views.Collection, emit func(Parcel) error) error {
	p, size := Parcel{Collection: c}, 0
	err := views.EachEntry(ctx, from, c, "", "", entriesPerRead, func(e views.Entry) (err error) {
		if size >= bytesPerParcel {
			p.To = e.Key
			err, p, size = emit(p), Parcel{Collection: c, From: e.Key}, 0
		}
		p.Entries, size = append(p.Entries, e), size+100+len(e.Key)+len(e.Value)
		return err
	})
	if err != nil {
		return err
	}
	return emit(p)
}
