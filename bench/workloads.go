package main

import (
	"math/rand/v2"
	"time"
)

const (
	pageSize   = 50
	totalsSize = 20
)

// A workload is a kind of traffic. Every server gets the same documents. docs/performance.md describes the main ones.
type workload struct {
	name string
	// open returns the call of one connection.
	open func(*site, *rand.Rand) call
	// mostConnections, unless it is 0, is for a request so costly that a crowd would wait past any deadline.
	mostConnections int
	// rest follows each run.
	rest time.Duration
	// deferred has a run last until its views are counted.
	deferred bool
	// viewsEach, unless it is 0, has the figures be for each of a request's views.
	viewsEach int
	token     string
}

func hot() workload        { return viewsOf("hot", 1, "", false) }
func spread() workload     { return viewsOf("spread", 0, "", false) }
func hotRead() workload    { return viewsOf("hot-read", 1, "", true) }
func spreadRead() workload { return viewsOf("spread-read", 0, "", true) }
func viewers() workload    { return viewsOf("viewers", 0, "viewerId", false) }
func keyed() workload      { return viewsOf("keyed", 0, "idempotencyKey", false) }

// rush is the views of a release.
func rush() workload { return viewsOf("views", 0.5, "viewerId", false) }

// viewsOf sends a share of its views to the first episode, and the rest to any.
func viewsOf(name string, hotShare float64, unique string, readBack bool) workload {
	return workload{name: name, open: func(s *site, r *rand.Rand) call {
		return newView(s, func() int {
			if r.Float64() < hotShare {
				return 0
			}
			return r.IntN(len(s.episodes))
		}, unique, readBack)
	}}
}

func always(name string, f fixed) workload {
	return workload{name: name, open: func(*site, *rand.Rand) call { return f }}
}

func listing() workload {
	return workload{name: "listing", open: func(s *site, r *rand.Rand) call {
		return readListing(s, func() int { return r.IntN(len(s.contents)) })
	}}
}

func page() workload {
	return workload{name: "page", open: func(s *site, r *rand.Rand) call {
		return readEpisodes(s, pageSize, func(into []int) {
			for i := range into {
				into[i] = r.IntN(len(s.episodes))
			}
		})
	}}
}

func list() workload {
	return workload{name: "list", open: func(s *site, r *rand.Rand) call {
		return readEpisodes(s, pageSize, func(into []int) {
			countFrom(r.IntN(len(s.episodes)/pageSize)*pageSize, into)
		})
	}}
}

func totals() workload {
	return workload{name: "totals", open: func(s *site, r *rand.Rand) call {
		return readContents(s, totalsSize, func(into []int) {
			stride := len(s.contents) / totalsSize
			for i := range into {
				into[i] = i*stride + r.IntN(stride)
			}
		})
	}}
}

func mix() workload {
	return workload{name: "mix", open: func(s *site, r *rand.Rand) call {
		contents := rand.NewZipf(r, 1.1, 1, uint64(len(s.contents)-1))
		first := func() int { return int(contents.Uint64()) * s.episodesEach }
		reading := readEpisodes(s, pageSize, func(into []int) { countFrom(first(), into) })
		writing := newView(s, func() int { return first() + r.IntN(pageSize) }, "", false)
		return &either{pick: func() call {
			if r.IntN(10) == 0 {
				return writing
			}
			return reading
		}}
	}}
}

// either is the call that pick last chose.
type either struct {
	call
	pick func() call
}

func (e *either) next(b []byte) []byte {
	e.call = e.pick()
	return e.call.next(b)
}

func countFrom(first int, into []int) {
	for i := range into {
		into[i] = first + i
	}
}

// newRand differs for each connection, so that no round reads what the last one left in a cache.
func newRand() *rand.Rand {
	return rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
}
