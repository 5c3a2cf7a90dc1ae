package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/views"
)

const (
	rankedEpisodesEach = 100
	// genreShare is how many contents there are for each one in a genre.
	genreShare = 20
)

// rankings holds the cost of warm rankings against that of a page of counts, and times the first of each.
func (l *lab) rankings(ctx context.Context) error {
	d := ranked(l.RankedContents, time.Now())
	var servers []*server
	for _, kind := range l.Stores {
		srv, err := l.serveData(ctx, kind, d)
		if err != nil {
			return err
		}
		servers = append(servers, srv)
	}
	if err := awaitIdle(servers...); err != nil {
		return err
	}
	l.say("%s contents and %s episodes, all viewed in the last six days. A new server's first answers:", whole(d.contents), whole(d.contents*d.episodesEach))
	l.heading("store", "field", "period", "wait ms", "server MB so far")
	for _, srv := range servers {
		for _, field := range []string{"topContents", "topEpisodes"} {
			if err := l.printFirstRanking(ctx, srv, field, views.Last7Days); err != nil {
				return err
			}
		}
	}

	workloads := l.chosen(rankingsOf(servers[0].site)...)
	r, err := l.rounds(ctx, servers, append([]workload{page()}, workloads...), l.schedule())
	if err != nil {
		return err
	}
	l.say("Warm, where `among-few` names %s contents and `among-all` %s:", whole(d.contents/genreShare), whole(d.contents))
	l.printAgainstPage(r, map[string]float64{"top-contents": 2, "top-episodes": 2, "among-few": 2, "among-all": 2})
	l.printFigures(r, l.schedule())
	return l.verifyAll(ctx, servers...)
}

func ranked(contents int, now time.Time) dataset {
	return dataset{name: "rankings", contents: contents, episodesEach: rankedEpisodesEach, rows: func(s *site) iter.Seq[views.Delta] {
		return s.datedWithin(6, now)
	}}
}

func rankingsOf(s *site) []workload {
	return []workload{topContents(s, "top-contents", 0), topEpisodes(s), topContents(s, "among-few", genreShare), topContents(s, "among-all", 1)}
}

func (l *lab) printFirstRanking(ctx context.Context, srv *server, field string, period views.Period) error {
	start := time.Now()
	if err := awaitRanking(ctx, srv, field, period); err != nil {
		return err
	}
	wait := time.Since(start)
	used, err := usageOf(srv.pid)
	if err == nil {
		l.line(srv.name, field, period, millis(wait.Seconds()), whole(used.peak))
	}
	return err
}

// awaitRanking asks again while a first refresh outlasts the server's deadline.
func awaitRanking(ctx context.Context, srv *server, field string, period views.Period) error {
	for waiting := during(patience); ; time.Sleep(10 * time.Millisecond) {
		response, err := srv.app.Post(ctx, apptest.Request{Query: fmt.Sprintf(`{ %s(serviceId: %q, period: %s) { entries { views } } }`, field, service, period)})
		if err != nil || len(response.Errors) == 0 {
			return err
		}
		if response.Errors[0].Extensions.Code != string(views.Unavailable) || !waiting() {
			return fmt.Errorf("%s of %s on %s: %v", field, period, srv.name, response.Errors)
		}
	}
}

// top returns the page of tallies that have the most views, of every nth.
func top(tallies []tally, nth int) (best []int) {
	for i := 0; i < len(tallies); i += nth {
		best = append(best, i)
	}
	slices.SortFunc(best, func(a, b int) int { return cmp.Or(cmp.Compare(tallies[b].low.Load(), tallies[a].low.Load()), a-b) })
	return best[:min(len(best), pageSize)]
}

// topContents ranks every content or, unless nth is 0, names every nth in `among`.
func topContents(s *site, name string, nth int) workload {
	among, entries := "null", []string(nil)
	if nth > 0 {
		var ids []string
		for i := 0; i < len(s.contents); i += nth {
			ids = append(ids, `"`+contentID(i)+`"`)
		}
		among = "[" + strings.Join(ids, ",") + "]"
	}
	for place, i := range top(s.contents, max(nth, 1)) {
		entries = append(entries, fmt.Sprintf(`{"rank":%d,"views":%d,"content":{"contentId":%q}}`, place+1, s.contents[i].low.Load(), contentID(i)))
	}
	return always(name, fixed{
		opening("query Top($serviceId: ID!, $first: Int!, $among: [ID!]) { topContents(serviceId: $serviceId, period: LAST_7_DAYS, first: $first, among: $among) "+
			"{ entries { rank views content { contentId } } } }") + fmt.Sprintf(`"first":%d,"among":%s}}`, pageSize, among),
		`{"data":{"topContents":{"entries":[` + strings.Join(entries, ",") + `]}}}`,
	})
}

func topEpisodes(s *site) workload {
	var entries []string
	for place, i := range top(s.episodes, 1) {
		entries = append(entries, fmt.Sprintf(`{"rank":%d,"views":%d,"episode":{%s}}`, place+1, s.episodes[i].low.Load(), s.appendKey(nil, i)))
	}
	return always("top-episodes", fixed{
		opening("query Top($serviceId: ID!, $first: Int!) { topEpisodes(serviceId: $serviceId, period: LAST_7_DAYS, first: $first) "+
			"{ entries { rank views episode { contentId episodeId } } } }") + fmt.Sprintf(`"first":%d}}`, pageSize),
		`{"data":{"topEpisodes":{"entries":[` + strings.Join(entries, ",") + `]}}}`,
	})
}
