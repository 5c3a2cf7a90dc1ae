package layout

import (
	"encoding/json"
	"errors"
	"time"

	"viewcount/views"
)

// A journalView is a deferred write as a journal's row lists it. Times are in Unix milliseconds.
type journalView struct {
	Delta
	Now int64 `json:"now"`
	// Key holds three hashes: the key's, its payload's and its twin's.
	Key            []byte `json:"key,omitempty"`
	Group          uint64 `json:"group,omitempty"`
	DatedOnArrival bool   `json:"undated,omitempty"`
	// Viewer holds the hash of the mark, and then those of the dated ones.
	Viewer []byte `json:"viewer,omitempty"`
	Until  int64  `json:"until,omitempty"`
	Window int64  `json:"window,omitempty"`
}

const hashSize = len(views.Hash{})

func join(hashes ...views.Hash) []byte {
	joined := make([]byte, 0, len(hashes)*hashSize)
	for _, h := range hashes {
		joined = append(joined, h[:]...)
	}
	return joined
}

func split(joined []byte) (hashes []views.Hash) {
	for ; len(joined) >= hashSize; joined = joined[hashSize:] {
		hashes = append(hashes, views.Hash(joined))
	}
	return hashes
}

// EncodeViews returns the row of some writes, each of one delta.
func EncodeViews(writes []views.Write) []byte {
	row := make([]journalView, len(writes))
	for i, w := range writes {
		v := &row[i]
		v.Delta, v.Now = storedDelta(w.Deltas[0]), w.Now.UnixMilli()
		if k := w.Idempotency; k != nil {
			v.Key, v.Group, v.DatedOnArrival = join(k.Key, k.Payload, k.Twin), k.Group, k.DatedOnArrival
		}
		if r := w.Viewer; r != nil {
			v.Viewer, v.Until, v.Window = append(join(r.Hash), join(r.Dated...)...), r.Until.UnixMilli(), r.Window.Milliseconds()
		}
	}
	text, _ := json.Marshal(row) // it holds nothing that can fail
	return text
}

// DecodeViews undoes [EncodeViews].
func DecodeViews(text []byte) ([]views.Write, error) {
	var row []journalView
	if err := json.Unmarshal(text, &row); err != nil || len(row) == 0 {
		return nil, errors.Join(errors.New("a row of a journal cannot be read"), err)
	}
	writes := make([]views.Write, len(row))
	for i, v := range row {
		w := views.Write{Deltas: []views.Delta{v.delta()}, Now: time.UnixMilli(v.Now), Deferred: true}
		if k := split(v.Key); len(k) == 3 {
			w.Idempotency = &views.Idempotency{Key: k[0], Payload: k[1], Twin: k[2], Group: v.Group, DatedOnArrival: v.DatedOnArrival}
		}
		if marks := split(v.Viewer); marks != nil {
			w.Viewer = &views.Viewer{Hash: marks[0], Until: time.UnixMilli(v.Until), Window: time.Duration(v.Window) * time.Millisecond}
			w.Viewer.Dated = append(w.Viewer.Dated, marks[1:]...)
		}
		writes[i] = w
	}
	return writes, nil
}
