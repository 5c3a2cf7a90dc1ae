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
	// Deferred views run until the server's backlog is full, so that their rate is that of counting them.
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

// A viewBatch defers many views at once. Their titles, and each title's episodes, follow Zipf's law.
type viewBatch struct {
	fixed
	site               *site
	random             *rand.Rand
	contents, episodes *rand.Zipf
	tagged             bool
	picked             [viewsPerBatch]int
}

func deferredBatches(name string, tagged bool) workload {
	return workload{name: name, mostConnections: 16, rest: 5 * time.Second, open: func(s *site, r *rand.Rand) call {
		return &viewBatch{
			site: s, random: r, tagged: tagged,
			contents: rand.NewZipf(r, 1.1, 1, uint64(len(s.contents)-1)), episodes: rand.NewZipf(r, 1.1, 1, uint64(s.episodesEach-1)),
			fixed: fixed{
				`{"query":"mutation Views($views: [ViewInput!]!) { incrementViews(views: $views, deferred: true) { outcome } }","variables":{"views":[`,
				`{"data":{"incrementViews":[` + strings.Repeat(`,{"outcome":"ACCEPTED"}`, viewsPerBatch)[1:] + `]}}`,
			},
		}
	}}
}

func (v *viewBatch) next(b []byte) []byte {
	b = append(b, v.request...)
	for i := range v.picked {
		v.picked[i] = int(v.contents.Uint64())*v.site.episodesEach + int(v.episodes.Uint64())
		v.site.record(v.picked[i], 0, 1)
		b = v.site.appendKey(append(b, `{"serviceId":"`+service+`",`...), v.picked[i])
		if v.tagged {
			b = append(b, `,"tags":[`...)
			for _, tag := range drawTags(v.random) {
				b = append(append(append(append(append(b, `{"name":"`...), tag.Name...), `","value":"`...), tag.Value...), `"},`...)
			}
			b[len(b)-1] = ']'
		}
		b = append(b, "},"...)
	}
	return append(b[:len(b)-1], "]}}"...)
}

// check leaves a batch that was not all accepted in doubt, since each of its views has a fate of its own.
func (v *viewBatch) check(status int, reply []byte) error {
	err := v.fixed.check(status, reply)
	for i := 0; err == nil && i < len(v.picked); i++ {
		v.site.record(v.picked[i], 1, 0)
	}
	return err
}
