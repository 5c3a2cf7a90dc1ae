package views

import (
	"time"
	_ "time/tzdata" // for hosts with no zone files

	"viewcount/internal/ground/memo"
)

// MaxIntervals is the longest history.
const MaxIntervals = 1000

// An Interval is the views of one step.
type Interval struct {
	Start time.Time
	Views int64
}

// A Step is the length of a history's intervals. The values are part of the API.
type Step string

// The steps.
const (
	Hourly  Step = "HOUR"
	Daily   Step = "DAY"
	Weekly  Step = "WEEK" // from Monday
	Monthly Step = "MONTH"
)

// Duration is the step's length when the clocks do not change, and a month's least.
func (s Step) Duration() time.Duration {
	const day = 24 * time.Hour
	switch s {
	case Hourly:
		return time.Hour
	case Weekly:
		return 7 * day
	case Monthly:
		return 28 * day
	default:
		return day
	}
}

// number tells which step a reading of the clocks falls in. The reading is in seconds since 1970 by those clocks.
func (s Step) number(reading int64) int64 {
	const (
		day = 24 * 3600
		era = 400 * 7 * day // whole weeks, which keep a reading positive so that division rounds down
	)
	switch s {
	case Weekly:
		return (reading + era + 3*day) / (7 * day) // 1970 began on a Thursday
	case Monthly:
		year, month, _ := time.Unix(reading, 0).UTC().Date()
		return int64(year)*12 + int64(month)
	default:
		return (reading + era) / int64(s.Duration()/time.Second)
	}
}

// CheckRange refuses a range of history that is empty or starts too early.
func CheckRange(from, to time.Time) error {
	if from.Unix() < 0 {
		return Errorf(BadInput, "from is before 1970; ask for a later time")
	}
	if !to.After(from) {
		return Errorf(BadInput, "to must be later than from")
	}
	return nil
}

// MaxZoneBytes is longer than any zone's name, so a longer name can be cut to it before it is looked for.
const MaxZoneBytes = 100

// Zones spares each chart the parsing of its zone's rules.
type Zones struct {
	byName *memo.Cache[string, *time.Location]
}

// maxZones is more than there are zones. It bounds their other spellings, such as "Asia//Seoul".
const maxZones = 1000

// NewZones returns an empty cache.
func NewZones() Zones {
	return Zones{memo.New(memo.Options[string, *time.Location]{MaximumSize: maxZones})}
}

// Load returns the zone with an IANA name.
func (z Zones) Load(name string) (*time.Location, error) {
	name = name[:min(len(name), MaxZoneBytes)]
	if zone, ok := z.byName.GetIfPresent(name); ok {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	// Go reads "" as UTC, and the other two as the host's zone.
	if err != nil || name == "" || name == "Local" || name == "localtime" {
		return nil, Errorf(BadInput, "timeZone %.64q is not an IANA time zone; use a name such as \"Asia/Seoul\" or \"UTC\"", name)
	}
	z.byName.Set(name, zone)
	return zone, nil
}

// Boundaries returns the start of every step of zone that overlaps [from, to), then the end
// of the last. It walks slot by slot, so a skipped or repeated midnight needs no special case.
func Boundaries(from, to time.Time, step Step, zone *time.Location) ([]time.Time, error) {
	if err := CheckRange(from, to); err != nil {
		return nil, err
	}
	clock := wallClock{zone: zone, step: step}
	// No change of the clocks has taken more than a day from a week or a month.
	skip := int64(max(step.Duration()-26*time.Hour, 0) / time.Second)
	t := from.Unix() / slotSeconds * slotSeconds
	for clock.err == nil && !clock.starts(t) {
		t -= slotSeconds
	}
	var bounds []time.Time
	for ; clock.err == nil; t += slotSeconds {
		if !clock.starts(t) {
			continue
		}
		bounds = append(bounds, time.Unix(t, 0).In(zone))
		if !bounds[len(bounds)-1].Before(to) {
			break
		}
		if bounds[len(bounds)-1].Year() > 9999 {
			return nil, Errorf(BadInput, "the range reaches the year 10000 in %s, which RFC 3339 cannot write; ask for an earlier time", zone)
		}
		if len(bounds) > MaxIntervals {
			return nil, Errorf(LimitExceeded, "a history has at most %d intervals; shorten the range, or take a longer step", MaxIntervals)
		}
		t += skip
	}
	return bounds, clock.err
}

// A wallClock reads a zone's clocks at Unix times, remembering the span of the last offset.
type wallClock struct {
	zone                 *time.Location
	step                 Step
	offset, since, until int64
	err                  error
}

// starts reports whether an interval starts at t. An hour that the clocks repeat is two intervals.
func (c *wallClock) starts(t int64) bool {
	before, now := c.read(t-slotSeconds), c.read(t)
	return c.step.number(before) != c.step.number(now) || c.step == Hourly && now%3600 == 0
}

func (c *wallClock) read(t int64) int64 {
	if t < c.since || t >= c.until {
		local := time.Unix(t, 0).In(c.zone)
		_, offset := local.Zone()
		_, end := local.ZoneBounds()
		changed := c.until != 0 && int64(offset) != c.offset
		if offset%slotSeconds != 0 || changed && t >= c.until && c.until%slotSeconds != 0 {
			c.err = Errorf(BadInput, "around %s the clocks of %s do not fall on quarter hours of UTC, the grain of stored history; ask for a later range, or another zone", local.Format(time.DateOnly), c.zone)
		}
		c.offset, c.since, c.until = int64(offset), t, end.Unix()
		if end.IsZero() {
			c.until = 1 << 62
		}
	}
	return t + c.offset
}
