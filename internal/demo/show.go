package demo

import (
	"fmt"
	"iter"
	"math"
	"time"

	"viewcount/views"
)

const week = 7 * 24 * time.Hour

// A show releases an episode every week, on the weekday and at the hour of its premiere.
type show struct {
	title    string
	hourly   float64 // roughly its views in an average hour
	premiere time.Time
}

// A service has an audience that lives by one clock.
type service struct {
	id       string
	episodes string // the format of an episode's id
	zone     *time.Location
	peak     float64 // the busiest hour of the day
	shows    []show
	names    string // the format of an episode's name
	// The shows take these groups in turn.
	creators, genres []string
}

// allServices returns the services. Every title is invented.
func allServices() []service {
	seoul, berlin, chicago := time.FixedZone("", 9*3600), time.FixedZone("", 3600), time.FixedZone("", -6*3600)
	on := func(zone *time.Location, month time.Month, day, hour int) time.Time {
		return time.Date(2025, month, day, hour, 0, 0, 0, zone)
	}
	return []service{
		{Service, "ep-%d", seoul, 22, []show{
			{"달빛 심야 세탁소", 1800, on(seoul, 1, 7, 19)},
			{"The Clockwork Heiress", 1480, on(seoul, 3, 6, 19)},
			{"옥탑방 용사의 퇴근길", 1180, on(seoul, 2, 8, 19)},
			{Studio, 860, on(seoul, 6, 2, 19)},
			{"Tea Shop at Dungeon's End", 660, on(seoul, 4, 2, 19)},
			{"고양이 기상청 3팀", 520, on(seoul, 8, 1, 19)},
			{"Paper Lantern Detectives", 380, on(seoul, 5, 4, 19)},
			{rising, 260, on(seoul, 9, 2, 19)},
			{Attacked, 180, on(seoul, 7, 3, 19)},
			{withdrawn, 120, on(seoul, 10, 4, 19)},
		}, "%d화", []string{Creator, "creator:윤도하", "creator:Studio Nabi"}, []string{"genre:drama", "genre:romance", "genre:fantasy", "genre:comedy"}},
		{"video", "part-%d", chicago, 20, []show{
			{"One Pan, No Plan", 1040, on(chicago, 1, 5, 17)},
			{"Tiny Engines Explained", 720, on(chicago, 2, 5, 16)},
			{"Night Trains to Nowhere", 420, on(chicago, 4, 4, 18)},
			{"Fix It With String", 240, on(chicago, 6, 7, 15)},
			{"The Balcony Orchard", 100, on(chicago, 9, 1, 17)},
		}, "Part %d", []string{"creator:Odd Hours", "creator:Workbench Films"}, []string{"genre:home", "genre:science", "genre:travel"}},
		{"podcast", "no-%d", berlin, 9, []show{
			{"Footnotes at Breakfast", 560, on(berlin, 1, 6, 6)},
			{"Maps That Were Wrong", 340, on(berlin, 3, 5, 6)},
			{"Postmortem Tea Party", 200, on(berlin, 5, 2, 7)},
			{"Ask a Lighthouse", 80, on(berlin, 8, 7, 6)},
		}, "No. %d", []string{"creator:Radio Marginalia", "creator:Ilse Brandvold"}, []string{"genre:history", "genre:history", "genre:talk"}},
	}
}

// latest is the number of the last episode that is out at t.
func (s show) latest(t time.Time) int { return int(t.Sub(s.premiere)/week) + 1 }

func (s service) key(of show, episode int) views.Key {
	return views.Key{Content: of.title, Episode: fmt.Sprintf(s.episodes, episode)}
}

// rates yields the views an hour, at t, of each episode that is being watched: the latest few, whose
// release is a spike that fades, and the first, which newcomers start with.
func (s service) rates(t time.Time) iter.Seq2[views.Key, float64] {
	const watched = 4
	return func(yield func(views.Key, float64) bool) {
		awake := s.rhythm(t)
		for _, show := range s.shows {
			since, latest := t.Sub(show.premiere), show.latest(t)
			rate := func(episode int, share float64) bool {
				return yield(s.key(show, episode), show.hourly*awake*share)
			}
			if !rate(1, 0.08) {
				return
			}
			for episode := latest; episode > max(1, latest-watched); episode-- {
				age := (since - time.Duration(episode-1)*week).Hours()
				if !rate(episode, 1.1*math.Exp(-age/20)+0.55*math.Exp(-age/260)) {
					return
				}
			}
		}
	}
}

// rhythm is about 1 on average: high at the peak, low at night, and a little higher at weekends.
func (s service) rhythm(t time.Time) float64 {
	t = t.In(s.zone)
	angle := 2 * math.Pi * (float64(t.Hour()) + float64(t.Minute())/60 - s.peak) / 24
	level := 1 + 0.5*math.Cos(angle+0.5) + 0.22*math.Cos(2*angle)
	if day := t.Weekday(); day == time.Saturday || day == time.Sunday {
		level *= 1.15
	}
	return level
}
