package embedded

import (
	"encoding/binary"
	"io"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/views"
)

// mergeSlots adds up the operands of a history row, so that a write need not read the row.
func mergeSlots(k, value []byte) (pebble.ValueMerger, error) {
	var sum pebble.ValueMerger = new(daySlots)
	if k[0] == episodeHourTable || k[0] == contentHourTable {
		sum = new(hourSlots)
	}
	return sum, sum.MergeNewer(value)
}

// daySlots is stored as pairs: a slot's index in the day as a byte, and its views as a varint.
type daySlots [views.SlotsPerDay]int64

func appendSlot(value []byte, index int, n int64) []byte {
	return binary.AppendVarint(append(value, byte(index)), n)
}

func (d *daySlots) add(value []byte) {
	for len(value) > 0 {
		n, size := binary.Varint(value[1:])
		d[value[0]] += n
		value = value[1+size:]
	}
}

// sumSlots returns the views of a stored day.
func sumSlots(value []byte) (sum int64) {
	for len(value) > 0 {
		n, size := binary.Varint(value[1:])
		sum, value = sum+n, value[1+size:]
	}
	return sum
}

func (d *daySlots) MergeNewer(value []byte) error { d.add(value); return nil }
func (d *daySlots) MergeOlder(value []byte) error { d.add(value); return nil }

func (d *daySlots) Finish(bool) (value []byte, _ io.Closer, _ error) {
	for i, n := range d {
		if n != 0 {
			value = appendSlot(value, i, n)
		}
	}
	return value, nil, nil
}

// slotMerger's name is in the store's files, which Pebble opens under no other.
func slotMerger() *pebble.Merger {
	return &pebble.Merger{Name: "viewcount.quarters", Merge: mergeSlots}
}
