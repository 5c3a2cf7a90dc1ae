package release_test

import (
	"sync"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

// A fault meets every counter batch of one episode, for its total and for its history.
type fault struct {
	heal func()

	mu     sync.Mutex
	struck []*cassandratest.Request
}

// strike starts a fault. Unless it is silent, the server is told of a timeout at once.
func (s *site) strike(v view, action cassandratest.Action, silent bool) *fault {
	f := &fault{}
	f.heal = s.cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		if r.Kind != cassandratest.Batch || !r.Mentions(s.table+"_receipts") || !r.Carries(v.Episode) {
			return cassandratest.Pass
		}
		if !silent {
			r.TimeOut()
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.struck = append(f.struck, r)
		return action
	})
	s.Cleanup(f.heal)
	return f
}

func (f *fault) requests() []*cassandratest.Request {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.struck
}

// leftovers are the writes that a server had not finished when it died.
type leftovers struct {
	// keyed may be sent again. Unanswered must be: only its key was claimed.
	keyed      []view
	unanswered view
	// late are the first sends of a write, and its resends, still on their way.
	late []*cassandratest.Request
}

// crash has a server leave a write open in every way that it can, and kills it. No other server may be
// running, or it would settle them.
func (s *site) crash(server *apptest.Server) leftovers {
	s.Helper()
	left := leftovers{keyed: []view{keyed("keyed-lost"), keyed("keyed-landed")}, unanswered: keyed("claimed")}
	var faults []*fault
	var sending sync.WaitGroup
	if s.maker == apptest.Format2 {
		// The correction is committed, and its first write is on its way.
		faults = append(faults, s.strike(unfinished(), cassandratest.DropRequest, true))
		sending.Go(func() { _, _ = server.Post(s.Context(), apptest.Request{Query: unfinishedClearing, Token: token}) })
		apptest.Eventually(s, "a correction has begun", func() bool { return len(faults[0].requests()) > 0 })
		s.takeBack(unfinished())
	}
	leave := func(v view, action cassandratest.Action) *fault {
		f := s.strike(v, action, false)
		s.expect(server, v, "PENDING")
		s.views, faults = append(s.views, v), append(faults, f)
		return f
	}
	held := leave(live("late"), cassandratest.Hold)
	sent := len(held.requests())
	apptest.Eventually(s, "a write is resent", func() bool { return len(held.requests()) > sent })

	// The server's next look at its open writes is seconds away, so it leaves these as it recorded them.
	leave(live("plain-lost"), cassandratest.DropRequest)
	leave(live("plain-landed"), cassandratest.DropReply)
	leave(left.keyed[0], cassandratest.DropRequest)
	leave(left.keyed[1], cassandratest.DropReply)

	claimed := s.strike(left.unanswered, cassandratest.DropRequest, true)
	sending.Go(func() { s.send(server, left.unanswered) })
	apptest.Eventually(s, "a key is claimed", func() bool { return len(claimed.requests()) > 0 })
	server.Kill()
	sending.Wait()
	for _, f := range append(faults, claimed) {
		f.heal()
	}
	left.late = held.requests()
	return left
}

// finish has another server settle what a crash left, and then subtract the late deliveries.
func (s *site) finish(server *apptest.Server, left leftovers) {
	s.Helper()
	for _, v := range left.keyed {
		s.expect(server, v, "PENDING", "ALREADY_APPLIED")
	}
	s.expect(server, left.unanswered, "PENDING", "COUNTED", "ALREADY_APPLIED")
	s.views = append(s.views, left.unanswered)
	s.verify(server)

	s.deliver(left.late)
	s.verify(server)
	if s.metric(server, settlements("subtracted")) == 0 {
		s.Error("no late delivery was subtracted")
	}
	for _, v := range append(left.keyed, left.unanswered) {
		s.expect(server, v, "ALREADY_APPLIED")
	}
}

func (s *site) deliver(late []*cassandratest.Request) {
	s.Helper()
	for _, r := range late {
		s.must(r.Deliver(s.Context()))
	}
}

// hasty flags shorten the wait that a claim without a count is given, which follows from the timeout.
var hasty = []string{"--cassandra-timeout", "5s"}
