// Package loaders holds the episodes and contents of a response, and reads what is asked of them.
//
// The elements of a list are one page, and a field that is asked of any element is read for the whole
// page. A new page queues the counts and totals that its selections name, and the first that is needed
// sends the whole queue through a dataloader, as one read for each service. So however a document nests
// or aliases its lists, no element costs a query of its own, and nothing waits for a timer.
package loaders

import (
	"cmp"
	"context"
	"sync"

	"viewcount/internal/ground/batch"
	"viewcount/resolvers/cost"
	"viewcount/views"
	"viewcount/views/core"
)

// readsAtOnce bounds one operation's listings and histories, so that it cannot overfill the server's queue.
const readsAtOnce = 8

// Loaders read for one operation, or for one event that subscribers share. They cache nothing themselves.
type Loaders struct {
	// Budget is the request's. Without it, the operation has one of its own.
	Budget *cost.Budget
	own    lazy[*cost.Budget]

	ctx    context.Context
	domain *core.Core
	recent bool // counts may be as old as the reader allows
	slots  lazy[chan struct{}]
	held   sync.WaitGroup

	mu    sync.Mutex
	queue []*lookup
}

// New returns loaders that read under ctx.
func New(ctx context.Context, domain *core.Core) *Loaders { return &Loaders{ctx: ctx, domain: domain} }

// ForQuery is [New] for a query, whose counts alone may be up to --max-staleness old.
func ForQuery(ctx context.Context, domain *core.Core) *Loaders {
	return &Loaders{ctx: ctx, domain: domain, recent: true}
}

func (l *Loaders) budget() *cost.Budget {
	return l.own.get(func() *cost.Budget { return cmp.Or(l.Budget, &cost.Budget{}) })
}

type contextKey struct{}

// Into returns a context for the fields of the loaders' operation.
func (l *Loaders) Into(ctx context.Context) context.Context {
	return context.WithValue(ctx, contextKey{}, l)
}

func of(ctx context.Context) *Loaders { return ctx.Value(contextKey{}).(*Loaders) }

// Hold keeps the queue from leaving until release is called, so that fields which run side by side all
// get their pages into it. Call it before any field runs. Calling release again does nothing.
func (l *Loaders) Hold() (release func()) {
	l.held.Add(1)
	return sync.OnceFunc(l.held.Done)
}

type answer[T any] struct {
	value T
	err   error
}

// readEach answers every index below n, within l's bound.
func readEach[T any](l *Loaders, n int, read func(i int) (T, error)) []answer[T] {
	slots := l.slots.get(func() chan struct{} { return make(chan struct{}, readsAtOnce) })
	answers := make([]answer[T], n)
	_ = batch.Each(n, readsAtOnce, func(i int) error {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			answers[i].value, answers[i].err = read(i)
		case <-l.ctx.Done():
			answers[i].err = views.ErrTooSlow
		}
		return nil // the errors are in the answers
	})
	return answers
}

// A lazy value is computed by its first reader, while the others wait.
type lazy[T any] struct {
	once  sync.Once
	value T
}

func (l *lazy[T]) get(compute func() T) T {
	l.once.Do(func() { l.value = compute() })
	return l.value
}
