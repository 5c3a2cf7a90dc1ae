package overload

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"viewcount/internal/ground/fair"
)

const (
	maxDelay = 20 * time.Millisecond
	tick     = time.Millisecond
)

// A server is a gate on a simulated clock. Requests queue for one processor, pass the gate, and then queue
// for one store.
type server struct {
	*Gate
	clock time.Time

	serveCost, refuseCost time.Duration // of the processor
	storeCost, distance   time.Duration
	// The store refuses work past storeRoom, unless that is 0, and the processor pays failCost for each.
	storeRoom int
	failCost  time.Duration

	waiting                  []job // for the processor
	running                  []job
	resting                  map[int64][]job // refused, by the millisecond at which their connections are free
	processorFree, storeFree time.Time
}

type job struct {
	flow      *flow // nil for a probe
	sent, due time.Time
	work      Work
	conn      *connection
	held      bool
}

// A flow is one client's requests at a steady pace, and what became of them.
type flow struct {
	class           Class
	perTick         int
	client          byte
	served, refused []time.Duration
	failed          int
	// pool has the idle connections, and a request that finds none is not sent. Without it, each has its own.
	pool chan *connection
	rest time.Duration // of a connection, after a refusal
}

func poolOf(n int) chan *connection {
	pool := make(chan *connection, n)
	for range n {
		pool <- new(connection)
	}
	return pool
}

func (f *flow) take() *connection {
	switch {
	case f.pool == nil:
		return new(connection)
	case len(f.pool) == 0:
		return nil
	}
	return <-f.pool
}

func (j job) free() {
	if j.flow.pool != nil {
		j.flow.pool <- j.conn
	}
}

func start(s server) *server {
	s.clock = time.Unix(1_800_000_000, 0)
	s.Gate = New(maxDelay, func() time.Time { return s.clock }, func() { s.waiting = append(s.waiting, job{}) })
	s.cores, s.resting = func() int { return 1 }, map[int64][]job{}
	return &s
}

// slowStore serves 4,000 requests a second, and so does slowProcessor.
func slowStore() *server { return start(server{storeCost: tick / 4, distance: 10 * tick}) }
func slowProcessor() *server {
	return start(server{serveCost: tick / 4, refuseCost: tick / 400})
}

func (s *server) run(span time.Duration, flows ...*flow) {
	for _, f := range flows {
		f.served, f.refused, f.failed = nil, nil, 0
	}
	for end := s.clock.Add(span); s.clock.Before(end); s.clock = s.clock.Add(tick) {
		for i := range flows {
			f := flows[(i+int(s.clock.UnixMilli()))%len(flows)] // so that none is always first
			for range f.perTick {
				if c := f.take(); c != nil {
					s.waiting = append(s.waiting, job{flow: f, sent: s.clock, conn: c})
				}
			}
		}
		for s.processorFree = later(s.processorFree, s.clock); len(s.waiting) > 0 && s.processorFree.Before(s.clock.Add(tick)); {
			j := s.waiting[0]
			s.waiting = s.waiting[1:]
			s.handle(j)
		}
		for ; len(s.running) > 0 && !s.running[0].due.After(s.clock); s.running = s.running[1:] {
			j := s.running[0]
			j.work.End(false)
			j.flow.served = append(j.flow.served, s.clock.Sub(j.sent))
			j.free()
		}
		for _, j := range s.resting[s.clock.UnixMilli()] {
			if j.free(); j.held {
				s.endHold()
			}
		}
		delete(s.resting, s.clock.UnixMilli())
	}
}

func (s *server) handle(j job) {
	if j.flow == nil {
		s.ProbeArrived()
		return
	}
	client := fair.At(netip.AddrFrom4([4]byte{203, 0, 113, j.flow.client}), 0)
	if !s.Admit(client, func() Class { return j.flow.class }) {
		s.processorFree = s.processorFree.Add(s.refuseCost)
		hold := s.beginHold(j.conn)
		free := s.clock.Add(hold + j.flow.rest).UnixMilli()
		j.held = hold > 0
		s.resting[free], j.flow.refused = append(s.resting[free], j), append(j.flow.refused, s.clock.Sub(j.sent)+hold)
		return
	}
	if s.storeRoom > 0 && len(s.running) >= s.storeRoom {
		s.Begin(client, j.flow.class).End(true)
		s.processorFree = s.processorFree.Add(s.failCost)
		j.flow.failed++
		j.free()
		return
	}
	s.processorFree, s.storeFree = s.processorFree.Add(s.serveCost), later(s.storeFree, s.clock).Add(s.storeCost)
	j.work, j.due = s.Begin(client, j.flow.class), s.storeFree.Add(s.distance)
	s.running = append(s.running, j)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func p99(waits []time.Duration) time.Duration {
	if slices.Sort(waits); len(waits) == 0 {
		return 0
	}
	return waits[len(waits)*99/100]
}

func (f *flow) share() float64 { return float64(len(f.served)) / float64(len(f.served)+len(f.refused)) }

func eachBottleneck(t *testing.T, test func(t *testing.T, s *server)) {
	t.Run("store", func(t *testing.T) { test(t, slowStore()) })
	t.Run("processor", func(t *testing.T) { test(t, slowProcessor()) })
}
