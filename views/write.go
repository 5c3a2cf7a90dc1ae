package views

import (
	"bytes"
	"time"
)

// ClockSkew is how far ahead of the server's clock a view may be dated.
const ClockSkew = 5 * time.Second

// A View is one write as a client asks for it.
type View struct {
	Service string
	Key
	By             int64 // 1 or more
	Subtract       bool
	ViewerID       *string
	IdempotencyKey *string
	At             *time.Time
	Reason         *string // for the record of an admin's write
	Tags           []Tag   // as the client gave them
	Deferred       bool    // answer once it is durable, and count it later
}

// A Hash stands in the store for a value that must not be stored.
type Hash [16]byte

// A Delta changes an episode's count and, unless it is Undated, its history. One without an episode id, or
// without either id, is a repair's: it changes running totals alone.
type Delta struct {
	Key
	By   int64
	Slot Slot
	Tags Tags // kept with the history, so an Undated delta's are dropped
}

// A Write is deltas that count together or not at all.
type Write struct {
	Deltas []Delta
	// Now is when the write arrived. Keys and viewers expire by it.
	Now time.Time
	// Idempotency, if set, makes the write count once however often it is sent.
	Idempotency *Idempotency
	// Viewer, if set, makes the write a RepeatView if it falls in the window of one that counted.
	// A known key takes precedence, and only a write that counts marks its viewer. A key's answer stands.
	Viewer *Viewer
	// Whole has a keyed write answered Pending until its history has landed, and not only its counts.
	Whole bool
	// Record has entries of the service's [Trail], which are kept if and only if the write counts.
	// Their keys are valid UTF-8.
	Record []Entry
	// Summary is in place of Record, for writes that have one record between them.
	Summary *Summary
	// Deferred lets the store answer Accepted, and count it later. A write with a record is never deferred.
	Deferred bool
}

// A Summary returns the entries that record some writes, given the sum of the views of those that count.
type Summary func(views int64) []Entry

// Records returns the entries to keep for a batch, of which those writes count that counts says so of.
func Records(writes []Write, counts func(i int) bool) (entries []Entry) {
	var sums map[*Summary]int64
	for i, w := range writes {
		if w.Record == nil && w.Summary == nil || !counts(i) {
			continue
		}
		if entries = append(entries, w.Record...); w.Summary != nil {
			if sums == nil {
				sums = map[*Summary]int64{}
			}
			sums[w.Summary] += w.Deltas[0].By
		}
	}
	for summary, sum := range sums {
		entries = append(entries, (*summary)(sum)...)
	}
	return entries
}

// A store remembers an idempotency key for as long as promised, and an hour for clocks that disagree.
const (
	KeyLifetime = 25 * time.Hour
	// DatedKeyLifetime is for a write that came with its own time, which an app may resend for 72 hours.
	DatedKeyLifetime = 73 * time.Hour
)

// Idempotency is an idempotency key, with the arguments that it was used for.
type Idempotency struct {
	Key, Payload Hash
	// Twin, unless it is zero, is the same key under another role. A write is known by either.
	Twin Hash
	// Group, unless it is 0, follows from the key alone, and is shared by keys that are likely to come together.
	Group uint64
	// Permanent keeps the key for ever.
	Permanent bool
	// DatedOnArrival says that a resend's slots may differ from the first send's.
	DatedOnArrival bool
}

// Shared returns the one hash that a key and its twin agree on.
func (i *Idempotency) Shared() Hash {
	if i.Twin != (Hash{}) && bytes.Compare(i.Twin[:], i.Key[:]) < 0 {
		return i.Twin
	}
	return i.Key
}

// Hashes returns the key, and its twin if it has one.
func (i *Idempotency) Hashes() []Hash {
	if i.Twin == (Hash{}) {
		return []Hash{i.Key}
	}
	return []Hash{i.Key, i.Twin}
}

// Lifetime is how long a key that is not Permanent is kept.
func (i *Idempotency) Lifetime() time.Duration {
	if i.DatedOnArrival {
		return KeyLifetime
	}
	return DatedKeyLifetime
}

// A Result has one of an Outcome, an [Error] and Held.
type Result struct {
	Outcome Outcome
	Err     error
	// Count is the episode's count just after a write of one delta, if the store knows it for free.
	Count *int64
	// Held says that nothing was written, since a job is reading or another write has the same key or viewer.
	// Send the write again once it closes.
	Held <-chan struct{}
}

// An Outcome says what became of a write. The values are part of the API.
type Outcome string

// The schema describes each outcome.
const (
	Counted        Outcome = "COUNTED"
	Pending        Outcome = "PENDING"
	Accepted       Outcome = "ACCEPTED"
	AlreadyApplied Outcome = "ALREADY_APPLIED"
	RepeatView     Outcome = "REPEAT_VIEW"
	NotAViewer     Outcome = "NOT_A_VIEWER"
)
