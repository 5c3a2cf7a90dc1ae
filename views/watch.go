package views

import "context"

// A Watchable store tells what has changed, so that a ranking need not read the rest again.
type Watchable interface {
	// Watch does no I/O.
	Watch(service string) Watcher
}

// A Watcher follows one service's writes, from whichever server. It serves one caller at a time.
type Watcher interface {
	// Changes covers, from the day first on, every write that landed since the last call that
	// succeeded, and perhaps more. What is read after it returns includes those writes.
	// The first call reports All.
	Changes(ctx context.Context, first Day) (Changes, error)
	// Close frees the watcher.
	Close()
}

// [Changes.Contents] has two lists that are no day's.
const (
	// CountsDay lists the changes to all-time counts.
	CountsDay Day = 0
	// LoweredDay lists the contents in which some episode lost views, on whichever day.
	LoweredDay Day = -1
)

// Changes say what to read again.
type Changes struct {
	// All says that anything may have changed.
	All bool
	// Contents lists, by day, the contents in which some episode's history changed.
	Contents map[Day][]string
}
