package main

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"viewcount/internal/testkit/apptest"
)

func TestEmbeddedSurvivesKills(t *testing.T) {
	t.Parallel()
	server := apptest.Serve(t, append(tagFlags(0), "--admin-token", adminToken)...)
	c := &clients{servers: []*apptest.Server{server}, tagged: true}
	var admin corrector
	admin.seed(t.Context(), c, 1, 200)
	admin.allowed.Store(true)
	stop, stopAdmin := c.start(t.Context(), 1, 16), admin.start(t.Context(), c, 1, 0)
	rng := newRand(1, "kills", 0)
	for kills := 0; kills < 15 || c.seen()[noAnswer] == 0; kills++ {
		awaitViews(t, c, 50+rng.Int64N(500))
		if err := server.Restart(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	stop()
	stopAdmin()
	r := admin.review(t.Context(), server, false)
	if t.Logf("%d corrections, %d retries", r.made, r.retries); r.faults != nil {
		t.Error(errors.Join(r.faults...))
	}
	checkEmbedded(t, c)
}

func awaitViews(t *testing.T, c *clients, more int64) {
	t.Helper()
	goal := c.seen()[counted] + more
	apptest.Eventually(t, "more views are counted", func() bool { return c.seen()[counted] >= goal })
}

// checkEmbedded also demands that history equals the totals, since one write holds both.
func checkEmbedded(t *testing.T, c *clients) {
	t.Helper()
	s, err := readServed(t.Context(), c.servers[0], slices.Collect(maps.Keys(c.named())), c.tagged)
	if err != nil {
		t.Fatal(err)
	}
	v := c.judge(s)
	t.Logf("keyed %+v, keyless %+v; answers: %s", v.keyed, v.keyless, list(c.seen()))
	if err := errors.Join(slices.Concat(v.broken(), unexpected(c.seen()))...); err != nil {
		t.Error(err)
	}
	if v.historyGap != 0 {
		t.Errorf("history differs from the totals by %d views", v.historyGap)
	}
}
