package main

import "math/rand/v2"

const (
	pageSize   = 50
	totalsSize = 20
)

// A workload is a kind of traffic. Every server gets the same documents.
type workload struct {
	name, about string
	// open returns the call of one connection.
	open func(*site, *rand.Rand) call
}

func hot() workload {
	return workload{"hot", "views of one episode", func(s *site, _ *rand.Rand) call {
		return newView(s, func() int { return 0 }, "")
	}}
}

func spread() workload { return scattered("spread", "views of any episode", "") }
func viewers() workload {
	return scattered("viewers", "views of any episode, each with a new viewerId", "viewerId")
}
func keyed() workload {
	return scattered("keyed", "views of any episode, each with a new idempotencyKey", "idempotencyKey")
}

func scattered(name, about, unique string) workload {
	return workload{name, about, func(s *site, r *rand.Rand) call {
		return newView(s, func() int { return r.IntN(len(s.episodes)) }, unique)
	}}
}

func page() workload {
	return workload{"page", "the counts of 50 episodes, each drawn from the whole data set", func(s *site, r *rand.Rand) call {
		return readEpisodes(s, pageSize, func(into []int) {
			for i := range into {
				into[i] = r.IntN(len(s.episodes))
			}
		})
	}}
}

func list() workload {
	return workload{"list", "the counts of 50 neighbouring episodes of any content", func(s *site, r *rand.Rand) call {
		return readEpisodes(s, pageSize, func(into []int) {
			countFrom(r.IntN(len(s.episodes)/pageSize)*pageSize, into)
		})
	}}
}

func totals() workload {
	return workload{"totals", "the totals of 20 different contents", func(s *site, r *rand.Rand) call {
		return readContents(s, totalsSize, func(into []int) {
			stride := len(s.contents) / totalsSize
			for i := range into {
				into[i] = i*stride + r.IntN(stride)
			}
		})
	}}
}

func mix() workload {
	const about = "nine reads of a content's first 50 episodes to one view of one of them, with contents drawn by Zipf's law (s = 1.1)"
	return workload{"mix", about, func(s *site, r *rand.Rand) call {
		contents := rand.NewZipf(r, 1.1, 1, uint64(len(s.contents)-1))         //nolint:gosec // Positive.
		first := func() int { return int(contents.Uint64()) * s.episodesEach } //nolint:gosec // Below maxIndex.
		reading := readEpisodes(s, pageSize, func(into []int) { countFrom(first(), into) })
		writing := newView(s, func() int { return first() + r.IntN(pageSize) }, "")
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
	return rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())) //nolint:gosec // Not a secret.
}
