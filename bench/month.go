package main

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"viewcount/views"
)

const (
	monthDays = 30
	// The featured content lies outside the site's grid.
	featured         = "featured"
	featuredEpisodes = 500
	featuredAtOnce   = 10
)

// A month is generated history, and the replies that it must give.
type month struct {
	now      time.Time
	episodes map[views.Key]int64
	// These are of the featured content, and of its first episode.
	contentDays, episodeDays map[views.Day]int64
}

func newMonth() *month {
	return &month{time.Now(), map[views.Key]int64{}, map[views.Day]int64{}, map[views.Day]int64{}}
}

// rows gives each of the site's episodes views in density quarter hours, and the featured content
// and its first episode views in all of them. Each call yields the same rows.
func (m *month) rows(s *site, density int) iter.Seq[row] {
	return func(yield func(row) bool) {
		clear(m.episodes)
		clear(m.contentDays)
		clear(m.episodeDays)
		// It starts an hour into the ranking's period, so the ranking holds when the hour turns.
		end := views.SlotOf(m.now)
		first := (end.Hour() - monthDays*24 + 2).Slot(0)
		dated := func(r row, slot views.Slot) bool {
			r.at = slot.Time()
			m.episodes[views.Key{Content: r.content, Episode: r.episode}] += r.views
			return yield(r)
		}
		random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // Not a secret.
		for i := range len(s.episodes) * density {
			if !dated(s.add(i/density, 1+random.Int64N(100)), first+views.Slot(random.Int32N(int32(end-first)))) {
				return
			}
		}
		for slot := first; slot < end; slot++ {
			for i := range featuredAtOnce {
				r := row{content: featured, episode: episodeID(0), views: 1 + random.Int64N(10)}
				if i == 0 {
					m.episodeDays[slot.Hour().Day()] += r.views
				} else {
					r.episode = episodeID(1 + (int(slot)*featuredAtOnce+i)%(featuredEpisodes-1))
				}
				m.contentDays[slot.Hour().Day()] += r.views
				if !dated(r, slot) {
					return
				}
			}
		}
	}
}

func (m *month) ranking() workload {
	keys := slices.SortedFunc(maps.Keys(m.episodes), func(a, b views.Key) int {
		return cmp.Or(cmp.Compare(m.episodes[b], m.episodes[a]), a.Compare(b))
	})
	var entries []string
	for _, key := range keys[:pageSize] {
		entries = append(entries, fmt.Sprintf(`{"views":%d,"episode":{"contentId":%q,"episodeId":%q}}`, m.episodes[key], key.Content, key.Episode))
	}
	return always("ranking", "the top 50 episodes of the last 30 days", fixed{
		opening("query Top($serviceId: ID!, $first: Int!) { topEpisodes(serviceId: $serviceId, period: LAST_30_DAYS, first: $first) "+
			"{ entries { views episode { contentId episodeId } } } }") + fmt.Sprintf(`"first":%d}}`, pageSize),
		`{"data":{"topEpisodes":{"entries":[` + strings.Join(entries, ",") + `]}}}`,
	})
}

// chart asks a field, content or episode, for the last 30 UTC days.
func (m *month) chart(field, moreArguments string, days map[views.Day]int64) workload {
	midnight := func(day views.Day) string { return day.Hour().Slot(0).Time().Format(time.RFC3339) }
	end := views.DayOf(m.now) + 1
	var intervals []string
	for day := end - monthDays; day < end; day++ {
		intervals = append(intervals, fmt.Sprintf(`{"start":%q,"views":%d}`, midnight(day), days[day]))
	}
	return always(field+"-chart", "30 days of the featured "+field+", by day", fixed{
		opening("query Chart($serviceId: ID!, $contentId: ID!, $from: Time!, $to: Time!) { "+field+
			"(serviceId: $serviceId, contentId: $contentId"+moreArguments+") { history(from: $from, to: $to) { start views } } }") +
			fmt.Sprintf(`"contentId":%q,"from":%q,"to":%q}}`, featured, midnight(end-monthDays), midnight(end)),
		`{"data":{"` + field + `":{"history":[` + strings.Join(intervals, ",") + `]}}}`,
	})
}

func always(name, about string, f fixed) workload {
	return workload{name, about, func(*site, *rand.Rand) call { return f }}
}
