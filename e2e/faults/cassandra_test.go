package main

import (
	"errors"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

func TestMain(m *testing.M) { apptest.Main(m) }

// The short form of the suite: every fault that one node allows.
func TestCassandraStaysExact(t *testing.T) {
	t.Parallel()
	s := &suite{
		plan: plan{
			seed: 1, kinds: []string{upgraded, sharded}, shards: 4, views: 1000, unknown: 10, workers: 1, corrections: 30,
			phase: 2 * time.Second, timeout: time.Second, resendAfter: 2 * time.Second, linger: 3 * time.Second,
		},
		cluster: cassandratest.Shared(t),
		program: apptest.Binary(t), first: apptest.ReleaseAt(t, apptest.Format1), last: apptest.ReleaseAt(t, apptest.Format2),
		logf: t.Logf,
	}
	r, err := s.run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Log("\n", r)
	if err := errors.Join(r.missed()...); err != nil {
		t.Error(err)
	}
}
