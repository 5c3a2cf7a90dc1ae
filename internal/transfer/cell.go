package transfer

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/width"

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
	// Columns are the headers of the columns that go by other names. See [ParseColumns].
	Columns map[int]string
	// Service is the service of a file that has no column for it.
	Service string
	// OnePerRow reads a log, which has no column of counts: each row is one view.
	OnePerRow bool

	datesOptional bool // the header may lack the column named for at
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
	if id == "" {
		return "", fmt.Errorf("%s is empty; fill it in, or delete the row if it totals others", name)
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
	cell = strings.Replace(width.Fold.String(cell), "−", "-", 1) // as an East Asian keyboard types, or a locale formats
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
		return 0, fmt.Errorf("view_count %.80q is in scientific notation, which drops digits; format the column as a whole number in the workbook that the file came from, and save that again", cell)
	case errors.Is(err, strconv.ErrRange):
		return 0, fmt.Errorf("view_count %.80q does not fit in 64 bits", cell)
	}
	return 0, fmt.Errorf("view_count %.80q is not a whole number", cell)
}
