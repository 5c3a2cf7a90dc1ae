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
	sites             []siteReport
	retrying, oneShot drift
	met               outage
	// settled is the time from healing until no write was open and every count was right, or 0 for never.
	settled, took time.Duration
}

type siteReport struct {
	kind string
	verdict
	// servedGap is the views by which the API's totals and history differ from the tables'.
	servedGap   int64
	corrections review
	upgrade     upgrade

	answers, settlements                map[string]int64
	unknownWrites, peakRSS              float64
	rightReads, failedReads, wrongReads int64
}

// missed returns an error for each broken guarantee and, in a whole run, for each sign that the faults
// were too mild to test them.
func (r report) missed() []error {
	whole := r.only == nil
	errs := failures(map[string]bool{
		"the counts did not settle within 2 minutes":           r.settled == 0 || r.settled > maxSettling,
		"the retrying textbook client did not drift":           whole && r.retrying.tooMany == 0,
		"the one-shot textbook client did not drift":           whole && r.oneShot.tooFew == 0,
		"no read was answered with an error during the outage": r.hadOutage() && r.met.failedReads == 0,
		"refusals during the outage were slow":                 r.hadOutage() && (len(r.met.refusals) == 0 || r.met.percentile(99) > maxRefusal),
	})
	for _, s := range r.sites {
		for _, err := range slices.Concat(s.broken(), unexpected(s.answers), s.corrections.faults, failures(map[string]bool{
			"a read gave a wrong count instead of an error": s.wrongReads > 0,
			"a server's answers differ from the tables":     s.servedGap != 0,
			"no read succeeded":                             s.rightReads == 0,
			"a server raised an alarm":                      s.settlements["alarm"] > 0,
			"a server's memory passed its bound":            r.hadOutage() && s.peakRSS > maxRSS,
			"fewer outcomes than planned were unknown":      whole && s.unknownWrites < r.unknown,
			"no unknown write was found to have landed":     whole && s.settlements["landed"] == 0,
			"no view was deferred":                          whole && s.answers[accepted] == 0,
			"no viewer's second tap was a repeat":           whole && s.answers[repeatView] == 0,
			"no write was resent":                           whole && s.settlements["resent"] == 0,
			"no late delivery was subtracted":               whole && s.settlements["subtracted"] == 0,
			"not every kind of correction was made":         whole && s.corrections.made < min(correctionKinds, r.corrections),
			"no correction met an open write":               whole && r.corrections > 0 && s.corrections.aimed == 0,
			"no correction had to be sent again":            r.hadOutage() && r.corrections > 0 && s.corrections.retries == 0,
		})) {
			errs = append(errs, fmt.Errorf("the %s store: %w", s.kind, err))
		}
	}
	return errs
}

func (r report) hadOutage() bool { return slices.Contains(r.schedule(), "outage") }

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
	line("Each store has two servers, with `--cassandra-timeout %v --cassandra-resend-after %v`. Seed %d, %.0f s.\n", r.timeout, r.resendAfter, r.seed, r.took.Seconds())

	line("| client | acknowledged | in doubt | refused | stored | too many | too few | acknowledged and lost |")
	line("|---|--:|--:|--:|--:|--:|--:|--:|")
	row := func(name string, d drift) {
		line("| %s | %d | %d | %d | %d | %d | %d | %d |", name, d.views[acknowledged], d.views[inDoubt], d.views[refused], d.stored, d.tooMany, d.tooFew, d.lost)
	}
	for _, s := range r.sites {
		row(s.kind+": resending with keys", s.keyed)
		row(s.kind+": their history", s.keyedHistory)
		row(s.kind+": without keys", s.keyless)
		row(s.kind+": their history", s.keylessHistory)
		row(s.kind+": viewers who tap twice", s.tapped)
		row(s.kind+": their history", s.tappedHistory)
	}
	row("textbook, retrying", r.retrying)
	row("textbook, not retrying", r.oneShot)
	line("\nToo many and too few are summed counter by counter, against the views acknowledged or in doubt.\n")

	line("| measure | %s |\n|---%s|", strings.Join(r.kinds, " | "), strings.Repeat("|---", len(r.kinds)))
	measure := func(name string, of func(siteReport) any) {
		for _, s := range r.sites {
			name += fmt.Sprint(" | ", of(s))
		}
		line("| %s |", name)
	}
	measure("episodes checked at `ALL`", func(s siteReport) any { return s.episodes })
	measure("views by which episodes' history differs from their totals", func(s siteReport) any { return s.historyGap })
	gaps := map[string]int64{}
	for _, s := range r.sites {
		maps.Copy(gaps, s.gaps)
	}
	for _, name := range slices.Sorted(maps.Keys(gaps)) {
		measure("views by which "+name+" differ from their parts", func(s siteReport) any {
			if gap, checked := s.gaps[name]; checked {
				return gap
			}
			return "none"
		})
	}
	measure("views by which the API differs from the tables", func(s siteReport) any { return s.servedGap })
	measure("answers to views, resends included", func(s siteReport) any { return list(s.answers) })
	measure("batches with an unknown outcome", func(s siteReport) any { return s.unknownWrites })
	measure("settlements", func(s siteReport) any { return list(s.settlements) })
	measure("corrections", func(s siteReport) any {
		return fmt.Sprintf("%d made, %d of them on open writes, with %d retries; %d wrong", s.corrections.made, s.corrections.aimed, s.corrections.retries, len(s.corrections.faults))
	})
	measure("migration and upgrade", func(s siteReport) any { return s.upgrade })
	measure("reads of a known count", func(s siteReport) any {
		return fmt.Sprintf("%d right, %d errors, %d wrong", s.rightReads, s.failedReads, s.wrongReads)
	})
	measure("a server's peak resident memory", func(s siteReport) any { return fmt.Sprintf("%.0f MiB", s.peakRSS/(1<<20)) })

	if r.settled == 0 {
		line("\nThe counts never settled.")
	} else {
		line("\nAll counts had settled %.0f s after healing.", r.settled.Seconds())
	}
	if r.hadOutage() {
		ms := func(p int) float64 { return r.met.percentile(p).Seconds() * 1000 }
		line("In the %v outage, %d reads were answered with an error.", r.outage, r.met.failedReads)
		line("The time to refuse a write, over %d requests: median %.1f ms, 99th percentile %.1f ms, longest %.1f ms.", len(r.met.refusals), ms(50), ms(99), ms(100))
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
