package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/unicode/norm"
)

// absent reports whether a cell is how a database, a spreadsheet or a program writes no value.
func absent(cell string) bool {
	if len(cell) > len("0000-00-00 00:00:00.000000000") {
		return false
	}
	switch cell = strings.ToLower(strings.Trim(cell, " \u00a0()<>[]#")); cell {
	case "", "null", `\n`, "nil", "none", "na", "n/a", "n.a.", "nan", "nat", "undefined", "unknown", "not set", "blank", "empty", "missing",
		"-", "--", "–", "—", ".", "?", "없음":
		return true
	}
	return strings.HasPrefix(cell, "0000-00-00") && strings.Trim(cell, "0-:. tz") == ""
}

// at returns a date in Unix seconds: 0 if there is none, or if it is before 1970.
func (d Dialect) at(cell string) (int64, error) {
	// Undoing cqlsh's escapes leaves N of \N.
	if cell = strings.TrimSpace(cell); absent(cell) || d.Cqlsh && cell == "N" {
		return 0, nil
	}
	t, err := ParseTime(cell, d.Zone)
	if errors.Is(err, errNoDate) && longPeriod.MatchString(cell) {
		err = errors.New("is no day, but may be a week, a month, a quarter or a year; delete the row if others hold its views, and otherwise write its first day, as in 2026-03-01")
	}
	if err != nil {
		return 0, fmt.Errorf("at %.80q %w", cell, err)
	}
	return max(t.Unix(), 0), nil
}

var errNoDate = errors.New("is not a date with the year first; write it as 2026-03-01 or 2026-03-01T09:00:00Z, since day and month come in either order elsewhere")

// ParseTime reads a time with the year first, to the second. One that names no zone is read in zone,
// and refused if that is nil. A day, week or month means its start. An error reads on from the text.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t.Truncate(time.Second), nil
	}
	day, rest, ok := cutDay(norm.NFKC.String(text))
	if !ok {
		return day, errNoDate
	}
	clock, rest, hasClock := cutClock(rest)
	wall := day.Add(clock)
	switch rest = strings.TrimSpace(rest); {
	case rest == "":
		return local(wall, hasClock, zone)
	case zoneName.MatchString(rest):
		named, err := time.LoadLocation(strings.Trim(rest, "[]"))
		if err != nil {
			return wall, fmt.Errorf("names an unknown time zone: %w", err)
		}
		return local(wall, hasClock, named)
	}
	// After a day alone, -09 could as well be an hour.
	if offset, ok := parseOffset(rest); ok && (hasClock || rest[0] != '-') {
		return wall.Add(-offset), nil
	}
	if abbreviation.MatchString(rest) {
		return abbreviated(wall, strings.Trim(rest, "()"), zone)
	}
	return wall, errNoDate
}

var (
	calendarDay = regexp.MustCompile(`^(\d{4}) ?[-/. 년年] ?(\d\d?|[A-Za-z]{3,9}) ?[-/. 월月] ?(\d\d?)(?: ?[.일日])?(?: ?\(\pL{1,3}\))?`)
	compactDay  = regexp.MustCompile(`^((?:19|20)\d\d)(\d\d)(\d\d)`)
	// A dot is not among a month's separators, since a spreadsheet turns 2026.10 into 2026.1.
	wholeMonth = regexp.MustCompile(`^(\d{4})(?:[-/]| ?[년年] ?)(\d\d?|[A-Za-z]{3,9}) ?[월月]?()$`)
	weekDay    = regexp.MustCompile(`^(\d{4})-?W(\d\d)(?:-?([1-7]))?`)
	ordinalDay = regexp.MustCompile(`^\d{4}-\d{3}`)
)

// cutDay returns the midnight, as if in UTC, of the day that text starts with.
func cutDay(text string) (day time.Time, rest string, ok bool) {
	for _, form := range []*regexp.Regexp{calendarDay, compactDay, wholeMonth} {
		if m := form.FindStringSubmatch(text); m != nil {
			for _, layout := range []string{"2006 1 2", "2006 Jan 2", "2006 January 2"} {
				if day, err := time.Parse(layout, m[1]+" "+m[2]+" "+cmp.Or(m[3], "1")); err == nil {
					rest = text[len(m[0]):]
					return day, rest, form == compactDay || rest == "" || rest[0] < '0' || rest[0] > '9'
				}
			}
		}
	}
	if m := weekDay.FindStringSubmatch(text); m != nil {
		fourth := time.Date(number(m[1]), time.January, 4, 0, 0, 0, 0, time.UTC) // always in week 1
		day = fourth.AddDate(0, 0, 7*(number(m[2])-1)+max(number(m[3]), 1)-1-int(fourth.Weekday()+6)%7)
		_, week := day.ISOWeek()
		return day, text[len(m[0]):], week == number(m[2])
	}
	ordinal := ordinalDay.FindString(text)
	day, err := time.Parse("2006-002", ordinal)
	return day, text[len(ordinal):], err == nil
}

