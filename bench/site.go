package main

import (
	"iter"
	"sync/atomic"
)

const (
	service      = "site"
	episodesEach = 200
	// maxIndex is how many ids four digits can tell apart.
	maxIndex = 10_000
)

// A site is a grid of contents and episodes, and the ledger of what a store must hold for each.
type site struct {
	episodesEach       int
	episodes, contents []tally
	// serial makes viewer ids and idempotency keys distinct.
	serial atomic.Int64
}

// A tally bounds a count: low is the views acknowledged, and high adds those with no answer yet.
type tally struct{ low, high atomic.Int64 }

func newSite(contents, episodesEach int) *site {
	return &site{episodesEach: episodesEach, episodes: make([]tally, contents*episodesEach), contents: make([]tally, contents)}
}

// record moves the bounds of an episode and of its content.
func (s *site) record(episode int, low, high int64) {
	for _, t := range []*tally{&s.episodes[episode], &s.contents[episode/s.episodesEach]} {
		t.low.Add(low)
		t.high.Add(high)
	}
}

// unanswered returns the views that were neither acknowledged nor refused.
func (s *site) unanswered() (n int64) {
	for i := range s.contents {
		n += s.contents[i].high.Load() - s.contents[i].low.Load()
	}
	return n
}

// add records views that are about to be seeded, and returns their row.
func (s *site) add(episode int, views int64) row {
	s.record(episode, views, views)
	return row{content: contentID(episode / s.episodesEach), episode: episodeID(episode % s.episodesEach), views: views}
}

// openingCounts gives every episode a count that differs from its neighbours'.
func (s *site) openingCounts() iter.Seq[row] {
	return func(yield func(row) bool) {
		for i := range s.episodes {
			if !yield(s.add(i, 1+int64(i)*7919%9973)) {
				return
			}
		}
	}
}

func contentID(i int) string { return string(appendID(nil, 'c', i)) }
func episodeID(i int) string { return string(appendID(nil, 'e', i)) }

func appendID(b []byte, letter byte, i int) []byte {
	const digits = "0123456789"
	return append(b, letter, digits[i/1000], digits[i/100%10], digits[i/10%10], digits[i%10])
}

// appendKey appends an episode's two ids, as JSON members.
func (s *site) appendKey(b []byte, episode int) []byte {
	b = appendID(append(b, `"contentId":"`...), 'c', episode/s.episodesEach)
	b = appendID(append(b, `","episodeId":"`...), 'e', episode%s.episodesEach)
	return append(b, '"')
}
