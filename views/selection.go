package views

import "slices"

// A Grain is what a sum of history is taken over.
type Grain int

// A sum's key has only the ids that its grain needs.
const (
	ByEpisode Grain = iota + 1
	ByContent
	ByService
)

// A Selection is a part of a service's history.
type Selection struct {
	Grain Grain
	// Contents, which hold no repeats, confine it. Nil is every content, and ByService takes no other.
	Contents []string
	// Episodes, which hold no repeats, confine ByEpisode to those of each of the Contents. Nil is all.
	Episodes []string
	// Span confines ByEpisode, in place of Contents.
	Span Span
}

// Select returns the selection of one episode, of one content if the key has no episode id, or of the
// whole service if it is zero.
func Select(key Key) Selection {
	switch {
	case key.Content == "":
		return Selection{Grain: ByService}
	case key.Episode == "":
		return Selection{Grain: ByContent, Contents: []string{key.Content}}
	default:
		return Selection{Grain: ByEpisode, Contents: []string{key.Content}, Episodes: []string{key.Episode}}
	}
}

// Intervals are two or more slots in ascending order. Interval i runs from slot i up to slot i+1, and
// is empty if those are equal.
type Intervals []Slot

// EachSlot returns an interval for each slot in [from, to).
func EachSlot(from, to Slot) Intervals {
	in := make(Intervals, to-from+1)
	for i := range in {
		in[i] = from + Slot(i)
	}
	return in
}

// Hours returns the hours [from, to) that the intervals overlap.
func (in Intervals) Hours() (from, to Hour) {
	if in[0] == in[len(in)-1] {
		return 0, 0
	}
	return in[0].Hour(), (in[len(in)-1] - 1).Hour() + 1
}

// Days returns the days [from, to) that the intervals overlap.
func (in Intervals) Days() (from, to Day) { return DaysOf(in.Hours()) }

// DaysOf returns the days [first, end) that the hours [from, to) overlap.
func DaysOf(from, to Hour) (first, end Day) {
	if from >= to {
		return 0, 0
	}
	return from.Day(), (to - 1).Day() + 1
}

// Clamp returns the same intervals with whatever is outside [from, to) cut off.
func (in Intervals) Clamp(from, to Slot) Intervals {
	cut := make(Intervals, len(in))
	for i, slot := range in {
		cut[i] = max(min(slot, to), from)
	}
	return cut
}

// Split adds up, by interval, the views of consecutive slots that start at first. It yields no 0.
func (in Intervals) Split(first Slot, views []int64, yield func(interval int, views int64)) {
	end := first + Slot(len(views))
	above, _ := slices.BinarySearch(in, first+1)
	for i := max(above-1, 0); i+1 < len(in) && in[i] < end; i++ {
		var sum int64
		for slot := max(in[i], first); slot < min(in[i+1], end); slot++ {
			sum += views[slot-first]
		}
		if sum != 0 {
			yield(i, sum)
		}
	}
}

// SplitHours yields the hours in [from, to) of one day's slots, apart from those that are all 0.
func SplitHours(day Day, slots *[SlotsPerDay]int64, from, to Hour, yield func(Hour, Quarters)) {
	for hour := max(from, day.Hour()); hour < min(to, (day+1).Hour()); hour++ {
		if q := Quarters(slots[hour.Slot(0)-day.Slot():]); q != (Quarters{}) {
			yield(hour, q)
		}
	}
}

// Covers reports whether a change to this key's counter can change what is selected. A key without an
// episode id stands for a content's total.
func (s Selection) Covers(k Key) bool {
	return (s.Contents == nil || slices.Contains(s.Contents, k.Content)) && (k.Episode == "" || s.Episodes == nil || slices.Contains(s.Episodes, k.Episode))
}
