package views

import (
	"context"
	"slices"
	"time"
)

// A Barrier lets a job read what no write is in the middle of.
type Barrier interface {
	// Follow does no I/O.
	Follow(service string, of Selection) Look
	// Hold has every server hold back writes to these contents, for d at most, and returns once none has
	// one under way. It then calls read, and reports whether the contents stood still throughout.
	Hold(ctx context.Context, service string, contents []string, d time.Duration, read func(context.Context) error) (still bool, err error)
}

// A Look says where the writes to a selection stand, and helps them on. It serves one caller at a time. While one
// of the awaited writes is open, it may leave out what it would learn from the settled ones.
type Look func(ctx context.Context, awaited ...string) (Unsettled, error)

// Unsettled says where the writes stand that a store has taken on.
type Unsettled struct {
	// Open names those that are not yet whole.
	Open []string
	// Excess says that one has landed twice, and is not yet taken back.
	Excess bool
	// Doubles changes whenever a write lands a second time, or is taken back.
	Doubles string
	// Doubt says why the fate of a write cannot be told, if there is such a write. It is not in Open.
	Doubt error
}

// AnyOpen reports whether one of these writes is.
func (u Unsettled) AnyOpen(writes []string) bool {
	return slices.ContainsFunc(u.Open, func(id string) bool { return slices.Contains(writes, id) })
}

type everywhere struct{}

// Everywhere asks a store to read what was written in any data centre, and to put entries in all of them.
func Everywhere(ctx context.Context) context.Context {
	return context.WithValue(ctx, everywhere{}, true)
}

// IsEverywhere reports whether ctx came from [Everywhere].
func IsEverywhere(ctx context.Context) bool { return ctx.Value(everywhere{}) != nil }
