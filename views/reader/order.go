package reader

import (
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"unicode"
)

// An Order is that of a content's episodes. The values are part of the API.
type Order string

// The schema describes each order.
const (
	IDDescending      Order = "ID_DESCENDING"
	Natural           Order = "NATURAL"
	NaturalDescending Order = "NATURAL_DESCENDING"
	MostViewed        Order = "MOST_VIEWED"
	ByPosition        Order = "POSITION"
)

// An Entry is one episode of a listing.
type Entry struct {
	Episode string
	Views   int64
	// Position is set in the order ByPosition alone. Higher is earlier, and 0 is none.
	Position uint64
}

// positionOf returns a number that falls as a position rises.
func positionOf(position float64) uint64 {
	bits := math.Float64bits(math.Abs(position))
	if position < 0 {
		return math.MaxInt64 + bits
	}
	return math.MaxInt64 - bits
}

func (o Order) compare(a, b Entry) int { return o.compareKeys(o.key(a), o.key(b)) }

func (o Order) compareKeys(a, b string) int {
	if o == IDDescending || o == NaturalDescending {
		a, b = b, a
	}
	return strings.Compare(a, b)
}

// sorted returns a sorted copy.
func (o Order) sorted(entries []Entry) []Entry {
	type keyed struct {
		key   string
		place int
	}
	keys := make([]keyed, len(entries))
	for i, e := range entries {
		keys[i] = keyed{o.key(e), i}
	}
	slices.SortFunc(keys, func(a, b keyed) int { return o.compareKeys(a.key, b.key) })
	sorted := make([]Entry, len(entries))
	for i, k := range keys {
		sorted[i] = entries[k.place]
	}
	return sorted
}

// key returns bytes that sort as the entry does. They end with its id, which breaks a tie.
func (o Order) key(e Entry) string {
	key := make([]byte, 0, 64)
	if o == MostViewed {
		key = binary.BigEndian.AppendUint64(key, math.MaxInt64-uint64(e.Views))
	}
	if o == ByPosition {
		key = binary.BigEndian.AppendUint64(key, ^e.Position)
	}
	if o != IDDescending {
		key = append(appendNatural(key, e.Episode), 0)
	}
	return string(append(key, e.Episode...))
}

// appendNatural writes each run of digits as its length and then its value, so that numbers of any length
// compare as numbers. A point between two runs sorts after any text, which puts 7.5화 after 7화.
func appendNatural(key []byte, id string) []byte {
	for afterNumber := false; id != ""; afterNumber = true {
		text := strings.IndexFunc(id, unicode.IsDigit)
		if text < 0 {
			return append(key, id...)
		}
		if point := id[:text]; (point == "." || point == "．") && afterNumber {
			key = append(key, 0xff)
		} else {
			key = append(key, point...)
		}
		rest := strings.TrimLeftFunc(id[text:], unicode.IsDigit)
		key = append(key, '0', 0, 0)
		start := len(key)
		for _, r := range id[text : len(id)-len(rest)] {
			if digit := asciiDigit(r); digit != '0' || len(key) > start {
				key = append(key, digit)
			}
		}
		binary.BigEndian.PutUint16(key[start-2:], uint16(len(key)-start))
		id = rest
	}
	return key
}

// asciiDigit takes a digit of any script. Unicode keeps those in runs of ten, from 0 to 9.
func asciiDigit(r rune) byte {
	if r <= '9' {
		return byte(r)
	}
	zero := r
	for unicode.IsDigit(zero - 1) {
		zero--
	}
	return '0' + byte((r-zero)%10)
}
