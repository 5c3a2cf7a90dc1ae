package fair

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// A Pool is a number of bytes, of which one client may hold only a share. Each waits in order for its own
// share first, so that it delays the others by no more than that.
type Pool struct {
	all          *semaphore.Weighted
	total, share int
	refusal      error

	mu      sync.Mutex
	clients map[Client]*share
}

type share struct {
	*semaphore.Weighted
	holds int // taken or waiting
}

// NewPool returns a pool that gives refusal to a client whose wait is over.
func NewPool(total, perClient int, refusal error) *Pool {
	return &Pool{refusal: refusal, all: semaphore.NewWeighted(int64(total)), total: total, share: perClient, clients: map[Client]*share{}}
}

// A Hold is bytes taken from a pool. The zero Hold has none.
type Hold struct {
	pool   *Pool
	client Client
	share  *share
	bytes  int
}

// Take waits up to wait for n bytes. More than a share takes the whole share, and so runs alone.
func (p *Pool) Take(ctx context.Context, client Client, n int, wait time.Duration) (Hold, error) {
	if n <= 0 {
		return Hold{}, nil
	}
	p.mu.Lock()
	s := p.clients[client]
	if s == nil {
		s = &share{Weighted: semaphore.NewWeighted(int64(p.share))}
		p.clients[client] = s
	}
	s.holds++
	p.mu.Unlock()

	h, n := Hold{pool: p, client: client, share: s}, min(n, p.total)
	if acquire(ctx, s.Weighted, min(n, p.share), wait) {
		if acquire(ctx, p.all, n, wait) {
			h.bytes = n
			return h, nil
		}
		s.Release(int64(min(n, p.share)))
	}
	h.Release()
	return Hold{}, p.refusal
}

func acquire(ctx context.Context, s *semaphore.Weighted, n int, wait time.Duration) bool {
	if s.TryAcquire(int64(n)) {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return s.Acquire(ctx, int64(n)) == nil
}

// Shrink gives back all but n bytes.
func (h *Hold) Shrink(n int) {
	if spare := int64(h.bytes - n); spare > 0 {
		h.pool.all.Release(spare)
		h.share.Release(int64(min(h.bytes, h.pool.share) - min(n, h.pool.share)))
		h.bytes = n
	}
}

// Release may be repeated.
func (h *Hold) Release() {
	if h.pool == nil {
		return
	}
	h.Shrink(0)
	h.pool.mu.Lock()
	if h.share.holds--; h.share.holds == 0 {
		delete(h.pool.clients, h.client)
	}
	h.pool.mu.Unlock()
	h.pool = nil
}

// Holds counts those who hold bytes, or wait for them.
func (p *Pool) Holds() (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.clients {
		n += s.holds
	}
	return n
}
