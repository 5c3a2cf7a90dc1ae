package embedded

import (
	"cmp"
	"context"
	"encoding/binary"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/views"
)

func dayOf(k key) views.Day { return views.Day(binary.BigEndian.Uint32(k[1:])) }

// ListCollections implements [views.Movable].
func (s *Store) ListCollections(context.Context) (list []views.Collection, err error) {
	err = s.iterate(in(entryTable), in(entryTable+1), func(it *pebble.Iterator) error {
		for ok := it.First(); ok; {
			service, rest := idOf(it.Key()[5:])
			name, _ := idOf(rest)
			list = append(list, views.Collection{Service: service, Name: name, Day: dayOf(it.Key())})
			ok = it.SeekGE(entryKey(list[len(list)-1], "").end())
		}
		return nil
	})
	return list, err
}

// EachKey implements [views.Movable].
func (s *Store) EachKey(ctx context.Context, visit func(views.KeptKey) error) (err error) {
	scanErr := s.scan(in(idempotencyTable).day(views.DayOf(s.now())), in(idempotencyTable+1), func(k, value []byte) bool {
		kept := views.KeptKey{Key: views.Hash(k[5:]), Payload: views.Hash(value), Repeat: len(value) > len(views.Hash{})}
		if day := dayOf(k); day != forever {
			kept.Expires = (day + 1).Time().Add(-time.Second)
		}
		err = cmp.Or(visit(kept), ctx.Err())
		return err == nil
	})
	return cmp.Or(err, scanErr)
}

// AddKeys implements [views.Movable].
func (s *Store) AddKeys(ctx context.Context, keys []views.KeptKey) (added int, err error) {
	if err := s.Ping(ctx); views.CodeOf(err) != "" {
		return 0, err
	}
	b := s.db.NewBatch()
	defer func() { _ = b.Close() }()
	for _, k := range keys {
		w := views.Write{Now: s.now(), Idempotency: &views.Idempotency{Key: k.Key, Permanent: k.Expires.IsZero()}}
		day := keyExpiry(w) // the last that a look-up tries
		if !k.Expires.IsZero() {
			day = min(day, views.DayOf(k.Expires))
		}
		if known, err := s.payloadOf(w); err != nil {
			return 0, err
		} else if known != nil || day < views.DayOf(w.Now) {
			continue
		}
		value := k.Payload[:]
		if k.Repeat {
			value = append(value, repeatMark)
		}
		added, err = added+1, cmp.Or(err, b.Set(in(idempotencyTable).day(day).hash(k.Key), value, nil))
	}
	if err != nil {
		return 0, err
	}
	return added, b.Commit(pebble.Sync)
}

// SetSecret implements [views.Movable].
func (s *Store) SetSecret(_ context.Context, secret []byte) error {
	s.secret = secret
	return s.db.Set([]byte(secretKey), secret, pebble.Sync)
}
