package views

import (
	"context"
	"time"
)

// A Store keeps counts. Its methods are safe for concurrent use and are given valid ids only.
// A read reflects every write that was answered Counted before the read began.
type Store interface {
	// Write stores writes of one service, and sets each one's Result. No two writes in flight share
	// an idempotency key or a viewer. It takes no context: a write outlives its caller.
	Write(service string, writes []*Write)

	// Counts returns one count for each key, in order, repeats kept: 0 for an episode that has none.
	Counts(ctx context.Context, service string, keys []Key) ([]int64, error)
	// Totals returns one sum for each content, in order.
	Totals(ctx context.Context, service string, contents []string) ([]int64, error)
	// Scan returns up to limit counts in descending order of key, starting below after, or at the top
	// if after is zero. A content other than "" confines it to that content.
	Scan(ctx context.Context, service, content string, after Key, limit int) ([]Count, error)
	// Services lists the services that have counts, in any order.
	Services(ctx context.Context) ([]string, error)

	// History yields, in any order but one call at a time, what the span's episodes have in the hours [from, to).
	History(ctx context.Context, service string, span Span, from, to Hour, yield func(Key, Hour, Quarters)) error
	// ContentHistory yields, in any order, what a whole content has in the hours [from, to).
	ContentHistory(ctx context.Context, service, content string, from, to Hour, yield func(Hour, Quarters)) error
	// Retain moves the retention limit to first, unless it stands later, and returns the limit: the
	// first day whose history is kept. The store deletes earlier days in its own time.
	Retain(ctx context.Context, first Day) (Day, error)

	// Secret returns random bytes that were generated once and are the same for every server.
	Secret() []byte
	// Ping reports whether the store can take reads and writes now.
	Ping(ctx context.Context) error
}

// A Count is the views of one episode.
type Count struct {
	Key
	Views int64
}

// A Span is the keys from Low to High, both included. The zero Span is every key.
type Span struct {
	Low, High Key
}

// A Hash stands in the store for a value that must not be stored.
type Hash [16]byte

// A Delta changes an episode's total and, unless it is Undated, its history.
type Delta struct {
	Key
	By   int64
	Slot Slot
}

// A Write is deltas that count together or not at all.
type Write struct {
	Deltas []Delta
	// Now is when the write arrived. Keys and viewers expire by it.
	Now time.Time
	// Once, if set, makes the write count once however often it is sent.
	Once *Once
	// Viewer, if set, makes the write a RepeatView while an earlier one's Until has not passed.
	// A known key takes precedence, and only a write that is Counted or Pending marks its viewer.
	Viewer *Viewer

	Result
}

// KeyLifetime is how long a store remembers an idempotency key: the promised day, and an hour for
// clocks that disagree.
const KeyLifetime = 25 * time.Hour

// Once is an idempotency key.
type Once struct {
	Key, Payload Hash
	// Forever keeps the key past KeyLifetime.
	Forever bool
	// Live says that the deltas are dated by their arrival, so a resend's slots are not the first's.
	Live bool
	// Probe only asks after the key. If it is unknown, nothing is written and the Result stays zero.
	Probe bool
}

// A Viewer is one reader of one episode.
type Viewer struct {
	Hash  Hash
	Until time.Time
}

// A Result has an Outcome or an [Error], never both.
type Result struct {
	Outcome Outcome
	Err     error
}

// An Outcome says what became of a write. The values are part of the API.
type Outcome string

// The schema describes each outcome.
const (
	Counted        Outcome = "COUNTED"
	Pending        Outcome = "PENDING"
	AlreadyApplied Outcome = "ALREADY_APPLIED"
	RepeatView     Outcome = "REPEAT_VIEW"
	NotAViewer     Outcome = "NOT_A_VIEWER"
)
