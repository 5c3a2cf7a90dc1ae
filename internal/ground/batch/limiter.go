package batch

import (
	"context"
	"slices"
	"sync"

	"viewcount/internal/ground/fair"
)

// A Limiter bounds the costly reads that run at once, and those that wait to, and shares both among
// clients. A client that is alone may take all the room. Once others come, each place that falls free
// goes to the client with the fewest reads running, and a full queue sheds the client with the most waiting.
type Limiter struct {
	*limiter
}

type limiter struct {
	maxRunning, maxWaiting int

	mu               sync.Mutex
	running, waiting int
	shares           map[fair.Client]*share
	queued           []*share // those with reads waiting, least lately served first
}

type share struct {
	client  fair.Client
	running int
	waiting []chan error // each is sent nil when its read may run, or else its refusal
}

// NewLimiter returns a limiter with these bounds.
func NewLimiter(running, waiting int) Limiter {
	return Limiter{&limiter{maxRunning: running, maxWaiting: waiting, shares: map[fair.Client]*share{}}}
}

// Do runs read when there is room for ctx's caller. It returns [ErrBusy] if the queue is full and
// nobody has more in it than that caller, and [ErrTooSlow] if ctx ends first.
func (l *limiter) Do(ctx context.Context, read func() error) error {
	if ctx.Err() != nil {
		return ErrTooSlow
	}
	s, turn := l.enter(fair.CallerOf(ctx).Client())
	if turn != nil {
		if err := l.await(ctx, s, turn); err != nil {
			return err
		}
	}
	defer l.leave(s)
	return read()
}

// enter returns no channel if the read may run at once.
func (l *limiter) enter(who fair.Client) (*share, chan error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.shares[who]
	if s == nil {
		s = &share{client: who}
		l.shares[who] = s
	}
	if l.running < l.maxRunning {
		l.running++
		s.running++
		return s, nil
	}
	turn := make(chan error, 1)
	if s.waiting = append(s.waiting, turn); len(s.waiting) == 1 {
		l.queued = append(l.queued, s)
	}
	if l.waiting++; l.waiting > l.maxWaiting {
		longest := s
		for _, other := range l.queued {
			if len(other.waiting) > len(longest.waiting) {
				longest = other
			}
		}
		l.dequeue(longest, len(longest.waiting)-1) <- ErrBusy
	}
	return s, turn
}

func (l *limiter) await(ctx context.Context, s *share, turn chan error) error {
	select {
	case err := <-turn:
		return err
	case <-ctx.Done():
	}
	l.mu.Lock()
	if i := slices.Index(s.waiting, turn); i >= 0 {
		l.dequeue(s, i) <- ErrTooSlow
	}
	l.mu.Unlock()
	if <-turn == nil {
		l.leave(s)
	}
	return ErrTooSlow
}

// leave hands a read's place to the next.
func (l *limiter) leave(s *share) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s.running--
	l.forgetIfIdle(s)
	if len(l.queued) == 0 {
		l.running--
		return
	}
	next := slices.MinFunc(l.queued, func(a, b *share) int { return a.running - b.running })
	i := slices.Index(l.queued, next)
	l.queued = append(slices.Delete(l.queued, i, i+1), next)
	next.running++
	l.dequeue(next, 0) <- nil
}

func (l *limiter) dequeue(s *share, i int) chan error {
	turn := s.waiting[i]
	l.waiting--
	if s.waiting = slices.Delete(s.waiting, i, i+1); len(s.waiting) == 0 {
		l.queued = slices.DeleteFunc(l.queued, func(other *share) bool { return other == s })
		l.forgetIfIdle(s)
	}
	return turn
}

func (l *limiter) forgetIfIdle(s *share) {
	if s.running == 0 && len(s.waiting) == 0 {
		delete(l.shares, s.client)
	}
}
