package release_test

import (
	"runtime"
	"sync/atomic"
	"testing"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

func TestSettlingAtReplicationFactor3(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("three nodes need Linux's loopback addresses")
	}
	t.Parallel()
	s := cassandraSite(t, cassandratest.New(t, cassandratest.Options{Nodes: 3, Quick: true, Proxy: true, HeapMB: 512}), today)
	server := s.serve(today, hasty...)

	// Settling is held off until a replica is frozen.
	var frozen atomic.Bool
	defer s.cluster.Proxy.Add(func(r *cassandratest.Request) cassandratest.Action {
		if frozen.Load() || r.Kind == cassandratest.Batch || !r.Mentions("_receipts") {
			return cassandratest.Pass
		}
		r.TimeOut()
		return cassandratest.DropRequest
	})()
	var late []*cassandratest.Request
	for name, action := range map[string]cassandratest.Action{"landed": cassandratest.DropReply, "late": cassandratest.Hold} {
		f := s.strike(live(name), action, false)
		s.expect(server, live(name), "PENDING")
		f.heal()
		if s.views = append(s.views, live(name)); action == cassandratest.Hold {
			late = f.requests()
		}
	}

	// A quorum cannot show that a write is on no replica, so it must not be resent yet.
	replica := s.cluster.Nodes[2]
	s.must(replica.Freeze())
	frozen.Store(true)
	age := func() float64 { return s.metric(server, "viewcount_unsettled_oldest_seconds") }
	goal := age() + 8
	apptest.Eventually(t, "the writes are long overdue", func() bool { return age() > goal || s.metric(server, settlements("resent")) > 0 })
	if n := s.metric(server, settlements("resent")); n > 0 {
		t.Errorf("%v writes were resent while a replica could not be asked", n)
	}
	s.must(replica.Thaw())
	s.must(s.cluster.Ready(t.Context()))

	s.verify(server)
	s.deliver(late)
	s.verify(server)
	for _, action := range []string{"landed", "resent", "subtracted"} {
		if s.metric(server, settlements(action)) == 0 {
			t.Errorf("no write was settled as %s", action)
		}
	}
	s.verify(s.serve(today, "--cassandra-consistency", "ALL"))
}
