package cassandra

import (
	"context"
	"slices"
	"sync"

	"viewcount/cassandra/layout"
	"viewcount/views"
)

// episodeHours reads the history that version 1 wrote, which is all on days before until.
func (s *Store) episodeHours(ctx context.Context, service, where string, args []any, from, to views.Hour, until views.Day, yield func(views.Key, views.Hour, views.Quarters)) error {
	first, end := views.DaysOf(from, to)
	var yielding sync.Mutex
	return readAll(ctx, max(int(min(end, until)-first), 0), 4, func(ctx context.Context, i int) error {
		day := first + views.Day(i)
		var hours []int
		for hour := max(from, day.Hour()); hour < min(to, (day+1).Hour()); hour++ {
			hours = append(hours, int(hour))
		}
		rows := s.read(ctx, `SELECT hour, content_id, episode_id, q0, q1, q2, q3 FROM `+s.cfg.name(layout.EpisodeHours)+` WHERE bucket = ? AND hour IN ?`+where,
			append([]any{layout.DayKey(service, day), hours}, args...)...).Iter()
		var key views.Key
		var q views.Quarters
		for hour := int32(0); rows.Scan(&hour, &key.Content, &key.Episode, &q[0], &q[1], &q[2], &q[3]); {
			yielding.Lock()
			yield(key, views.Hour(hour), q)
			yielding.Unlock()
		}
		return rows.Close()
	})
}

// contentHours is episodeHours for whole contents. It may also yield other hours of the same days.
func (s *Store) contentHours(ctx context.Context, service, where string, args []any, from, to views.Hour, until views.Day, yield func(views.Key, views.Hour, views.Quarters)) error {
	var buckets []string
	for day, end := views.DaysOf(from, to); day < min(end, until); day++ {
		buckets = append(buckets, layout.DayKey(service, day))
	}
	var yielding sync.Mutex
	return inChunks(buckets, func(chunk []string) error {
		rows := s.read(ctx, `SELECT content_id, hour, q0, q1, q2, q3 FROM `+s.cfg.name(layout.ContentHours)+` WHERE bucket IN ?`+where, append([]any{chunk}, args...)...).Iter()
		yielding.Lock()
		defer yielding.Unlock()
		var key views.Key
		var q views.Quarters
		for hour := int32(0); rows.Scan(&key.Content, &hour, &q[0], &q[1], &q[2], &q[3]); {
			yield(key, views.Hour(hour), q)
		}
		return rows.Close()
	})
}

// sumHours is Sums over the history that version 1 wrote.
func (s *Store) sumHours(ctx context.Context, service string, of views.Selection, in views.Intervals, until views.Day, yield func(views.Key, int, int64)) error {
	from, to := in.Hours()
	read := s.episodeHours
	// A few hours of all contents are a slice of the episodes' table, and whole days of the contents'.
	if of.Grain != views.ByEpisode && (of.Contents != nil || to-from > 3) {
		read = s.contentHours
	}
	split := func(key views.Key, hour views.Hour, q views.Quarters) {
		switch of.Grain {
		case views.ByService:
			key = views.Key{}
		case views.ByContent:
			key.Episode = ""
		case views.ByEpisode:
		}
		in.Split(hour.Slot(0), q[:], func(i int, n int64) { yield(key, i, n) })
	}
	if of.Contents == nil {
		where, args := spanFilter(of.Span)
		return read(ctx, service, where, args, from, to, until, split)
	}
	for contents := range slices.Chunk(of.Contents, keysPerQuery) {
		where, args := ` AND content_id IN ?`, []any{contents}
		if of.Episodes != nil {
			where, args = where+` AND episode_id IN ?`, append(args, of.Episodes)
		}
		if err := read(ctx, service, where, args, from, to, until, split); err != nil {
			return err
		}
	}
	return nil
}
