package main

import (
	"context"
	"time"
)

// history holds the cost of charts and of a title's month against that of a page of counts.
func (l *lab) history(ctx context.Context) error {
	d, charts := l.month(time.Now())
	var servers []*server
	for _, kind := range l.Stores {
		srv, err := l.serveData(ctx, kind, d)
		if err != nil {
			return err
		}
		servers = append(servers, srv)
	}
	workloads := append([]workload{page()}, l.chosen(charts...)...)
	r, err := l.rounds(ctx, servers, workloads, l.schedule())
	if err != nil {
		return err
	}
	l.printAgainstPage(r, map[string]float64{"episode-chart": 3})
	l.printFigures(r, l.schedule())

	l.heading("store", "quarter hours of episodes", "bytes each, with their counts")
	for _, kind := range l.Stores {
		size, err := l.seeded[kind+d.name].size("")
		if err != nil {
			return err
		}
		rows := 0
		for range d.rows(newSite(d.contents, d.episodesEach)) {
			rows++
		}
		l.line(kind, whole(rows), whole(float64(size)/float64(rows)))
	}
	return l.verifyAll(ctx, servers...)
}

// month returns the usual data set with a month of history and two busy titles, and the workloads that read those.
func (l *lab) month(now time.Time) (dataset, []workload) {
	short, long := newTitle(120, now), newTitle(1000, now)
	return dataset{name: "history", contents: l.Contents, episodesEach: episodesEach, rows: monthOf(now, short, long)},
		[]workload{long.chart(""), long.chart(episodeID(0)), short.month(), long.month()}
}

// printAgainstPage prints the cost of each workload, in pages.
func (l *lab) printAgainstPage(r results, goals map[string]float64) {
	l.heading("store", "workload", "time, against a page", "target")
	for _, c := range r.cells {
		if c.workload != "page" {
			pages := r.ratio(c, c.of("page"), costOf)
			l.line(c.server, c.workload, pages, pages.against(atMost, goals[c.workload]))
		}
	}
}
