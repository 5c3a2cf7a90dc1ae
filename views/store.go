package views

import "context"

// A Store keeps counts. Its methods are safe for concurrent use and are given valid ids only.
// A read reflects every write that was answered Counted before the read began.
type Store interface {
	Writer
	CountReader
	HistoryReader
	RemovalReader
	Catalogue
	Watchable
	Collections
	Barrier
	Lifecycle
}

// A Writer changes counts.
type Writer interface {
	// Write stores writes of one service, and returns a result for each, in order. No two writes in
	// flight share an idempotency key or a viewer, and a batch is deferred whole or not at all.
	// ctx is the server's own, and never a client's: it
	// may end the wait for a write, and cannot take the write back.
	Write(ctx context.Context, service string, writes []Write) []Result
	// Recall returns what became of an earlier write with w's permanent key, and changes nothing:
	// AlreadyApplied, Pending, [ErrKeyReused], or "" if w is yet to be sent.
	Recall(ctx context.Context, service string, w Write) (Outcome, error)
}

// A CountReader reads all-time counts.
type CountReader interface {
	// Counts returns one count for each key, in order, repeats kept: 0 for an episode that has none.
	Counts(ctx context.Context, service string, keys []Key) ([]int64, error)
	// Totals returns one sum for each content, in order.
	Totals(ctx context.Context, service string, contents []string) ([]int64, error)
	// KeepsTotals reports whether a total costs what a count does. Otherwise it reads all of its episodes.
	KeepsTotals() bool
	// ServiceTotal returns the sum over all contents.
	ServiceTotal(ctx context.Context, service string) (int64, error)
}

// A HistoryReader reads dated counts. Its methods yield in any order, one call at a time, and may
// yield one thing several times: the parts add up. They may leave out what is 0.
type HistoryReader interface {
	// Sums yields the views of what is selected in each interval. Its statements grow with the days
	// and shards that it covers, and whole UTC days cost least.
	Sums(ctx context.Context, service string, of Selection, in Intervals, yield func(key Key, interval int, views int64)) error
	// TaggedSums is Sums over the views that have tags, by combination. The untagged ones are the difference.
	TaggedSums(ctx context.Context, service string, of Selection, in Intervals, yield func(key Key, tags Tags, interval int, views int64)) error
	// History yields every quarter hour that the span's episodes have in the hours [from, to).
	History(ctx context.Context, service string, span Span, from, to Hour, yield func(Key, Hour, Quarters)) error
}

// A RemovalReader counts the writes that took views away, so that no write leaves both a sum and its removals as
// they were.
type RemovalReader interface {
	// Removals yields those of some contents, or of the whole service as "" if they are nil, on the days [first, end).
	// [CountsDay], which is asked for alone, has those of the all-time counts. It yields as a [HistoryReader] does.
	Removals(ctx context.Context, service string, contents []string, first, end Day, yield func(content string, day Day, removals int64)) error
}

// A Catalogue lists what has counts.
type Catalogue interface {
	// Scan returns up to limit counts in descending order of key, starting below after, or at the top
	// if after is zero. A content other than "" confines it to that content.
	Scan(ctx context.Context, service, content string, after Key, limit int) ([]Count, error)
	// Contents returns up to limit totals, as counts with no episode id, of the contents whose ids start
	// with prefix. They are in ascending byte order, starting above after.
	Contents(ctx context.Context, service, prefix, after string, limit int) ([]Count, error)
	// Services lists the services that have counts, in any order.
	Services(ctx context.Context) ([]string, error)
}

// A Lifecycle is the state of the store as a whole.
type Lifecycle interface {
	// Secret returns random bytes that were generated once and are the same for every server.
	Secret() []byte
	// Ping reports whether the store can take reads and writes now.
	Ping(ctx context.Context) error
	// Retain moves the retention limit to first, unless it stands later, and returns the limit: the
	// first day whose history is kept. The store deletes earlier days in its own time. If it can tell
	// that this server's clock is ahead, it holds the limit back by as much.
	Retain(ctx context.Context, first Day) (Day, error)
	// Close releases the store. No other call may be running.
	Close() error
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
