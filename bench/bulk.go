package main

import (
	"bufio"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest/child"
)

// bulk times import and export.
func (l *lab) bulk(ctx context.Context) error {
	d, rounds := dataset{name: "bulk", contents: l.ImportRows / episodesEach, episodesEach: episodesEach}, (l.Rounds+1)/2
	l.say("Medians of %d rounds of %s rows, and the peak memory.", rounds, whole(d.contents*d.episodesEach))
	l.heading("store", "command", "rows/s", "command MB", "server MB")
	for _, kind := range l.Stores {
		r, err := l.transfers(ctx, kind, rounds, d)
		if err != nil {
			return err
		}
		for _, c := range r.cells {
			l.line(kind, c.workload, whole(r.at(c, 0.5, rateOf)),
				whole(r.at(c, 1, func(f figures) float64 { return f.commandPeak })), whole(r.at(c, 1, func(f figures) float64 { return f.peak })))
		}
	}
	l.say("Every export equals the sum of what was imported.")
	return nil
}

// transfers imports into each data set's store and exports it, in a new order each round.
func (l *lab) transfers(ctx context.Context, kind string, rounds int, sets ...dataset) (results, error) {
	r := results{runs: map[cell][]figures{}}
	for round := range rounds {
		for i := range sets {
			s, err := l.store(ctx, kind, sets[(i+round)%len(sets)])
			if err != nil {
				return r, err
			}
			for _, step := range []struct {
				name string
				run  func(context.Context, *store, *server) (figures, error)
			}{{"import", l.importMore}, {"export", l.export}} {
				// A new server, so that its peak is this work's.
				srv, err := l.serve(ctx, s)
				if err != nil {
					return r, err
				}
				f, err := step.run(ctx, s, srv)
				if err := errors.Join(err, srv.app.Stop()); err != nil {
					return r, fmt.Errorf("%s on %s: %w", step.name, srv.name, err)
				}
				log.Printf("round %d: %s on %s: %s rows/s", round+1, step.name, srv.name, whole(f.rate))
				c := cell{workload: step.name, server: srv.name}
				if r.runs[c] = append(r.runs[c], f); round == 0 {
					r.cells = append(r.cells, c)
				}
			}
		}
	}
	return r, nil
}

// importMore adds undated views to every episode, from a file unlike any before it.
func (l *lab) importMore(ctx context.Context, s *store, srv *server) (figures, error) {
	file, err := os.Create(filepath.Join(l.dir, "import.csv"))
	if err != nil {
		return figures{}, err
	}
	serial := s.site.serial.Add(1)
	added := func(episode int) int64 {
		if s.site.followed[episode] {
			return 0
		}
		return serial + openingCount(episode)
	}
	// The writer keeps its first error for Flush.
	w := bufio.NewWriter(file)
	_, _ = w.WriteString("service_id,content_id,episode_id,view_count\n")
	for i := range s.site.episodes {
		key := s.site.key(i)
		_, _ = fmt.Fprintf(w, "%s,%s,%s,%d\n", service, key.Content, key.Episode, added(i))
		s.site.record(i, 0, added(i))
	}
	if err := errors.Join(w.Flush(), file.Close()); err != nil {
		return figures{}, err
	}
	f, err := transfer(ctx, s.program, srv, io.Discard, "import", file.Name())
	if err != nil {
		return f, err
	}
	for i := range s.site.episodes {
		s.site.record(i, added(i), 0)
	}
	return f, nil
}

// export times an export to a file, and then checks the file against the ledger.
func (l *lab) export(ctx context.Context, s *store, srv *server) (figures, error) {
	file, err := os.Create(filepath.Join(l.dir, "export.csv"))
	if err != nil {
		return figures{}, err
	}
	defer func() { _ = file.Close() }()
	f, err := transfer(ctx, s.program, srv, file, "export")
	if err != nil {
		return f, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return f, err
	}
	return f, checkExport(csv.NewReader(file), s.site)
}

// transfer runs a command that moves a row for each of the site's episodes.
func transfer(ctx context.Context, program apptest.Program, srv *server, stdout io.Writer, args ...string) (f figures, err error) {
	var stderr strings.Builder
	cmd := program.Command(ctx, append(args, "--url", srv.app.URL, "--admin-token", adminToken)...)
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	m, err := startMeter(append([]int{srv.pid}, srv.dbPids...)...)
	if err != nil {
		return f, err
	}
	start := time.Now()
	process, err := child.Start(cmd)
	if err != nil {
		return f, err
	}
	f.commandPeak = peakUntil(process.Pid(), process.Done())
	f.rate = float64(len(srv.site.episodes)) / time.Since(start).Seconds()
	if err := process.Wait(); err != nil {
		return f, fmt.Errorf("%s: %w\n%s", args[0], err, &stderr)
	}
	own, err1 := usageOf(srv.pid)
	all, err2 := m.read()
	f.peak, f.cpu = own.peak, all.cpu/float64(len(srv.site.episodes))
	return f, errors.Join(err1, err2)
}

func checkExport(rows *csv.Reader, s *site) error {
	if _, err := rows.Read(); err != nil {
		return fmt.Errorf("the header: %w", err)
	}
	unseen := make(map[[2]string]*tally, len(s.episodes))
	for i := range s.episodes {
		unseen[[2]string{s.key(i).Content, s.key(i).Episode}] = &s.episodes[i]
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
