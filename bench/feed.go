package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"viewcount/views"
)

// feedDays is on how many of the last 30 days each episode has views.
const feedDays = 10

// lineCount is a writer that counts lines.
type lineCount int

func (n *lineCount) Write(p []byte) (int, error) {
	*n += lineCount(bytes.Count(p, []byte{'\n'}))
	return len(p), nil
}

// feed holds `export --history --since` against a full export.
func (l *lab) feed(ctx context.Context) error {
	l.say("%s episodes. Medians of %d rounds.", whole(l.Episodes), l.Rounds)
	l.heading("store", "run", "rows", "seconds", "of a full export", "server's and store's CPU, likewise", "command MB")
	for _, kind := range l.Stores {
		if err := l.feedOf(ctx, kind); err != nil {
			return err
		}
	}
	return nil
}

func (l *lab) feedOf(ctx context.Context, kind string) (err error) {
	s, err := l.store(ctx, kind, dataset{name: "feed", contents: l.Episodes / episodesEach, episodesEach: episodesEach, rows: (*site).openingCounts})
	if err != nil {
		return err
	}
	episodes, today := len(s.site.episodes), views.DayOf(time.Now())
	if err := l.seed(ctx, s, func(yield func(views.Delta) bool) {
		for i := range feedDays * episodes {
			episode := i % episodes
			day := today - views.Day(1+3*(i/episodes)+episode/episodesEach%3)
			if !yield(views.Delta{Key: s.site.key(episode), By: 1 + int64(i%5), Slot: day.Slot() + views.Slot(i%views.SlotsPerDay)}) {
				return
			}
		}
	}); err != nil {
		return err
	}
	srv, err := l.serve(ctx, s)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, srv.app.Stop()) }()

	var full figures
	export := func(want int, flags ...string) (figures, error) {
		var lines lineCount
		f, err := transfer(ctx, s.program, srv, &lines, append([]string{"export", "--history"}, flags...)...)
		if err == nil && int(lines)-1 != want {
			err = fmt.Errorf("export %s wrote %d rows, not %d", flags, lines-1, want)
		}
		return f, err
	}
	report := func(name string, rows int, f figures) {
		l.line(kind, name, whole(rows), fmt.Sprintf("%.2f", float64(episodes)/f.rate), fmt.Sprintf("%.1f%%", 100*full.rate/f.rate), fmt.Sprintf("%.1f%%", 100*f.cpu/full.cpu), whole(f.commandPeak))
	}
	all, since := (feedDays+1)*episodes, []string{"--since", filepath.Join(l.dir, "feed-"+kind)}
	if full, err = export(all); err != nil {
		return err
	}
	report("full export", all, full)
	first, err := export(all, since...)
	if err != nil {
		return err
	}
	report("first run", all, first)

	random, serial := rand.New(rand.NewPCG(1, 1)), 0
	for _, change := range []struct {
		name string
		pick func() []int
	}{
		{"no change", func() []int { return nil }},
		{"1%, in whole titles", func() (picked []int) {
			for i, from := 0, random.IntN(episodes); i < episodes/100; i++ {
				picked = append(picked, (from+i)%episodes)
			}
			return picked
		}},
		{"1%, scattered", func() []int { return random.Perm(episodes)[:episodes/100] }},
	} {
		var runs []figures
		var picked []int
		for range l.Rounds {
			picked, serial = change.pick(), serial+1
			if err := l.viewAgain(ctx, s, srv, picked, serial); err != nil {
				return err
			}
			f, err := export(len(picked), since...)
			if err != nil {
				return err
			}
			runs = append(runs, f)
		}
		slices.SortFunc(runs, func(a, b figures) int { return int(a.rate - b.rate) })
		report(change.name, len(picked), runs[len(runs)/2])
	}
	return nil
}

// viewAgain gives some episodes views that are dated now.
func (l *lab) viewAgain(ctx context.Context, s *store, srv *server, episodes []int, by int) error {
	if len(episodes) == 0 {
		return nil
	}
	text, file := []byte("service_id,content_id,episode_id,view_count,at\n"), filepath.Join(l.dir, "changes.csv")
	for _, episode := range episodes {
		key := s.site.key(episode)
		text = fmt.Appendf(text, "%s,%s,%s,%d,%s\n", service, key.Content, key.Episode, by, time.Now().UTC().Format(time.RFC3339))
	}
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return err
	}
	_, err := transfer(ctx, s.program, srv, new(lineCount), "import", file)
	return err
}
