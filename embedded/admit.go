package embedded

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/views"
)

// repeatMark follows the payload of a key whose view was a repeat.
const repeatMark = 'r'

// admit returns w's result, and adds to the batch its key and, if it counts, its viewer.
func (s *Store) admit(b *pebble.Batch, w views.Write) (result views.Result, err error) {
	if w.Idempotency != nil {
		if earlier, err := s.recall(w); earlier != (views.Result{}) || err != nil {
			return earlier, err
		}
	}
	result.Outcome = views.Counted
	if w.Viewer != nil {
		var seen bool
		if seen, err = s.seen(w); seen {
			result.Outcome = views.RepeatView
		} else if err == nil {
			err = mark(b, w)
		}
	}
	if w.Idempotency == nil || err != nil {
		return result, err
	}
	value := w.Idempotency.Payload[:]
	if result.Outcome == views.RepeatView {
		value = append(value, repeatMark)
	}
	return result, b.Set(in(idempotencyTable).day(keyExpiry(w)).hash(w.Idempotency.Key), value, nil)
}

// Recall implements [views.Writer].
func (s *Store) Recall(_ context.Context, _ string, w views.Write) (views.Outcome, error) {
	earlier, err := s.recall(w)
	return earlier.Outcome, cmp.Or(err, earlier.Err)
}

// recall returns the zero result for a key that is new.
func (s *Store) recall(w views.Write) (views.Result, error) {
	switch payload, err := s.payloadOf(w); {
	case payload == nil:
		return views.Result{}, err
	case !bytes.HasPrefix(payload, w.Idempotency.Payload[:]):
		return views.Result{Err: views.ErrKeyReused}, err
	case len(payload) > len(w.Idempotency.Payload):
		return views.Result{Outcome: views.RepeatView}, err
	default:
		return views.Result{Outcome: views.AlreadyApplied}, err
	}
}

func keyExpiry(w views.Write) views.Day {
	if w.Idempotency.Permanent {
		return forever
	}
	return views.DayOf(w.Now.Add(w.Idempotency.Lifetime()))
}

// payloadOf returns the payload that w's key was first used with, or nil.
func (s *Store) payloadOf(w views.Write) ([]byte, error) {
	first, last := views.DayOf(w.Now), views.DayOf(w.Now.Add(views.DatedKeyLifetime))
	if w.Idempotency.Permanent {
		first, last = forever, forever
	}
	for _, hash := range w.Idempotency.Hashes() {
		for day := last; day >= first; day-- {
			if payload, err := s.get(in(idempotencyTable).day(day).hash(hash)); payload != nil || err != nil {
				return payload, err
			}
		}
	}
	return nil, nil
}

// seen reports whether a mark shows that w is a repeat view.
func (s *Store) seen(w views.Write) (bool, error) {
	v := w.Viewer
	for hour := views.SlotOf(w.Now.Add(v.Window + views.ClockSkew)).Hour(); hour >= views.SlotOf(w.Now).Hour(); hour-- {
		until, err := s.markAt(in(viewerTable).hour(hour).hash(v.Hash))
		if seen := until.After(w.Now) && v.Repeats(until); seen || err != nil {
			return seen, err
		}
	}
	for _, hash := range v.Dated {
		for day := views.DayOf(w.Now.Add(views.DatedMarkLifetime)); day >= views.DayOf(w.Now); day-- {
			until, err := s.markAt(in(datedViewerTable).day(day).hash(hash))
			if seen := v.Repeats(until); seen || err != nil {
				return seen, err
			}
		}
	}
	return false, nil
}

// markAt returns 1970 for a mark that is absent.
func (s *Store) markAt(k key) (time.Time, error) {
	value, err := s.get(k)
	return time.UnixMilli(number(value)), err
}

func mark(b *pebble.Batch, w views.Write) (err error) {
	v := w.Viewer
	until := binary.AppendVarint(nil, v.Until.UnixMilli())
	if v.Until.After(w.Now) {
		err = b.Set(in(viewerTable).hour(views.SlotOf(v.Until).Hour()).hash(v.Hash), until, nil)
	}
	if v.Dated != nil && err == nil {
		err = b.Set(in(datedViewerTable).day(views.DayOf(w.Now.Add(views.DatedMarkLifetime))).hash(v.Dated[0]), until, nil)
	}
	return err
}
