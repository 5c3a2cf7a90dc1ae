package embedded

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/views"
)

// The stored layout. A key is a table's letter, then numbers as four big-endian bytes and ids each
// ended by NUL. Whatever expires has its time first, so that one range deletion removes it.
const (
	countTable   = 'c' // service, content, episode: a varint
	totalTable   = 't' // service, content: a varint
	historyTable = 'h' // hour, service, content, episode: four varints, merged by addition
	seriesTable  = 's' // day, service, content, hour: the same, for a whole content
	viewerTable  = 'v' // hour of expiry, hash: the expiry in Unix milliseconds, as a varint
	onceTable    = 'k' // day of expiry or forever, hash: the payload's hash

	formatKey = "mformat"
	secretKey = "msecret"
	limitKey  = "mlimit" // the retention limit, a day as a varint

	forever views.Day = 1<<31 - 1
)

type key []byte

func in(table byte) key { return append(make(key, 0, 128), table) }

func (k key) id(id string) key         { return append(append(k, id...), 0) }
func (k key) episode(e views.Key) key  { return k.id(e.Content).id(e.Episode) }
func (k key) hour(hour views.Hour) key { return binary.BigEndian.AppendUint32(k, uint32(hour)) }
func (k key) day(day views.Day) key    { return binary.BigEndian.AppendUint32(k, uint32(day)) }
func (k key) hash(hash views.Hash) key { return append(k, hash[:]...) }

// end returns the first key after all that start with k, which must end with an id.
func (k key) end() key { return append(k[:len(k)-1:len(k)-1], 1) }

// episodeOf reads the two ids that end a key.
func episodeOf(rest []byte) views.Key {
	ids, n := string(rest[:len(rest)-1]), bytes.IndexByte(rest, 0)
	return views.Key{Content: ids[:n], Episode: ids[n+1:]}
}

// number reads a varint, and nothing as 0.
func number(value []byte) int64 {
	n, _ := binary.Varint(value)
	return n
}

// quarters is the value of a history row, and adds up the operands of its merges.
type quarters views.Quarters

func sumQuarters(_, value []byte) (pebble.ValueMerger, error) {
	q := quartersOf(value)
	return &q, nil
}

func quartersOf(value []byte) (q quarters) {
	q.add(value)
	return q
}

func (q *quarters) add(value []byte) {
	for i := range q {
		n, size := binary.Varint(value)
		q[i] += n
		value = value[size:]
	}
}

func (q *quarters) appendTo(value []byte) []byte {
	for _, n := range q {
		value = binary.AppendVarint(value, n)
	}
	return value
}

func (q *quarters) MergeNewer(value []byte) error { q.add(value); return nil }
func (q *quarters) MergeOlder(value []byte) error { q.add(value); return nil }

func (q *quarters) Finish(bool) ([]byte, io.Closer, error) { return q.appendTo(nil), nil, nil }
