// Package catalogue keeps what a site says of its titles: names, groups and reading positions.
//
// Contents are held in memory for each service whose catalogue is asked for, since groups and search need
// them all. Episodes are far more, and are read from the store. Counting uses neither.
package catalogue

import (
	"context"
	"errors"
	"hash/maphash"
	"strings"
	"sync/atomic"
	"time"

	"viewcount/internal/ground/batch"
	"viewcount/internal/ground/memo"
	"viewcount/views"
)

const (
	// A snapshot is checked against the store once it is checkAfter old. While one caller does that, others
	// may use it until it is maxAge old.
	checkAfter = 5 * time.Second
	maxAge     = 30 * time.Second
	// readTimeout bounds a read that others may be waiting for, which its caller does not end by leaving.
	readTimeout = 25 * time.Second
	// keptBytes bounds the catalogues in memory. Those that are asked for most stay.
	keptBytes = 512 << 20
)

// A Store is what a [Catalogue] reads and writes.
type Store interface {
	views.Collections
	Contents(ctx context.Context, service, prefix, after string, limit int) ([]views.Count, error)
}

// A Catalogue is safe for concurrent use. Its methods are given checked service ids.
type Catalogue struct {
	ctx           context.Context // the server's own
	store         Store
	now           func() time.Time
	seed          maphash.Seed
	services      *memo.Cache[string, *service]
	reads, writes batch.Limiter
}

// A service is what this server holds of one service's catalogue.
type service struct {
	id       string
	edits    atomic.Int64 // calls of Changed
	snapshot latest[checked]
	index    latest[index]
}

// checked is a snapshot, and when it was last found true.
type checked struct {
	*Snapshot
	at    time.Time
	edits int64
}

// New returns a catalogue. It reads nothing until it is asked to.
func New(ctx context.Context, store Store, now func() time.Time) *Catalogue {
	return &Catalogue{
		ctx: ctx, store: store, now: now, seed: maphash.MakeSeed(), reads: batch.NewLimiter(8, 1024), writes: batch.NewLimiter(2, 256),
		services: memo.New(memo.Options[string, *service]{MaximumWeight: keptBytes, KeptIdle: time.Hour, Weigher: func(_ string, s *service) uint32 {
			bytes := 8 << 10
			if held := s.snapshot.value.Load(); held != nil {
				bytes += held.bytes
			}
			if held := s.index.value.Load(); held != nil {
				bytes += held.bytes
			}
			return uint32(min(bytes, keptBytes/2)) // a heavier one would be read again for each request
		}}),
	}
}

// Close frees the catalogue.
func (c *Catalogue) Close() { c.services.Close() }

// Changed has the next snapshot of a service include every description and hiding so far. It does no I/O.
func (c *Catalogue) Changed(id string) {
	if s, ok := c.services.GetIfPresent(id); ok {
		s.edits.Add(1)
	}
}

func (c *Catalogue) service(id string) *service {
	s, ok := c.services.GetIfPresent(id)
	if !ok {
		id = strings.Clone(id) // it may be part of a long request's text
		s, _ = c.services.SetIfAbsent(id, &service{id: id, snapshot: newLatest[checked](), index: newLatest[index]()})
	}
	return s
}

// Snapshot returns a service's contents, with all that this server has changed, and all that others had
// changed half a minute ago.
func (c *Catalogue) Snapshot(ctx context.Context, id string) (*Snapshot, error) {
	s := c.service(id)
	edits := s.edits.Load()
	held, err := s.snapshot.get(ctx, c, s, func(held *checked, now time.Time) (fresh, usable bool) {
		usable = held.edits >= edits && now.Sub(held.at) < maxAge
		return usable && now.Sub(held.at) < checkAfter, usable
	}, func(ctx context.Context, old *checked) (next *checked, err error) {
		next = &checked{Snapshot: &Snapshot{}, at: c.now(), edits: s.edits.Load()}
		if old != nil {
			next.Snapshot = old.Snapshot
		}
		next.Snapshot, err = c.follow(ctx, s.id, next.Snapshot)
		return next, err
	})
	if err != nil {
		return nil, err
	}
	return held.Snapshot, nil
}

// A latest holds a value that one caller at a time brings up to date, from the one before.
type latest[T any] struct {
	value atomic.Pointer[T]
	turn  chan struct{} // guards the rest
	// A failure answers for a second, or each element of a list would wait out a timeout of its own.
	err    error
	failed time.Time
}

func newLatest[T any]() latest[T] { return latest[T]{turn: make(chan struct{}, 1)} }

// get renews a value that is not fresh. One that is usable is returned meanwhile, and if that fails.
func (l *latest[T]) get(ctx context.Context, c *Catalogue, s *service,
	judge func(held *T, now time.Time) (fresh, usable bool), renew func(ctx context.Context, old *T) (*T, error)) (*T, error) {
	look := func() (held *T, fresh, usable bool) {
		if held = l.value.Load(); held != nil {
			fresh, usable = judge(held, c.now())
		}
		return held, fresh, usable
	}
	held, fresh, usable := look()
	if fresh || usable && len(l.turn) > 0 {
		return held, nil
	}
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, views.ErrTooSlow
	}
	if held, fresh, _ = look(); fresh {
		return held, nil
	}
	err := l.err
	if err == nil || c.now().Sub(l.failed) >= time.Second {
		var next *T
		err = c.reads.Do(ctx, func() (err error) {
			ctx, cancel := context.WithTimeout(c.ctx, readTimeout)
			defer cancel()
			next, err = renew(ctx, held)
			return err
		})
		if _, refused := errors.AsType[batch.Refusal](err); !refused { // another client's share is not this one's
			l.err, l.failed = err, c.now()
		}
		if err == nil {
			l.value.Store(next)
			c.services.Set(s.id, s) // weighs it again
			return next, nil
		}
	}
	if held, _, usable = look(); usable {
		return held, nil
	}
	return nil, err
}

// InGroups reports whether a content names any of some groups, which are sorted.
func (c *Catalogue) InGroups(service, content string, groups []string) (bool, error) {
	s, err := c.Snapshot(c.ctx, service)
	return err == nil && s.inGroups(content, groups), err
}

// Members returns the contents that name any of some groups, hidden or not, in ascending order.
func (c *Catalogue) Members(service string, groups []string) ([]string, error) {
	s, err := c.Snapshot(c.ctx, service)
	if err != nil {
		return nil, err
	}
	return s.members(groups), nil
}
