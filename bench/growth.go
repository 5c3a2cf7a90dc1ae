package main

import (
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
)

const growthFactor = 10

// growth compares the usual data set with one whose contents have ten times the episodes, which it
// imports and exports.
func (l *lab) growth(ctx context.Context) error {
	rows := l.Contents * episodesEach * growthFactor
	fmt.Printf("\nOne service of %s contents: small has %d episodes in each, and large %s, so %s in all. "+
		"The size on disk is of the whole embedded store, and of the service's partition on Cassandra.\n",
		whole(l.Contents), episodesEach, whole(episodesEach*growthFactor), whole(rows))
	var small, all []*server
	var large []*store
	var transfers [][]any
	note := func(s *store, what string, t transfer) {
		transfers = append(transfers, []any{
			s.kind, what, whole(float64(rows) / t.took.Seconds()), whole(t.commandRSS), whole(t.serverRSS), atMost(max(t.commandRSS, t.serverRSS), 200, " MB"),
		})
	}
	heading("store", "episodes", "MB on disk", "bytes an episode")
	for _, kind := range l.kinds() {
		s, err := l.newStore(ctx, kind, "large", l.Contents, episodesEach*growthFactor)
		if err != nil {
			return err
		}
		imported, err := l.seed(ctx, s, s.site.openingCounts())
		if err != nil {
			return err
		}
		note(s, "import", imported)
		size, err := s.size("view_counts-")
		if err != nil {
			return err
		}
		line(kind, whole(rows), fmt.Sprintf("%.1f", float64(size)/megabyte), whole(float64(size)/float64(rows)))

		a, err1 := l.serveShared(ctx, kind)
		b, err2 := l.serve(ctx, s)
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		a.name, b.name = kind+" small", kind+" large"
		small, large, all = append(small, a), append(large, s), append(all, a, b)
	}

	if err := l.compareSizes(ctx, all); err != nil {
		return err
	}
	if err := verifyAll(ctx, small...); err != nil {
		return err
	}
	l.stopServers()
	for _, s := range large {
		exported, err := l.export(ctx, s)
		if err != nil {
			return fmt.Errorf("the export from %s: %w", s.kind, err)
		}
		fmt.Printf("- %s large: all %s exported counts match the views acknowledged.\n", s.kind, whole(rows))
		note(s, "export", exported)
	}
	heading("store", "command", "rows/s", "command MB", "server MB", "target")
	for _, cells := range transfers {
		line(cells...)
	}
	return nil
}

func (l *lab) compareSizes(ctx context.Context, servers []*server) error {
	// Totals over large contents can keep a crowd waiting past any deadline, so they get one connection.
	for _, part := range []struct {
		workloads   []workload
		connections int
	}{{l.chosen(spread(), page()), l.Connections[0]}, {l.chosen(totals()), 1}} {
		if len(part.workloads) == 0 {
			continue
		}
		r, err := l.rounds(ctx, servers, part.workloads, []int{part.connections})
		if err != nil {
			return err
		}
		l.print(r, part.workloads)
		heading("workload", "store", "requests/s, large against small", "p50, large against small")
		for _, w := range part.workloads {
			for _, kind := range l.kinds() {
				a, b := r.of[cell{w.name, kind + " small", part.connections}], r.of[cell{w.name, kind + " large", part.connections}]
				line(w.name, kind, times(b.rate/a.rate), times(b.p50/a.p50))
			}
		}
	}
	return nil
}

// export times an export to a file, and then checks the file against the ledger.
func (l *lab) export(ctx context.Context, s *store) (transfer, error) {
	file, err := os.Create(filepath.Join(l.dir, "export.csv"))
	if err != nil {
		return transfer{}, err
	}
	defer func() { _ = file.Close() }()
	t, err := l.transfer(ctx, s, file, "export")
	if err != nil {
		return t, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return t, err
	}
	return t, checkExport(csv.NewReader(file), s.site)
}

func checkExport(rows *csv.Reader, s *site) error {
	if _, err := rows.Read(); err != nil {
		return fmt.Errorf("the header: %w", err)
	}
	unseen := make(map[[2]string]*tally, len(s.episodes))
	for i := range s.episodes {
		unseen[[2]string{contentID(i / s.episodesEach), episodeID(i % s.episodesEach)}] = &s.episodes[i]
	}
	for len(unseen) > 0 {
		cells, err := rows.Read()
		if err != nil {
			return fmt.Errorf("%d episodes are missing: %w", len(unseen), err)
		}
		key := [2]string{cells[1], cells[2]}
		n, err := strconv.ParseInt(cells[3], 10, 64)
		if t := unseen[key]; err != nil || t == nil || n < t.low.Load() || n > t.high.Load() {
			return fmt.Errorf("the row %v is not what was acknowledged", cells)
		}
		delete(unseen, key)
	}
	if cells, err := rows.Read(); !errors.Is(err, io.EOF) {
		return fmt.Errorf("the row %v is one too many", cells)
	}
	return nil
}
