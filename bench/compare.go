package main

import (
	"context"
	"slices"
	"time"
)

const (
	// earlier ends the name of a server that is built from another commit.
	earlier = " earlier"
	// keptRate is the least share of the earlier commit's rate that a workload should keep.
	keptRate = 0.95
)

// compare holds this tree against an earlier commit, on every workload. Its runs are short and many, so that
// a change in the machine's speed falls on both.
func (l *lab) compare(ctx context.Context) error {
	now := time.Now()
	month, charts := l.month(now)
	rankings := ranked(max(l.RankedContents/5, pageSize), now)
	ledger := newSite(rankings.contents, rankings.episodesEach)
	for range rankings.rows(ledger) { //nolint:revive // yielding the rows fills the ledger
	}
	s := schedule{l.Connections[:1], (l.Rounds + 1) / 2 * 2, l.Duration / 2}

	l.say("This tree against %s, at %d connections, in %d rounds of %s.", l.Against, l.Connections[0], s.rounds, s.duration)
	l.heading("store", "workload", "requests/s", "against "+l.Against, "target", "CPU, against it")
	for _, group := range []struct {
		dataset
		workloads []workload
	}{
		{rankings, rankingsOf(ledger)},
		{month, append(charts, page(), list(), listing(), totals())},
		{month, []workload{hot(), spread(), hotRead(), spreadRead(), viewers(), keyed(), mix()}},
	} {
		if err := l.compareOn(ctx, group.copyFor("compare"), l.chosen(group.workloads...), s, keptRate); err != nil {
			return err
		}
	}
	if len(l.chosen(workload{name: "import"}, workload{name: "export"})) == 0 {
		return nil
	}
	empty := dataset{name: "transfers", contents: l.ImportRows / 2 / episodesEach, episodesEach: episodesEach}
	for _, kind := range l.Stores {
		r, err := l.transfers(ctx, kind, (l.Rounds+1)/2, empty, empty.at(l.Against))
		if err != nil {
			return err
		}
		l.printChanges(r, keptRate)
	}
	return nil
}

func (l *lab) compareOn(ctx context.Context, d dataset, workloads []workload, s schedule, goal float64) error {
	if len(workloads) == 0 {
		return nil
	}
	defer l.stopServers()
	d.imported = true
	var servers []*server
	for _, kind := range l.Stores {
		for _, d := range []dataset{d, d.at(l.Against)} {
			srv, err := l.serveData(ctx, kind, d)
			if err != nil {
				return err
			}
			servers = append(servers, srv)
		}
	}
	r, err := l.rounds(ctx, servers, workloads, s)
	l.printChanges(r, goal)
	for i := 0; i < len(servers) && err == nil; i++ {
		err = verify(ctx, servers[i])
	}
	return err
}

func (l *lab) printChanges(r results, goal float64) {
	for _, c := range r.cells {
		if slices.Contains(l.Stores, c.server) {
			before := c.on(c.server + earlier)
			rate, cpu := r.ratio(c, before, rateOf), r.ratio(c, before, func(f figures) float64 { return f.cpu + f.dbCPU })
			l.line(c.server, c.workload, whole(r.at(c, 0.5, rateOf)), rate, rate.against(atLeast, goal), cpu)
		}
	}
}
