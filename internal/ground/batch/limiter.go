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
	held             fair.Tally // reads that are running
	queued           []*line    // least lately served first
}

// A line is one client's reads that are waiting. Each is sent nil when it may run, or else its refusal.
type line struct {
	client fair.Client
	turns  []chan error
}

// NewLimiter returns a limiter with these bounds.
func NewLimiter(running, waiting int) Limiter {
	return Limiter{&limiter{maxRunning: running, maxWaiting: waiting}}
}

// Do runs read when there is room for ctx's caller. It returns [ErrBusy] if the queue is full and
// nobody has more in it than that caller, and [ErrTooSlow] if ctx ends first.
func (l *limiter) Do(ctx context.Context, read func() error) error {
	if ctx.Err() != nil {
		return ErrTooSlow
	}
	who := fair.CallerOf(ctx).Client()
	if own, turn := l.enter(who); turn != nil {
		if err := l.await(ctx, own, turn); err != nil {
			return err
		}
	}
	defer l.leave(who)
	return read()
}

// enter returns no channel if the read may run at once.
func (l *limiter) enter(who fair.Client) (*line, chan error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running < l.maxRunning {
		l.running++
		l.held.Add(who, 1)
		return nil, nil
	}
	i := slices.IndexFunc(l.queued, func(other *line) bool { return other.client == who })
	if i < 0 {
		i, l.queued = len(l.queued), append(l.queued, &line{client: who})
	}
	own, turn := l.queued[i], make(chan error, 1)
	own.turns = append(own.turns, turn)
	if l.waiting++; l.waiting > l.maxWaiting {
		longest := own
		for _, other := range l.queued {
			if len(other.turns) > len(longest.turns) {
				longest = other
			}
		}
		l.dequeue(longest, len(longest.turns)-1) <- ErrBusy
	}
	return own, turn
}

func (l *limiter) await(ctx context.Context, own *line, turn chan error) error {
	select {
	case err := <-turn:
		return err
	case <-ctx.Done():
	}
	l.mu.Lock()
	if i := slices.Index(own.turns, turn); i >= 0 {
		l.dequeue(own, i) <- ErrTooSlow
	}
	l.mu.Unlock()
	if <-turn == nil {
		l.leave(own.client)
	}
	return ErrTooSlow
}

// leave hands a read's place to the next.
func (l *limiter) leave(who fair.Client) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held.Add(who, -1); len(l.queued) == 0 {
		l.running--
		return
	}
	// Few clients have a read running, so one that has none is among the first few, however long the queue.
	first := l.queued[:min(len(l.queued), len(l.held)+1)]
	next := slices.MinFunc(first, func(a, b *line) int { return l.held[a.client] - l.held[b.client] })
	i := slices.Index(first, next)
	l.queued = append(slices.Delete(l.queued, i, i+1), next)
	l.held.Add(next.client, 1)
	l.dequeue(next, 0) <- nil
}

func (l *limiter) dequeue(from *line, i int) chan error {
	turn := from.turns[i]
	l.waiting--
	if from.turns = slices.Delete(from.turns, i, i+1); len(from.turns) == 0 {
		l.queued = slices.DeleteFunc(l.queued, func(other *line) bool { return other == from })
	}
	return turn
}
