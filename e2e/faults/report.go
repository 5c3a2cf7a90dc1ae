package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// The targets that have no flag.
const (
	maxSettling = 2 * time.Minute
	maxRefusal  = time.Second // at the 99th percentile
	maxRSS      = 256 << 20
)

// A report is what a run measured.
type report struct {
	plan
	verdict
	retrying, oneShot drift

	answers, settlements                map[string]int64
	unknownWrites, peakRSS              float64
	rightReads, failedReads, wrongReads int64
	met                                 outage
	// settled is the time from healing until no write was open and every count was right, or 0 for never.
	settled, took time.Duration
}

// missed returns an error for each broken guarantee, and for each sign that the faults were too mild
// to test them.
func (r report) missed() []error {
	return slices.Concat(r.broken(), unexpected(r.answers), failures(map[string]bool{
		"fewer views than planned were acknowledged":    r.keyed.views[acknowledged]+r.keyless.views[acknowledged] < r.views,
		"fewer outcomes than planned were unknown":      r.unknownWrites < r.unknown,
		"the counts did not settle within 2 minutes":    r.settled == 0 || r.settled > maxSettling,
		"a read gave a wrong count instead of an error": r.wrongReads > 0,
		"no read succeeded":                             r.rightReads == 0,
		"a server raised an alarm":                      r.settlements["alarm"] > 0,
		"no unknown write was found to have landed":     r.settlements["landed"] == 0,
		"no write was resent":                           r.settlements["resent"] == 0,
		"no late delivery was subtracted":               r.settlements["subtracted"] == 0,
		"the retrying textbook client did not drift":    r.retrying.tooMany == 0,
		"the one-shot textbook client did not drift":    r.oneShot.tooFew == 0,
	}))
}

func (r report) missedInOutage() []error {
	return failures(map[string]bool{
		"no read was answered with an error during the outage": r.met.failedReads == 0,
		"refusals during the outage were slow":                 len(r.met.refusals) == 0 || r.met.percentile(99) > maxRefusal,
		"a server's memory passed its bound":                   r.peakRSS > maxRSS,
	})
}

func failures(checks map[string]bool) (errs []error) {
	for _, message := range slices.Sorted(maps.Keys(checks)) {
		if checks[message] {
			errs = append(errs, errors.New(message))
		}
	}
	return errs
}

// String returns the report as Markdown.
func (r report) String() string {
	var b strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&b, format+"\n", args...) }
	line("Two servers with `--cassandra-timeout %v --cassandra-resend-after %v`. Seed %d, %.0f s.\n", r.timeout, r.resendAfter, r.seed, r.took.Seconds())

	line("| client | acknowledged | in doubt | refused | stored | too many | too few | acknowledged and lost |")
	line("|---|--:|--:|--:|--:|--:|--:|--:|")
	row := func(name string, d drift) {
		line("| %s | %d | %d | %d | %d | %d | %d | %d |", name, d.views[acknowledged], d.views[inDoubt], d.views[refused], d.stored, d.tooMany, d.tooFew, d.lost)
	}
	row("viewcount, resending with keys", r.keyed)
	row("viewcount, without keys", r.keyless)
	row("textbook, retrying", r.retrying)
	row("textbook, not retrying", r.oneShot)
	row("history of views with keys", r.keyedHistory)
	row("history of views without keys", r.keylessHistory)
	line("\nToo many and too few are summed counter by counter, against the views acknowledged or in doubt.\n")

	line("| measure | result |\n|---|---|")
	line("| counters checked at `ALL` | %d |", r.counters)
	line("| episodes' history against their totals | differs by %d views |", r.historyGap)
	line("| contents' history against their episodes' | differs by %d views |", r.contentGap)
	line("| answers to views, resends included | %s |", list(r.answers))
	line("| batches with an unknown outcome | %.0f |", r.unknownWrites)
	line("| settlements | %s |", list(r.settlements))
	if r.settled == 0 {
		line("| settled after healing | never |")
	} else {
		line("| settled after healing | %.0f s |", r.settled.Seconds())
	}
	line("| reads of a known count | %d right, %d errors, %d wrong |", r.rightReads, r.failedReads, r.wrongReads)
	line("| a server's peak resident memory | %.0f MiB |", r.peakRSS/(1<<20))
	if r.breakNodes {
		ms := func(p int) float64 { return r.met.percentile(p).Seconds() * 1000 }
		line("| reads answered with an error in the %v outage | %d |", r.outage, r.met.failedReads)
		line("| time to refuse a write in it, over %d requests | median %.1f ms, 99th percentile %.1f ms, longest %.1f ms |", len(r.met.refusals), ms(50), ms(99), ms(100))
	}
	return b.String()
}

func list(counts map[string]int64) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		items = append(items, fmt.Sprint(name, " ", counts[name]))
	}
	return strings.Join(items, ", ")
}
