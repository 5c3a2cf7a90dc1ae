package overload

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"viewcount/internal/ground/fair"
)

// fourSteps returns how long it takes to run that many side by side.
func fourSteps(t *testing.T, g *Gate, each time.Duration) time.Duration {
	began := time.Now()
	var steps sync.WaitGroup
	for range 4 {
		steps.Go(func() { g.Bulk(t.Context(), func() { time.Sleep(each) }) })
	}
	steps.Wait()
	return time.Since(began)
}

func serve(g *Gate, class Class, n int, each time.Duration) {
	for range n {
		work := g.Begin(fair.Client{}, class)
		time.Sleep(each)
		work.End(false)
	}
}

func TestImportsGiveWayOnlyWhileLiveWorkIsDelayed(t *testing.T) {
	const step, together, inTurn = 100 * tick, 100 * tick, 700 * tick
	for name, c := range map[string]struct {
		before func(g *Gate)
		want   time.Duration
	}{
		"idle":                               {func(*Gate) {}, together},
		"quick views":                        {func(g *Gate) { serve(g, Views, 100, 5*tick) }, together},
		"slow views":                         {func(g *Gate) { serve(g, Views, 2, 100*tick) }, inTurn},
		"slow pages":                         {func(g *Gate) { serve(g, Pages, 2, 100*tick) }, inTurn},
		"slow reports":                       {func(g *Gate) { serve(g, Reports, 2, 100*tick) }, together},
		"slow views, a while ago":            {func(g *Gate) { serve(g, Views, 2, 100*tick); time.Sleep(giveWayFor) }, together},
		"views that are always this slow":    {func(g *Gate) { serve(g, Views, 200, 100*tick) }, together},
		"views that an import always slows":  {func(g *Gate) { g.Bulk(context.Background(), func() { serve(g, Views, 200, 100*tick) }) }, inTurn},
		"slow views, and a gate that is off": {func(g *Gate) { g.maxDelay = 0; serve(g, Views, 2, 100*tick) }, together},
		"a processor that is behind":         {func(g *Gate) { g.Admit(fair.Client{}, nil); time.Sleep(2 * maxDelay); g.ProbeArrived() }, inTurn},
	} {
		synctest.Test(t, func(t *testing.T) {
			g := New(maxDelay, time.Now, func() {})
			c.before(g)
			if got := fourSteps(t, g, step); got != c.want {
				t.Errorf("%s: four steps took %s, want %s", name, got, c.want)
			}
		})
	}
}

func TestAStepOfAnImportDoesNotWaitForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(maxDelay, time.Now, func() {})
		serve(g, Views, 2, 100*tick)
		if got := fourSteps(t, g, time.Minute); got != time.Minute+longestTurnWait {
			t.Errorf("four steps of a minute took %s", got)
		}
	})
}
