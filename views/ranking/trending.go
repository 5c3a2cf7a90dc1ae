package ranking

import (
	"cmp"
	"slices"

	"viewcount/views"
)

const (
	// A content's usual day is the mean of the usualDays before the last 24 hours.
	usualDays = 7
	// damping is added to the usual day before dividing by it, so that a few views make no large ratio.
	damping = 100
	// minRise is the fewest views above its usual day that make a content trend.
	minRise = 10
)

func (f *refresh) trending(from, to views.Slot, depth int) ([]views.Count, error) {
	recent, err := f.period(views.ByContent, from, to, every)
	if err != nil {
		return nil, err
	}
	earlier, err := f.period(views.ByContent, from-usualDays*views.SlotsPerDay, from, every)
	if err != nil {
		return nil, err
	}
	week, scores := earlier.ceilings(), map[string]float64{}
	var rising []views.Count
	for h, c := range recent.ceilings() {
		usual := float64(max(week[h].Views, 0)) / usualDays
		if rise := float64(c.Views) - usual; rise >= minRise {
			scores[c.Content], rising = rise/(usual+damping), append(rising, c.Count)
		}
	}
	slices.SortFunc(rising, func(a, b views.Count) int {
		return cmp.Or(cmp.Compare(scores[b.Content], scores[a.Content]), byRank(a, b))
	})
	return rising[:min(len(rising), depth)], nil
}
