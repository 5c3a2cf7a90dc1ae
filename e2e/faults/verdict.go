package main

import (
	"fmt"
	"maps"
)

// A verdict compares a store with its clients' tallies, and with itself.
type verdict struct {
	episodes                     int
	keyed, keyless               drift
	keyedHistory, keylessHistory drift
	tapped, tappedHistory        drift
	// historyGap is the views by which episodes' histories differ from their totals.
	historyGap int64
	// gaps has the views by which each kind of sum differs from its parts.
	gaps map[string]int64
	// strays is the views of episodes that no client named.
	strays int64
}

func (c *clients) judge(s stored) verdict {
	totals, history := only(s.totals, counter.isEpisode), only(s.history, counter.isEpisode)
	v := verdict{
		episodes: len(totals),
		keyed:    c.keyed.drift(totals), keyedHistory: c.keyed.drift(history),
		keyless: c.keyless.drift(totals), keylessHistory: c.keyless.drift(history),
		tapped: c.tapped.drift(totals), tappedHistory: c.tapped.drift(history),
		historyGap: distance(totals, history),
		gaps: map[string]int64{
			"contents' totals":    distance(rollUp(totals, counter.content), only(s.totals, counter.isContent)),
			"services' totals":    distance(rollUp(totals, counter.service), only(s.totals, counter.isService)),
			"contents' histories": distance(rollUp(history, counter.content), only(s.history, counter.isContent)),
			"services' histories": distance(rollUp(history, counter.service), only(s.history, counter.isService)),
			"days' counters":      s.dayGap,
		},
	}
	if c.tagged {
		v.gaps["tagged episodes' histories"], v.gaps["contents' and services' slices"] = s.slices.gaps(history)
	}
	named := c.named()
	unnamed := func(e counter) bool {
		_, ok := named[e]
		return !ok
	}
	v.strays = distance(only(totals, unnamed), nil) + distance(only(history, unnamed), nil)
	return v
}

func only(counts map[counter]int64, keep func(counter) bool) map[counter]int64 {
	kept := maps.Clone(counts)
	maps.DeleteFunc(kept, func(c counter, _ int64) bool { return !keep(c) })
	return kept
}

func rollUp(counts map[counter]int64, parent func(counter) counter) map[counter]int64 {
	sums := map[counter]int64{}
	for c, views := range counts {
		sums[parent(c)] += views
	}
	return sums
}

func distance(a, b map[counter]int64) (views int64) {
	for c, n := range a {
		views += max(n-b[c], b[c]-n)
	}
	for c, n := range b {
		if _, ok := a[c]; !ok {
			views += max(n, -n)
		}
	}
	return views
}

// drifted returns an error for each tally that the episodes do not match. A keyless view in doubt may be
// in the totals and not the history, or the reverse, so bounding each also bounds historyGap.
func (v verdict) drifted() (errs []error) {
	for name, d := range map[string]drift{
		"keyed totals": v.keyed, "keyed history": v.keyedHistory, "keyless totals": v.keyless, "keyless history": v.keylessHistory,
		"viewers' totals": v.tapped, "viewers' history": v.tappedHistory,
	} {
		if !d.bounded() {
			errs = append(errs, fmt.Errorf("%s: %d acknowledged views are lost, and %d views are too many", name, d.lost, d.tooMany))
		}
	}
	if v.strays != 0 {
		errs = append(errs, fmt.Errorf("%d views are in episodes that no client named", v.strays))
	}
	return errs
}

// broken returns an error for each guarantee that did not hold. No doubt excuses a gap.
func (v verdict) broken() []error {
	errs := v.drifted()
	for name, gap := range v.gaps {
		if gap != 0 {
			errs = append(errs, fmt.Errorf("%s differ from the sums of their parts by %d views", name, gap))
		}
	}
	return errs
}
