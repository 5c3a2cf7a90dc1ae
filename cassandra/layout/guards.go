package layout

import (
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"time"

	"viewcount/views"
)

// A Guard is the row of an idempotency key, or of a viewer's mark, on which batches bid.
type Guard struct {
	Bucket string
	Hash   views.Hash
}

// A Bid is a batch's wish to use a key or a window. It is taken if the batch is committed.
type Bid struct {
	Guard
	Batch BatchID
	// Value is a key's payload, perhaps with RepeatMark, or the end of a window. An empty one is withdrawn.
	Value []byte
	TTL   time.Duration // 0 is for ever
}

// RepeatMark follows the payload of a key whose view was a repeat.
const RepeatMark = 'r'

// MarkValue returns the value of a bid on a viewer's mark.
func MarkValue(until time.Time) []byte {
	return binary.BigEndian.AppendUint64(nil, uint64(until.UnixMilli()))
}

// Until undoes MarkValue.
func (b Bid) Until() time.Time { return time.UnixMilli(int64(binary.BigEndian.Uint64(b.Value))) }

// IsKey reports whether the guard is a key's.
func (g Guard) IsKey() bool { return g.Bucket[0] != 'v' }

// IsLone reports whether the guard is all that its partition holds.
func (g Guard) IsLone() bool { return g.Bucket[0] == 'k' }

// LoneKey returns the guard of a key that shares a partition with no other.
func LoneKey(hash views.Hash) Guard { return Guard{"k" + string(hash[:]), hash} }

// stripe spreads guards over a partition for every so many shards. Fewer partitions make larger statements.
func (l Layout) stripe(hash views.Hash, shardsPerStripe int) string {
	return strconv.Itoa(int(binary.BigEndian.Uint16(hash[:])) % max(l.Shards/shardsPerStripe, 1))
}

// GroupedKey returns the guard of a key in the partition of its group.
func (l Layout) GroupedKey(service string, group uint64, hash views.Hash) Guard {
	return Guard{"t" + service + "\x00" + strconv.FormatUint(group, 36) + "/" + l.stripe(hash, 16), hash}
}

// Mark returns the guard of a viewer's mark.
func (l Layout) Mark(service string, hash views.Hash) Guard {
	return Guard{"v" + service + "\x00" + l.stripe(hash, 4), hash}
}

// Full is the row that has a bid once the guard's partition takes no more keys.
func (g Guard) Full() Guard { return Guard{Bucket: g.Bucket} }

// A Stream carries one server's guarded batches one at a time, and goes on only after one has landed whole.
// So its seal speaks for all its earlier batches too.
type Stream struct {
	Server uint64
	Number uint32
}

// NewStream returns a server's nth stream, counted from 1.
func NewStream(server uint64, n uint32, ofJournal bool) Stream {
	if ofJournal {
		return Stream{server, 2*n + 1}
	}
	return Stream{server, 2 * n}
}

// OfJournal reports whether the stream carries batches of deferred views.
func (s Stream) OfJournal() bool { return s.Number%2 == 1 }

// ServerName returns the text that stands for a server in keys.
func ServerName(server uint64) string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(nil, server))
}

// A BatchID names a batch by its place in a stream, counted from 1.
type BatchID struct {
	Stream
	Seq uint32
}

// Hash returns the id as it is stored.
func (b BatchID) Hash() (h views.Hash) {
	binary.BigEndian.PutUint64(h[:], b.Server)
	binary.BigEndian.PutUint32(h[8:], b.Number)
	binary.BigEndian.PutUint32(h[12:], b.Seq)
	return h
}

// BatchOf undoes [BatchID.Hash].
func BatchOf(h views.Hash) BatchID {
	return BatchID{Stream{binary.BigEndian.Uint64(h[:]), binary.BigEndian.Uint32(h[8:])}, binary.BigEndian.Uint32(h[12:])}
}

// A Seal is the stored plan of a stream's latest batch. Each overwrites the last, so plans take no room.
type Seal struct {
	Stream Stream `json:"-"`
	Seq    uint32 `json:"seq"`
	// Parts are those of its writes that are not yet known to be whole.
	Parts []Part `json:"parts,omitempty"`
	// Done says that it is committed and whole, and Void that it never will be.
	Done bool `json:"done,omitempty"`
	Void bool `json:"void,omitempty"`
}

// A Part is the writes of a batch that share a lane.
type Part struct {
	Record string `json:"record"` // the id to record it under
	Lane   Lane   `json:"lane"`
	Write
}

// Batch returns the id of the seal's batch.
func (s Seal) Batch() BatchID { return BatchID{s.Stream, s.Seq} }

// Timestamp grows with what a seal says, so no late or stale write can take a stream back.
func (s Seal) Timestamp() int64 {
	const finished = 1<<24 - 1
	if s.Done || s.Void {
		return int64(s.Seq)<<24 + finished
	}
	return int64(s.Seq)<<24 + finished - 1 - int64(len(s.Parts))
}

// Fate reports what the seal alone tells of a batch of its stream.
func (s Seal) Fate(seq uint32) (whole, void bool) {
	return s.Seq > seq || s.Seq == seq && s.Done, s.Seq == seq && s.Void
}
