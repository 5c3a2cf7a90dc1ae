package storetest

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"viewcount/views"
	"viewcount/views/ranking"
)

var (
	periods = []views.Period{
		views.Last24Hours, views.Last7Days, views.Last30Days, views.AllTime,
		views.Today, views.Yesterday, views.ThisWeek, views.LastWeek, views.ThisMonth, views.LastMonth,
	}
	zones = []string{"UTC", "Asia/Seoul", "Asia/Kathmandu", "America/St_Johns", "Pacific/Kiritimati", "Pacific/Pago_Pago"}
)

// A rankingModel ranks by going through every write.
type rankingModel struct {
	log    []logged
	hidden map[string]bool
}

// periodsAgo says how many periods before the one asked for t lies.
func periodsAgo(t, now time.Time, period views.Period, zone *time.Location) int {
	if hours := int(period.Hours()); hours != 0 {
		return int(now.Unix()/3600-t.Unix()/3600) / hours
	}
	number := func(t time.Time) int {
		t = t.In(zone)
		_, offset := t.Zone()
		days := int(t.Unix()+int64(offset)) / 86400
		switch period {
		case views.Today, views.Yesterday:
			return days
		case views.ThisWeek, views.LastWeek:
			return (days + 3) / 7 // 1970 began on a Thursday
		case views.ThisMonth, views.LastMonth:
			return t.Year()*12 + int(t.Month())
		default:
			return 0
		}
	}
	if period == views.Yesterday || period == views.LastWeek || period == views.LastMonth {
		return number(now) - number(t) - 1
	}
	return number(now) - number(t)
}

func (m *rankingModel) page(req ranking.Request, byEpisode bool, now time.Time, zone *time.Location) (page []ranking.Entry) {
	rank := func(ago int) (sums map[views.Key]int64, order []views.Key) {
		sums = map[views.Key]int64{}
		for _, w := range m.log {
			if !byEpisode {
				w.Episode = ""
			}
			if !m.hidden[w.Content] && (req.Among == nil || slices.Contains(req.Among, w.Content)) &&
				cmp.Or(req.Content, w.Content) == w.Content && periodsAgo(w.at, now, req.Period, zone) == ago {
				sums[w.Key] += w.by
			}
		}
		order = slices.DeleteFunc(slices.Collect(maps.Keys(sums)), func(k views.Key) bool { return sums[k] <= 0 })
		slices.SortFunc(order, func(a, b views.Key) int { return cmp.Or(cmp.Compare(sums[b], sums[a]), a.Compare(b)) })
		return sums, order
	}
	sums, order := rank(0)
	previousSums, previousOrder := rank(1)
	for i := req.Offset; i < min(len(order), req.Offset+req.First); i++ {
		e := ranking.Entry{Count: views.Count{Key: order[i], Views: sums[order[i]]}, Rank: int32(i + 1)}
		if req.Previous {
			e.PreviousViews, e.PreviousRank = previousSums[e.Key], int32(slices.Index(previousOrder, e.Key)+1)
		}
		page = append(page, e)
	}
	return page
}

// RunRankings makes seeded random writes through one site, and checks after each round that a minute
// later the other's rankings are a plain model's. They may be one site. It sets both clocks.
func RunRankings(writer, reader *Site, seed uint64, rounds int) {
	t, random, m := reader.T, rand.New(rand.NewPCG(seed, 0)), &rankingModel{hidden: map[string]bool{}}
	now := reader.Now().Add(-30 * time.Hour) // no round takes it far past a store's own clock
	wait := func(d time.Duration) {
		now = now.Add(d)
		writer.clock.Store(now.UnixNano())
		reader.clock.Store(now.UnixNano())
	}
	content := func() string { return fmt.Sprint("c", random.IntN(40)) }
	anyWrite := func(within time.Duration, most int64) logged {
		return logged{key(content(), fmt.Sprint(random.IntN(12))), 1 + random.Int64N(most), now.Add(-time.Duration(random.Int64N(int64(within))))}
	}
	write := func(n int, next func() logged) {
		var list []views.View
		for range n {
			w := next()
			m.log = append(m.log, w)
			list = append(list, views.View{Service: reader.Service, Key: w.Key, By: max(w.by, -w.by), Subtract: w.by < 0, At: &w.at})
		}
		Equal(t, "the answers", slices.Compact(writer.Send(list...)), []string{string(views.Counted)})
	}
	anyRequest := func(period views.Period) ranking.Request {
		req := ranking.Request{Service: reader.Service, Period: period, TimeZone: zones[random.IntN(len(zones))], First: ranking.MaxFirst, Previous: random.IntN(2) == 0}
		switch random.IntN(6) {
		case 0:
			req.Among = []string{content(), content(), content(), content(), "unknown"}
		case 1:
			req.Content = content()
		case 2:
			req.Offset = random.IntN(150)
		}
		return req
	}
	check := func(round int, req ranking.Request) {
		zone := must(time.LoadLocation(req.TimeZone))(t)
		what := fmt.Sprintf("round %d, at %s, %+v", round, now, req)
		episodes := must(reader.Rankings.TopEpisodes(t.Context(), req))(t)
		Equal(t, what+": episodes", append([]ranking.Entry(nil), episodes.Entries...), m.page(req, true, now, zone))
		req.Content = ""
		contents := must(reader.Rankings.TopContents(t.Context(), req))(t)
		Equal(t, what+": contents", append([]ranking.Entry(nil), contents.Entries...), m.page(req, false, now, zone))
		Equal(t, what+": asOf", []bool{episodes.AsOf.Equal(now), contents.AsOf.Equal(now)}, []bool{true, true})
	}

	wait(0)
	write(60, func() logged { return anyWrite(62*day, 50) })
	write(400, func() logged { return anyWrite(2*day, 50) })
	// These are asked in every round, so that what is kept of them has to follow the writes.
	var followed []ranking.Request
	for _, period := range []views.Period{views.AllTime, views.Last24Hours, views.ThisWeek} {
		followed = append(followed, ranking.Request{Service: reader.Service, Period: period, TimeZone: "Asia/Seoul", First: ranking.MaxFirst})
	}
	for round := range rounds {
		write(8, func() logged { return anyWrite(time.Minute, 40) })
		write(3, func() logged { return anyWrite(3*day, 100) })
		write(1, func() logged { return anyWrite(40*day, 100) })
		// Views move to another episode, which leaves the content's total as it was.
		moved := m.log[random.IntN(len(m.log))]
		write(2, func() logged {
			if moved.by = -moved.by; moved.by > 0 {
				moved.Episode += "b"
			}
			return moved
		})
		if round%2 == 1 {
			m.toggleHidden(writer, reader.Service, fmt.Sprint("c", round/4)) // each is hidden, and then shown again
		}
		if wait(time.Minute); round%3 == 2 {
			wait(time.Duration(random.Int64N(int64(150 * time.Hour / time.Duration(max(rounds, 10))))))
		}
		for _, req := range append(followed, anyRequest(periods[round%len(periods)])) {
			check(round, req)
		}
	}
}

// toggleHidden hides a content or shows it again.
func (m *rankingModel) toggleHidden(s *Site, service, content string) {
	old, value := []byte(nil), []byte{1}
	if m.hidden[content] {
		old, value = value, old
	}
	swapped, err := s.Store.SwapEntry(s.T.Context(), views.HiddenSet(service), content, old, value)
	Equal(s.T, "hiding", must(swapped, err)(s.T), true)
	m.hidden[content] = old == nil
}
