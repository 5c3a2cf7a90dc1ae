package transfer

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A report may hold each view by day, again by month and again in total. Its sums need not agree, since the
// days are often kept for less long. So a column is refused whose kinds of period reach into each other.

var (
	// Six digits are a month or a week.
	longPeriod = regexp.MustCompile(`(?i)^((?:19|20)\d\d)(?:(\d\d)|[-/ ]?(q[1-4]|h[12]))?[년年]?$`)
	grainWord  = regexp.MustCompile(`(?i)^(?:(hour|week|month|quarter|year)(?:s|ly)?|(da)(?:ys?|ily))$`)
	grainName  = regexp.MustCompile(`(?i)granularity|grain|resolution|period`)
)

// A period is the time [from, to) of one cell, or all that the cells of one kind span.
type period struct {
	kind     string
	from, to time.Time
	isDate   bool
	// The first cell of the kind.
	cell string
	line int
}

// periodOf ignores zones and times of day. A word such as "week" counts only in a column that is named for times.
func periodOf(cell string, named bool) (p period, ok bool) {
	if len(cell) >= len(time.DateOnly) { // the commonest cell, without the patterns
		if day, err := time.Parse(time.DateOnly, cell[:10]); err == nil {
			return period{kind: "day", from: day, to: day.AddDate(0, 0, 1), isDate: true}, true
		}
	}
	day, _, isDate := cutDay(cell)
	p = period{from: day, isDate: isDate && day.Year() >= 1990 && day.Year() < 2100}
	switch m := longPeriod.FindStringSubmatch(cell); {
	case m != nil:
		// The whole year stands for any part of it, which errs towards asking.
		year := time.Date(number(m[1]), time.January, 1, 0, 0, 0, 0, time.UTC)
		p.kind, p.from, p.to = fmt.Sprint("part of a year ", len(m[2]), strings.ToLower(m[3] + " ")[0]), year, year.AddDate(1, 0, 0)
	case p.isDate && wholeMonth.MatchString(cell):
		p.kind, p.to = "month", day.AddDate(0, 1, 0)
	case p.isDate && weekDay.MatchString(cell) && weekDay.FindStringSubmatch(cell)[3] == "":
		p.kind, p.to = "week", day.AddDate(0, 0, 7)
	case p.isDate:
		p.kind, p.to = "day", day.AddDate(0, 0, 1)
	case otherDate.MatchString(cell):
		p.kind, p.isDate, p.from, p.to = "other date", true, time.Time{}, endOfTime()
		if !otherMonth.MatchString(cell) {
			p.kind = "day"
		}
	case saysTotal(cell) || named && allTime.MatchString(cell):
		p.kind, p.to = "total", endOfTime()
	case named && grainWord.MatchString(cell):
		p.kind, p.to = "every "+strings.ToLower(grainWord.ReplaceAllString(cell, "$1$2")), endOfTime()
	}
	return p, p.kind != ""
}

var (
	otherMonth = regexp.MustCompile(`^\pL+\.?[- ]\d{4}$`)
	allTime    = regexp.MustCompile(`(?i)^(all([ _-]?time)?|lifetime)$`)
)

func endOfTime() time.Time { return time.Unix(1<<40, 0) }

func (c *timeColumn) add(p period, cell string, line int) {
	c.dated = c.dated || p.isDate
	all := c.periods[p.kind]
	if all == nil {
		c.periods[p.kind] = &period{from: p.from, to: p.to, cell: cell, line: line}
		return
	}
	if p.from.Before(all.from) {
		all.from = p.from
	}
	if p.to.After(all.to) {
		all.to = p.to
	}
}

// mixedPeriods refuses a file, read to its end, whose rows may hold the same views by periods of several lengths.
func (r *reader) mixedPeriods() error {
	for _, c := range r.watch {
		kinds := slices.SortedFunc(maps.Values(c.periods), func(a, b *period) int { return cmp.Compare(a.line, b.line) })
		for i, b := range kinds {
			for _, a := range kinds[:i] {
				if a.from.Before(b.to) && b.from.Before(a.to) && (c.named || c.dated) {
					return fmt.Errorf("line %d: %.80q and, on line %d, %.80q are periods of different lengths, so the file may hold a view several times, as by day, by month and in total. "+
						"Delete every row whose views others hold too. Pass --allow-totals only if no view is in two rows", b.line, b.cell, a.line, a.cell)
				}
			}
		}
	}
	return nil
}
