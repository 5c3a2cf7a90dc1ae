// Package storetest is the one suite that every store passes, with no exemptions. It drives a store
// through the counting rules, as a server does.
package storetest

import (
	"fmt"
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/core"
)

// An Opener opens the same stored data each time. The suite closes one store before it opens the next.
type Opener func(t *testing.T) views.Store

type test struct {
	name string
	run  func(*Site)
}

func run(t *testing.T, open Opener, tests ...test) {
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { test.run(NewSite(t, open)) })
	}
}

// RunCounts runs the tests that depend on the names and the order of a counter table's columns.
func RunCounts(t *testing.T, open Opener) {
	run(t, open, test{"counts", counts}, test{"ids", ids}, test{"scan", scan}, test{"catalogue", catalogue}, test{"wide counts", wideCounts})
}

// Run runs the suite. Its tests share the data, and keep apart by service.
func Run(t *testing.T, open Opener) {
	RunCounts(t, open)
	run(t, open, []test{
		{"descriptions", descriptions}, {"unfinished description", unfinishedDescription},
		{"collections", collections}, {"watching", watching},
		{"concurrent views", concurrentViews}, {"sums", sums}, {"dated viewers", datedViewers}, {"dated keys", datedKeys}, {"keys alone", keysAlone},
		{"shared keys", sharedKeys}, {"timed keys", timedKeys}, {"list keys", listKeys}, {"relaying", relaying}, {"deferred views", deferredViews},
		{"keys", keys}, {"concurrent keys", concurrentKeys}, {"permanent keys", permanentKeys},
		{"viewers", viewers}, {"concurrent viewers", concurrentViewers}, {"viewers with keys", viewersWithKeys},
		{"history", history}, {"spans", spans}, {"costs", costs}, {"rankings", rankings}, {"model", model},
		{"random tags", randomTags}, {"changed tags", changedTags}, {"deferred tags", deferredTags}, {"tags under traffic", tagsUnderTraffic}, {"retagged rankings", retaggedRankings},
		{"random rankings", func(s *Site) { RunRankings(s, s, 1, len(periods)) }},
		{"retention", retention}, // last, since it moves the limit for good
	}...)
}

// Window is the viewer window of a [Site].
const Window = 30 * time.Minute

// A Site is a counter on a store, with a service of its own and a clock that only a test moves.
type Site struct {
	*core.Core
	T       *testing.T
	Store   views.Store
	Service string

	open  Opener
	days  int
	tags  views.DeclaredTags
	clock atomic.Int64
}

// NewSite opens a site that closes with the test.
func NewSite(t *testing.T, open Opener) *Site {
	s := &Site{T: t, Service: t.Name(), open: open, days: 400}
	s.clock.Store(time.Now().UnixNano())
	s.start()
	t.Cleanup(s.Stop)
	return s
}

func (s *Site) start() {
	s.Store = s.open(s.T)
	s.Core = must(core.New(s.T.Context(), s.Store, core.Options{ViewerWindow: Window, HistoryDays: s.days, Access: access.Options{Tags: s.tags}, ShareReads: true, Now: s.Now}))(s.T)
}

// Stop closes the counter and the store, unless they are closed.
func (s *Site) Stop() {
	if s.Core == nil {
		return
	}
	s.Close()
	s.Core = nil
	if err := s.Store.Close(); err != nil {
		s.T.Errorf("closing the store: %v", err)
	}
}

// Restart closes the site, unless it is closed, and opens it again.
func (s *Site) Restart() {
	s.Stop()
	s.start()
}

// Now reads the site's clock.
func (s *Site) Now() time.Time { return time.Unix(0, s.clock.Load()) }

// Advance moves the site's clock.
func (s *Site) Advance(d time.Duration) { s.clock.Add(int64(d)) }

// View returns one view of an episode in the site's service.
func (s *Site) View(content, episode string) views.View {
	return views.View{Service: s.Service, Key: views.Key{Content: content, Episode: episode}, By: 1}
}

// Send sends views as an admin, and returns each one's outcome or error code.
func (s *Site) Send(list ...views.View) []string {
	return s.sendAs(access.Admin, list...)
}

func (s *Site) sendAs(role access.Role, list ...views.View) (answers []string) {
	for _, r := range s.Ingester.Add(access.Caller{Role: role}, list) {
		answers = append(answers, string(r.Outcome)+string(views.CodeOf(r.Err)))
	}
	return answers
}

// Expect sends one view as an admin, and fails the test unless it gets this outcome or error code.
func (s *Site) Expect(view views.View, want any) {
	s.T.Helper()
	Equal(s.T, "the answer", s.Send(view)[0], fmt.Sprint(want))
}

func (s *Site) add(content, episode string, by int64, at *time.Time) {
	s.T.Helper()
	view := s.View(content, episode)
	view.By, view.Subtract, view.At = max(by, -by), by < 0, at
	s.Expect(view, views.Counted)
}

// Count reads an episode's count.
func (s *Site) Count(content, episode string) int64 {
	s.T.Helper()
	return must(s.Reader.Counts(s.T.Context(), s.Service, []views.Key{{Content: content, Episode: episode}}))(s.T)[0]
}

// Total reads a content's total or, if content is "", the service's.
func (s *Site) Total(content string) int64 {
	s.T.Helper()
	if content == "" {
		return must(s.Store.ServiceTotal(s.T.Context(), s.Service))(s.T)
	}
	return must(s.Store.Totals(s.T.Context(), s.Service, []string{content}))(s.T)[0]
}

// Dated adds up the last 60 days of the history of an episode or, as its ids are "", of a content or the service.
func (s *Site) Dated(content, episode string) (sum int64) {
	s.T.Helper()
	for _, n := range s.chart(content, episode, s.Now().AddDate(0, 0, -60), s.Now().Add(time.Hour), views.Daily, "UTC") {
		sum += n
	}
	return sum
}

func (s *Site) chart(content, episode string, from, to time.Time, step views.Step, zone string) (values []int64) {
	s.T.Helper()
	chart := must(s.Reader.NewChart(from, to, step, zone))(s.T)
	for _, interval := range must(chart.Read(s.T.Context(), s.Service, views.Key{Content: content, Episode: episode}))(s.T) {
		values = append(values, interval.Views)
	}
	return values
}

// A failer is a test or a property's run.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Equal fails the test unless got and want are deeply equal.
func Equal[T any](t failer, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func must[T any](value T, err error) func(failer) T {
	return func(t failer) T {
		t.Helper()
		if err != nil {
			t.Fatalf("%v (%#v)", err, err)
		}
		return value
	}
}

// together runs n calls at once, and counts their answers.
func together(n int, call func(i int) []string) map[string]int {
	answers := make(chan []string)
	for i := range n {
		go func() { answers <- call(i) }()
	}
	tally := map[string]int{}
	for range n {
		for _, answer := range <-answers {
			tally[answer]++
		}
	}
	return tally
}
