package overload

import (
	"slices"
	"testing"
	"time"

	"viewcount/internal/ground/fair"
)

func TestTenTimesCapacityIsShedAndTheServerRecovers(t *testing.T) {
	eachBottleneck(t, func(t *testing.T, s *server) {
		f := &flow{class: Pages, perTick: 3}
		if s.run(time.Second, f); f.refused != nil {
			t.Fatalf("%d were refused below capacity", len(f.refused))
		}
		f.perTick = 40
		s.run(2500*time.Millisecond, f)
		s.run(time.Second, f)
		if len(f.served) < 3600 || p99(f.served) > 3*maxDelay || p99(f.refused) > 50*time.Millisecond {
			t.Errorf("served %d of a possible 4000 with a p99 of %s, and refused within %s", len(f.served), p99(f.served), p99(f.refused))
		}
		f.perTick = 3
		s.run(200*time.Millisecond, f)
		if s.run(2*time.Second, f); f.refused != nil || p99(f.served) > s.distance+2*tick {
			t.Errorf("afterwards %d were refused, and the p99 is %s", len(f.refused), p99(f.served))
		}
	})
}

// Updates to thousands of subscribers take the processor in bursts, and an import slows the store.
func TestABusyServerThatKeepsUpStopsShedding(t *testing.T) {
	eachBottleneck(t, func(t *testing.T, s *server) {
		s.run(time.Second, &flow{perTick: 1})
		s.run(time.Second, &flow{perTick: 40})
		f := &flow{perTick: 1}
		for range 40 {
			s.processorFree, s.storeFree = later(s.processorFree, s.clock).Add(80*tick), later(s.storeFree, s.clock).Add(160*tick)
			s.run(300*tick, f)
		}
		if len(f.refused) > 0 || len(f.served) < 250 {
			t.Errorf("in the last 300 ms, %d were refused and %d served", len(f.refused), len(f.served))
		}
	})
}

func TestRefusalsDoNotCrowdOutViews(t *testing.T) {
	s, f := start(server{serveCost: tick / 4, refuseCost: tick / 16}), &flow{class: Views, perTick: 40}
	s.run(2*time.Second, f)
	if s.run(4*time.Second, f); len(f.served) < 14_400 || len(f.refused) < 2000 {
		t.Errorf("served %d of a possible 16000, and refused %d", len(f.served), len(f.refused))
	}
}

// Both floods have 4,000 connections, and a refusal takes a quarter of the time of an answer.
func TestOnlyClientsThatDoNotWaitHaveTheirRefusalsHeld(t *testing.T) {
	for _, rest := range []time.Duration{0, RetryAfter} {
		s, f := start(server{serveCost: tick / 4, refuseCost: tick / 16}), &flow{class: Pages, perTick: 40, pool: poolOf(4000), rest: rest}
		s.run(4*time.Second, f)
		s.run(2*time.Second, f)
		if hasty := rest == 0; hasty != (s.held > 0) || hasty != (p99(f.refused) > RetryAfter) {
			t.Errorf("with a rest of %s, %d refusals are held, and their p99 is %s", rest, s.held, p99(f.refused))
		}
		if len(f.served) < 6000 || rest == 0 && p99(f.served) > 5*maxDelay {
			t.Errorf("with a rest of %s, served %d of a possible 8000 with a p99 of %s", rest, len(f.served), p99(f.served))
		}
		usual := &flow{class: Pages, perTick: 40, pool: poolOf(64)}
		s.run(time.Second, usual)
		if s.run(time.Second, usual); usual.refused != nil {
			t.Errorf("after a flood with a rest of %s, %d requests of a small pool were refused", rest, len(usual.refused))
		}
	}
}

func TestSheddingLastsUntilRefusedClientsAreBack(t *testing.T) {
	s, f := slowProcessor(), &flow{class: Pages, perTick: 40, pool: poolOf(4000), rest: RetryAfter * 3 / 2}
	s.run(3*time.Second, f)
	if s.run(5*time.Second, f); p99(f.served) > 3*maxDelay {
		t.Errorf("the p99 is %s", p99(f.served))
	}
}

func TestNoRefusalIsHeldWhileTheProcessorIsIdle(t *testing.T) {
	s, f := slowStore(), &flow{perTick: 40, pool: poolOf(4000)}
	if s.run(3*time.Second, f); len(f.refused) < 10_000 || slices.Max(f.refused) > tick {
		t.Errorf("%d were refused, with a p99 of %s", len(f.refused), p99(f.refused))
	}
}

