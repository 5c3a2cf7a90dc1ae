package transfer

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"viewcount/views"
)

// A Dialect settles what a file cannot say for itself. The zero Dialect refuses every such doubt.
type Dialect struct {
	// Zone is the time zone of dates that name none.
	Zone *time.Location
	// Thousands reads 1,234 and 1.234 as 1234.
	Thousands bool
	// Verbatim takes spaces round an id, and doubled backslashes, as part of it.
	Verbatim bool
	// Cqlsh undoes the backslash escapes of cqlsh's COPY TO.
	Cqlsh bool
}

// mark keeps what follows it text in a spreadsheet. No id holds a tab, so a mark is never part of
// one, and an id that merely starts with an apostrophe is left alone.
const mark = "'\t"

// escape marks an id that a spreadsheet could run, or that an import would doubt. It looks after
// semicolons too, where a spreadsheet of another locale starts a cell.
func escape(id string) string {
	parts := strings.Split(id, ";")
	for i, part := range parts {
		first, _ := utf8.DecodeRuneInString(strings.TrimLeft(part, `" `))
		if strings.ContainsRune("=+-@＝＋－＠", first) || i == 0 && doubt(id) != "" {
			parts[i] = mark + part
		}
	}
	return strings.Join(parts, ";")
}

// doubt says why an id may not be what its author meant.
func doubt(id string) string {
	switch {
	case strings.TrimSpace(id) != id:
		return "starts or ends with a space; remove the space"
	case strings.Contains(id, `\\`):
		return "has doubled backslashes, which is how cqlsh writes one; pass --cqlsh if it wrote the file"
	}
	return ""
}

func (d Dialect) id(name, cell string, padded bool) (string, error) {
	marked := strings.HasPrefix(cell, mark)
	if padded && !marked && !d.Verbatim {
		cell = strings.TrimSpace(cell)
	}
	id := strings.ReplaceAll(cell, mark, "")
	if d.Cqlsh {
		id = cqlshID(id)
	}
	if !utf8.ValidString(id) {
		return "", fmt.Errorf("%s %.80q is not UTF-8; save the file as \"CSV UTF-8\", or convert it with iconv", name, id)
	}
	if err := views.CheckID(name, id); err != nil {
		return "", err
	}
	if why := doubt(id); why != "" && !marked && !d.Verbatim && !d.Cqlsh {
		return "", fmt.Errorf("%s %#q %s, or pass --verbatim-ids if the id is right", name, id, why)
	}
	return id, nil
}

var (
	// A fraction of three zeros could be a group of thousands, so it is not among these.
	zeroFraction = regexp.MustCompile(`[.,](00?|0{4,})$`)
	grouped      = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}((,\d{3})+|(,\d\d)+,\d{3}|(\.\d{3})+|([\pZ'’]\d{3})+)$`)
	scientific   = regexp.MustCompile(`^[+-]?[\d.,]+[eE][+-]?\d+$`)
)

func (d Dialect) count(cell string) (int64, error) {
	cell = strings.TrimSpace(cell)
	if n, err := strconv.ParseInt(cell, 10, 64); err == nil {
		return n, nil
	}
	digits := zeroFraction.ReplaceAllString(cell, "")
	if grouped.MatchString(digits) {
		if digits == cell && strings.Count(cell, ",")+strings.Count(cell, ".") == 1 && !d.Thousands {
			return 0, fmt.Errorf("view_count %q could be thousands or a fraction; pass --thousands if it is thousands", cell)
		}
		digits = strings.Map(func(r rune) rune {
			if r == '-' || '0' <= r && r <= '9' {
				return r
			}
			return -1
		}, digits)
	}
	n, err := strconv.ParseInt(digits, 10, 64)
	switch {
	case err == nil:
		return n, nil
	case cell == "":
		return 0, errors.New("view_count is empty; write 0 or delete the row")
	case scientific.MatchString(cell):
		return 0, fmt.Errorf("view_count %.80q is in scientific notation, which drops digits; format the column as a whole number and save again", cell)
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("view_count %.80q does not fit in 64 bits", cell)
	}
	return 0, fmt.Errorf("view_count %.80q is not a whole number", cell)
}

// at returns a date in Unix seconds: 0 if there is none, or if it is before 1970.
func (d Dialect) at(cell string) (int64, error) {
	cell = strings.TrimSpace(cell)
	if cell == "" {
		return 0, nil
	}
	t, err := d.time(cell)
	if err != nil {
		return 0, fmt.Errorf("at %.80q %w", cell, err)
	}
	return max(t.Unix(), 0), nil
}

func (d Dialect) time(cell string) (time.Time, error) {
	if t, err := time.Parse(time.RFC3339, cell); err == nil {
		return t, nil
	}
	text := strings.NewReplacer("/", "-", " UTC", "Z", "T", " ", " +", "+", " -", "-").Replace(cell)
	for _, layout := range []string{"2006-1-2 15:04:05", "2006-1-2 15:04", "2006-1-2"} {
		for _, zone := range []string{"Z0700", "Z07:00", "Z07"} {
			if t, err := time.Parse(layout+zone, text); err == nil && strings.Contains(layout, ":") {
				return t, nil
			}
		}
		if wall, err := time.Parse(layout, text); err == nil {
			return d.local(wall, strings.Contains(layout, ":"))
		}
	}
	return time.Time{}, errors.New("is not a date with the year first; write it as 2026-03-01 or 2026-03-01T09:00:00Z, since day and month come in either order elsewhere")
}

// local returns the instant at which the zone's clocks showed wall, or at which that day began.
func (d Dialect) local(wall time.Time, hasClock bool) (time.Time, error) {
	if d.Zone == nil {
		return wall, errors.New("names no time zone; pass --time-zone, such as UTC or Asia/Seoul")
	}
	// Try the offsets of a day earlier and of a day later, in case the clocks changed in between.
	try := func(shift time.Duration) (time.Time, bool) {
		_, offset := wall.Add(shift).In(d.Zone).Zone()
		t := wall.Add(-time.Duration(offset) * time.Second)
		_, actual := t.In(d.Zone).Zone()
		return t, actual == offset
	}
	before, beforeFits := try(-24 * time.Hour)
	after, afterFits := try(24 * time.Hour)
	switch {
	case afterFits && !beforeFits:
		return after, nil
	case hasClock && !beforeFits:
		return wall, fmt.Errorf("never happened in %s, whose clocks skipped it; add its offset, such as +01:00", d.Zone)
	case hasClock && afterFits && !before.Equal(after):
		return wall, fmt.Errorf("happened twice in %s, whose clocks went back; add its offset, such as +01:00", d.Zone)
	}
	return before, nil
}