const halfOfDay = `(?:([ap])\.?m\b\.?|(오전|午前|上午)|(오후|午後|下午))`

var (
	clockTime = regexp.MustCompile(`(?i)^[t_, ]* ?` + halfOfDay + `? ?(\d\d?)` +
		`(?:(?:[:.]|[h시時时] ?)(\d\d?)(?:(?:[:.]|[분分] ?)(\d\d?)(?:[.,:]\d+)?[초秒]?|[분分])?|(\d\d)(?:(\d\d)(?:[.,]\d+)?)?|[h시時时])? ?` + halfOfDay + `?`)
	// What follows an offset repeats it: Go adds its name and a monotonic reading, and Java its zone.
	utcOffset = regexp.MustCompile(`(?i)^\(?(z|utc?|gmt)? ?(?:([-+−])(\d\d?):?(\d\d)?)?\)?` +
		`( ?\[[\w/+:-]+\]| \(?[a-z][\w/ ]+\)?| [-+]\d{2,4})?(?: m=[-+][\d.]+)?$`)
	zoneName     = regexp.MustCompile(`^\[?[A-Za-z]+(/[\w+-]+)+\]?$`)
	abbreviation = regexp.MustCompile(`^\(?[A-Z]{3,5}\)?$`)
)

// cutClock returns the time of day that text starts with. If there is none, rest is all of text.
func cutClock(text string) (clock time.Duration, rest string, ok bool) {
	m := clockTime.FindStringSubmatch(text)
	if m == nil {
		return 0, text, false
	}
	hour, minute, second := number(m[4]), number(m[5]+m[7]), number(m[6]+m[8])
	letter := strings.ToLower(m[1] + m[9])
	am, pm := letter == "a" || m[2]+m[10] != "", letter == "p" || m[3]+m[11] != ""
	switch {
	case minute > 59, second > 60, hour > 24, hour == 24 && minute+second > 0, (am || pm) && hour > 12, len(letter) > 1:
		return 0, text, false
	case am:
		hour %= 12
	case pm:
		hour = hour%12 + 12
	}
	return time.Duration(hour*3600+minute*60+min(second, 59)) * time.Second, text[len(m[0]):], true
}

func parseOffset(text string) (offset time.Duration, ok bool) {
	m := utcOffset.FindStringSubmatch(text)
	if m == nil || m[2] == "" && (m[1] == "" || m[5] != "" && !strings.Contains(m[5], "UTC")) || number(m[3]) > 24 || number(m[4]) > 60 {
		return 0, false
	}
	if offset = time.Duration(number(m[3])*60+number(m[4])) * time.Minute; m[2] != "+" {
		offset = -offset
	}
	return offset, true
}

// number reads a few digits, or 0 for none.
func number(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}

// abbreviated reads a zone's short name only if zone went by it, since CST and IST are three zones each.
func abbreviated(wall time.Time, name string, zone *time.Location) (time.Time, error) {
	for _, shift := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		if zone == nil {
			break
		}
		if t, fits := withOffsetOf(wall, shift, zone); fits && t.In(zone).Format("MST") == name {
			return t, nil
		}
	}
	return wall, fmt.Errorf("ends in %s, and such short names are not unique; pass the zone that it stands for as --time-zone, such as Asia/Seoul", name)
}

// local returns the instant at which the zone's clocks showed wall, or at which that day began.
func local(wall time.Time, hasClock bool, zone *time.Location) (time.Time, error) {
	if zone == nil {
		return wall, errors.New("names no time zone; pass --time-zone, such as UTC or Asia/Seoul")
	}
	// Try the offsets of a day earlier and of a day later, in case the clocks changed in between.
	before, beforeFits := withOffsetOf(wall, -24*time.Hour, zone)
	after, afterFits := withOffsetOf(wall, 24*time.Hour, zone)
	switch {
	case afterFits && !beforeFits:
		return after, nil
	case hasClock && !beforeFits:
		return wall, fmt.Errorf("never happened in %s, whose clocks skipped it; add its offset, such as +01:00", zone)
	case hasClock && afterFits && !before.Equal(after):
		return wall, fmt.Errorf("happened twice in %s, whose clocks went back; add its offset, such as +01:00", zone)
	}
	return before, nil
}

// withOffsetOf reads wall with the offset that zone had a shift away, and says whether it held then too.
func withOffsetOf(wall time.Time, shift time.Duration, zone *time.Location) (t time.Time, fits bool) {
	_, offset := wall.Add(shift).In(zone).Zone()
	t = wall.Add(-time.Duration(offset) * time.Second)
	_, actual := t.In(zone).Zone()
	return t, actual == offset
}
