package storetest

import (
	"fmt"
	"slices"
	"time"

	"viewcount/views"
	"viewcount/views/ranking"
)

const day = 24 * time.Hour

func history(s *Site) {
	t, midnight := s.T, s.Now().UTC().Truncate(day).Add(-5*day)
	at := func(d time.Duration) *time.Time { return new(midnight.Add(d)) }
	// India's midnight is 18:30 UTC, and Nepal's is 18:15.
	s.add("c", "1", 1, at(18*time.Hour+14*time.Minute))
	s.add("c", "1", 10, at(18*time.Hour+29*time.Minute))
	s.add("c", "1", 100, at(18*time.Hour+30*time.Minute))
	s.add("c", "2", 1000, at(day))
	s.add("c", "2", -1, at(day+time.Minute))
	s.add("other", "1", 5, at(day))

	from, to := *at(12 * time.Hour), *at(36 * time.Hour)
	Equal(t, "UTC days", s.chart("c", "", from, to, views.Daily, "UTC"), []int64{111, 999})
	Equal(t, "Indian days", s.chart("c", "", from, to, views.Daily, "Asia/Kolkata"), []int64{11, 1099})
	Equal(t, "Nepali days", s.chart("c", "1", from, to, views.Daily, "Asia/Kathmandu"), []int64{1, 110})
	Equal(t, "UTC hours", s.chart("c", "1", *at(17 * time.Hour), *at(20 * time.Hour), views.Hourly, "UTC"), []int64{0, 111, 0})
	Equal(t, "Indian hours", s.chart("c", "1", *at(18 * time.Hour), *at(19 * time.Hour), views.Hourly, "Asia/Kolkata"), []int64{11, 100})
	Equal(t, "a range that ends where views begin", s.chart("c", "2", midnight, *at(day), views.Daily, "UTC"), []int64{0})
	Equal(t, "the future", s.chart("c", "", *at(10 * day), *at(12 * day), views.Daily, "UTC"), []int64{0, 0})
	Equal(t, "a year", len(s.chart("c", "", *at(-360 * day), *at(5 * day), views.Daily, "UTC")), 365)

	s.add("c", "1", -7, nil)
	Equal(t, "history adds up to the count", s.Dated("c", "1"), s.Count("c", "1"))
	future := s.View("c", "1")
	future.At = new(s.Now().Add(time.Minute))
	s.Expect(future, views.BadInput)
}

func spans(s *Site) {
	for _, k := range []views.Key{key("a", "1"), key("a", "2"), key("b", "1"), key("b", "10"), key("b", "2"), key("c", "1")} {
		s.add(k.Content, k.Episode, 1, new(s.Now().Add(-day)))
	}
	hour := views.SlotOf(s.Now().Add(-day)).Hour()
	read := func(span views.Span, from, to views.Hour) (found []string) {
		Equal(s.T, "the error", s.Store.History(s.T.Context(), s.Service, span, from, to, func(k views.Key, h views.Hour, q views.Quarters) {
			found = append(found, fmt.Sprintf("%s/%s@%d=%d", k.Content, k.Episode, h-hour, q.Sum()))
		}), nil)
		slices.Sort(found)
		return found
	}
	Equal(s.T, "a span", read(views.Span{Low: key("a", "2"), High: key("b", "1")}, hour-30, hour+30), []string{"a/2@0=1", "b/1@0=1"})
	Equal(s.T, "every key", len(read(views.Span{}, hour, hour+1)), 6)
	Equal(s.T, "the hours before", len(read(views.Span{}, hour-30, hour)), 0)
	Equal(s.T, "the hours after", len(read(views.Span{}, hour+1, hour+30)), 0)
}

func (s *Site) top(period views.Period, content string) (contents, episodes string) {
	req := ranking.Request{Service: s.Service, Period: period, TimeZone: "UTC", Content: content, First: ranking.MaxFirst}
	page := must(s.Rankings.TopContents(s.T.Context(), req))(s.T)
	if age := s.Now().Sub(page.AsOf); age < 0 || age > time.Minute {
		s.T.Fatalf("the ranking is %s old", age)
	}
	for _, c := range page.Entries {
		contents += fmt.Sprintf("%s=%d ", c.Content, c.Views)
	}
	for _, c := range must(s.Rankings.TopEpisodes(s.T.Context(), req))(s.T).Entries {
		episodes += fmt.Sprintf("%s/%s=%d ", c.Content, c.Episode, c.Views)
	}
	return contents, episodes
}

func rankings(s *Site) {
	s.Advance(s.Now().Truncate(time.Hour).Add(time.Hour + 55*time.Minute).Sub(s.Now()))
	ago := func(hours int) *time.Time { return new(s.Now().Add(time.Duration(-hours) * time.Hour)) }
	s.add("b", "1", 5, nil)
	s.add("a", "2", 2, ago(3))
	s.add("a", "1", 3, ago(23))
	s.add("week", "1", 50, ago(24))
	s.add("month", "1", 500, ago(7*24))
	s.add("old", "1", 5000, ago(30*24))
	s.add("below zero", "1", -1, nil)
	expect := func(period views.Period, content, wantContents, wantEpisodes string) {
		s.T.Helper()
		contents, episodes := s.top(period, content)
		Equal(s.T, string(period), []string{contents, episodes}, []string{wantContents, wantEpisodes})
	}
	expect(views.Last24Hours, "", "a=5 b=5 ", "b/1=5 a/1=3 a/2=2 ")
	expect(views.Last7Days, "a", "week=50 a=5 b=5 ", "a/1=3 a/2=2 ")
	expect(views.Last30Days, "none", "month=500 week=50 a=5 b=5 ", "")
	expect(views.AllTime, "old", "old=5000 month=500 week=50 a=5 b=5 ", "old/1=5000 ")

	s.add("a", "2", 10, nil)
	s.add("late", "1", 70, ago(5))
	s.Advance(time.Minute)
	expect(views.Last24Hours, "a", "late=70 a=15 b=5 ", "a/2=12 a/1=3 ")
	s.Advance(5 * time.Minute) // into the next hour, and the oldest drops off
	expect(views.Last24Hours, "a", "late=70 a=12 b=5 ", "a/2=12 ")
}

func retention(s *Site) {
	old, kept := s.Now().Add(-50*day), s.Now().Add(-30*day)
	s.add("c", "1", 1, &old)
	s.add("c", "1", 10, &kept)
	Equal(s.T, "history before the limit moves", s.Dated("c", "1"), 11)

	for _, s.days = range []int{40, 400} { // a longer setting does not bring it back
		s.Restart()
		Equal(s.T, "history", []int64{s.Dated("c", "1"), s.Dated("c", "")}, []int64{10, 10})
		Equal(s.T, "the count", s.Count("c", "1"), 11)
		view := s.View("c", "1")
		view.At = &old
		s.Expect(view, views.BadInput)
	}
}
