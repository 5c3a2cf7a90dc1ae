package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"viewcount/views"
)

const (
	// keptUntagged is the share of its rate that a server with no tags should keep, and keptTagged one with three.
	keptUntagged, keptTagged = 0.97, 0.7
	chartsPerBreakdown       = 3
	viewsPerBatch            = 200
)

func declaredTags() views.DeclaredTags {
	return views.DeclaredTags{
		{Name: "access", Values: strings.Fields("free paid")},
		{Name: "country", Values: strings.Fields("kr jp us th id tw fr de br mx")},
		{Name: "device", Values: strings.Fields("phone tablet desktop")},
	}
}

func tagFlags() (flags []string) {
	for _, d := range declaredTags() {
		flags = append(flags, "--tag", d.Name+"="+strings.Join(d.Values, ","))
	}
	return flags
}

// drawTags draws each value as often as it is listed.
func drawTags(r *rand.Rand) []views.Tag {
	draw := func(name string, values ...string) views.Tag {
		return views.Tag{Name: name, Value: values[r.IntN(len(values))]}
	}
	return []views.Tag{
		draw("access", "free", "free", "free", "paid"),
		draw("country", "kr", "kr", "kr", "kr", "kr", "kr", "kr", "kr", "jp", "jp", "jp", "us", "us", "th", "id", "tw", "fr", "de", "br", "mx"),
		draw("device", "phone", "phone", "phone", "phone", "tablet", "desktop"),
	}
}

// tags measures what tags cost a site that has none, and one that has three.
func (l *lab) tags(ctx context.Context) error {
	now := time.Now()
	if plain := l.chosen(spread(), page()); len(plain) > 0 {
		l.say("With no tags declared, against %s:", l.Against)
		l.heading("store", "workload", "requests/s", "against "+l.Against, "target", "CPU, against it")
		month, _ := l.month(now)
		if err := l.compareOn(ctx, month.copyFor("compare"), plain, schedule{l.Connections[:1], (l.Rounds + 1) / 2 * 2, l.Duration}, keptUntagged); err != nil {
			return err
		}
	}

	busy, random := newTitle(120, now), rand.New(rand.NewPCG(3, 3))
	for i := range busy.deltas {
		busy.deltas[i].Tags = views.JoinTags(drawTags(random))
	}
	var servers []*server
	for _, kind := range l.Stores {
		srv, err := l.serveData(ctx, kind, dataset{name: "tags", contents: l.Contents, episodesEach: episodesEach, rows: monthOf(now, busy)}, tagFlags()...)
		if err != nil {
			return err
		}
		servers = append(servers, srv)
	}
	// A run lasts until its deferred views are counted, and their last window would weigh too much on a short one.
	long := l.schedule()
	long.duration, long.rounds = 6*long.duration, min(long.rounds, 3)
	for _, pair := range []struct {
		plain, tagged workload
		schedule
		measure string
		figure  func(figures) float64
		judge   func(value, target float64, unit string) string
		goal    float64
	}{
		{busy.chart(""), busy.breakdown("country"), l.schedule(), "a breakdown's time, against a chart's", costOf, atMost, chartsPerBreakdown},
		{deferredBatches("untagged-batch", false), deferredBatches("tagged-batch", true), long, "deferred views a second with three tags, against none", rateOf, atLeast, keptTagged},
	} {
		if len(l.chosen(pair.tagged)) == 0 {
			continue
		}
		r, err := l.rounds(ctx, servers, []workload{pair.plain, pair.tagged}, pair.schedule)
		if err != nil {
			return err
		}
		l.heading("store", pair.measure, "target")
		for _, c := range r.cells {
			if c.workload == pair.tagged.name {
				got := r.ratio(c, c.of(pair.plain.name), pair.figure)
				l.line(c.server, got, got.against(pair.judge, pair.goal))
			}
		}
		l.printFigures(r, pair.schedule)
	}
	return l.verifyAll(ctx, servers...)
}

// breakdown is the title's month by one tag, which all of its views have.
func (t title) breakdown(by string) workload {
	sums := map[string]int64{}
	for _, d := range t.deltas {
		sums[d.Tags.Value(by)] += d.By
	}
	var want []string
	for _, value := range slices.SortedFunc(maps.Keys(sums), func(a, b string) int { return cmp.Or(cmp.Compare(sums[b], sums[a]), cmp.Compare(a, b)) }) {
		want = append(want, fmt.Sprintf(`{"value":%q,"views":%d}`, value, sums[value]))
	}
	return always("breakdown", fixed{
		t.ask(`content(serviceId: $serviceId, contentId: $contentId) { breakdown(by: \"` + by + `\", from: $from, to: $to) { value views } }`),
		`{"data":{"content":{"breakdown":[` + strings.Join(want, ",") + `]}}}`,
	})
}

func deferredBatches(name string, tagged bool) workload {
	return workload{name: name, mostConnections: 16, deferred: true, open: func(s *site, r *rand.Rand) call {
		return newViewBatch(s, r, viewsPerBatch, true, func(b []byte) []byte {
			if tagged {
				b = append(b, `,"tags":[`...)
				for _, tag := range drawTags(r) {
					b = append(append(append(append(append(b, `{"name":"`...), tag.Name...), `","value":"`...), tag.Value...), `"},`...)
				}
				b[len(b)-1] = ']'
			}
			return b
		})
	}}
}