func TestTheGateTakesOverFromAStoreThatRefuses(t *testing.T) {
	s, f := start(server{storeCost: tick, distance: 10 * tick, storeRoom: 600, failCost: 2 * tick}), &flow{class: Pages, perTick: 10}
	s.run(2*time.Second, f)
	if s.run(time.Second, f); len(f.served) < 900 || f.failed > 0 || p99(f.refused) > 50*time.Millisecond {
		t.Errorf("served %d of a possible 1000, %d failed at the store, and refusals took %s", len(f.served), f.failed, p99(f.refused))
	}
}

func TestReportsAreShedFirstAndViewsLast(t *testing.T) {
	eachBottleneck(t, func(t *testing.T, s *server) {
		views, pages, reports := &flow{class: Views, perTick: 1}, &flow{class: Pages, perTick: 1}, &flow{class: Reports, perTick: 20}
		measure := func() {
			s.run(3*time.Second, views, pages, reports)
			s.run(time.Second, views, pages, reports)
		}
		if measure(); views.share() < 1 || pages.share() < 1 || len(reports.served) < 1000 {
			t.Errorf("under a flood of reports, these shares were served: %.2f, %.2f and %.2f", views.share(), pages.share(), reports.share())
		}
		pages.perTick, reports.perTick = 20, 1
		if measure(); views.share() < 1 || len(pages.served) < 2000 || reports.share() > 0 {
			t.Errorf("under a flood of pages, these shares were served: %.2f, %.2f and %.2f", views.share(), pages.share(), reports.share())
		}
	})
}

func TestOneClientsFloodLeavesOthersRoom(t *testing.T) {
	s, flood, other := slowStore(), &flow{perTick: 40}, &flow{client: 1}
	s.run(3*time.Second, flood)
	for range 20 {
		other.perTick = 1
		s.run(tick, flood, other)
		if other.refused != nil {
			t.Fatal("the other client was refused")
		}
		s.run(100*tick, flood)
	}
}

func TestWhatIsNotOverloadIsNeverRefused(t *testing.T) {
	eachBottleneck(t, func(t *testing.T, s *server) {
		burst, steady := &flow{perTick: 1000}, &flow{perTick: 1}
		s.run(tick, burst)
		if s.run(2*time.Second, steady); len(burst.refused)+len(steady.refused) > 0 {
			t.Errorf("after a burst, %d and %d were refused", len(burst.refused), len(steady.refused))
		}
	})
	t.Run("a store that crawls for a moment", func(t *testing.T) {
		s, f := slowStore(), &flow{perTick: 1}
		s.run(time.Second, f)
		s.storeCost = 10 * tick
		s.run(30*tick, f)
		s.storeCost = tick / 2
		if s.run(3*time.Second, f); f.refused != nil {
			t.Errorf("%d were refused", len(f.refused))
		}
	})
	t.Run("a distant store", func(t *testing.T) {
		s, f := start(server{distance: 150 * tick}), &flow{perTick: 1}
		for range 10 {
			s.run(tick, f)
			s.run(200 * tick)
		}
		f.perTick = 20
		if s.run(3*time.Second, f); f.refused != nil {
			t.Errorf("%d were refused", len(f.refused))
		}
	})
	t.Run("a store that becomes distant, after a while", func(t *testing.T) {
		s, f := start(server{distance: tick}), &flow{perTick: 10}
		s.run(time.Second, f)
		s.distance = 200 * tick
		s.run(15*time.Second, f)
		if s.run(time.Second, f); f.refused != nil {
			t.Errorf("%d were refused", len(f.refused))
		}
	})
	t.Run("a gate that is off", func(t *testing.T) {
		s, f := slowStore(), &flow{perTick: 40}
		s.maxDelay = 0
		if s.run(2*time.Second, f); f.refused != nil {
			t.Errorf("%d were refused", len(f.refused))
		}
	})
}

func TestTheProbeComesBackThroughItsPipe(t *testing.T) {
	gate, stop, err := Start(maxDelay)
	if err != nil {
		t.Fatal(err)
	}
	gate.Admit(fair.Client{}, nil)
	stop() // after the pipe has drained
	if q := gate.processor; q.sent.IsZero() || q.pending {
		t.Errorf("the probe was sent at %v, and is pending: %t", q.sent, q.pending)
	}
}
