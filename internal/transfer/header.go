package transfer

import (
	"encoding/csv"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const header = "service_id,content_id,episode_id,view_count,at"

// The columns, in the order of the header.
const (
	colService = iota
	colContent
	colEpisode
	colCount
	colAt
	columns
)

func columnName(col int) string { return strings.Split(header, ",")[col] }

// A layout says how a file's lines hold its rows.
type layout struct {
	comma   rune
	skip    int          // the lines before the first row
	index   [columns]int // each column's place in a row, or -1
	width   int          // the fields up to the last named one
	names   []string     // the header; nil if the file has none
	padded  bool         // the header has spaces round its names, so the rows have them too
	ignored []string
}

// findLayout reads the layout from a file's first lines.
func findLayout(lines []string) (layout, error) {
	var best layout
	for i, line := range lines {
		for _, comma := range ",;\t|" {
			l, twice := readHeader(split(line, comma))
			l.comma, l.skip = comma, i+1
			if len(l.missing()) == 0 {
				return l, l.check(lines[:i], twice)
			}
			if len(l.missing()) <= 2 && best.names == nil {
				best = l
			}
		}
	}
	if best.names != nil {
		return best, fmt.Errorf("line %d: the header lacks %s; it has %q", best.skip, strings.Join(best.missing(), " and "), best.names)
	}
	return findBareLayout(lines)
}

// findBareLayout accepts a file without a header, as cqlsh writes by default, if its first row
// has the standard shape.
func findBareLayout(lines []string) (layout, error) {
	first := slices.IndexFunc(lines, func(line string) bool {
		return strings.Trim(line, ",;\t| \r") != "" && !strings.HasPrefix(line, "sep=")
	})
	if first < 0 {
		return layout{}, errors.New("the file is empty")
	}
	for _, comma := range ",;\t|" {
		fields := split(strings.ReplaceAll(lines[first], `\"`, ""), comma) // cqlsh's quotes would hide the shape
		l := layout{comma: comma, skip: first, index: [columns]int{0, 1, 2, 3, 4}, width: columns}
		if l.holdsCounts(fields) && blank(fields[min(len(fields), columns):]) {
			return l, nil
		}
	}
	return layout{}, fmt.Errorf("line %d: %.80q is neither a row of counts nor a header; start the file with %s (at is optional)", first+1, lines[first], header)
}

// readHeader reads fields as a header. twice is a column that they name more than once.
func readHeader(fields []string) (l layout, twice string) {
	l = layout{names: fields, index: [columns]int{-1, -1, -1, -1, -1}}
	known := strings.Split(fold(header), ",")
	for i, field := range fields {
		name := strings.TrimSpace(field)
		if name == "" {
			continue
		}
		l.width = i + 1
		switch col := slices.Index(known, fold(name)); {
		case col < 0:
			l.ignored = append(l.ignored, name)
		case l.index[col] >= 0:
			twice = columnName(col)
		default:
			l.index[col] = i
			l.padded = l.padded || name != field
		}
	}
	return l, twice
}

// fold makes "Service ID", "serviceId" and "service_id" the same.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("_- \u00a0\ufeff", r) {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

func (l *layout) missing() (names []string) {
	for col := range colAt {
		if l.index[col] < 0 {
			names = append(names, columnName(col))
		}
	}
	return names
}

// check refuses a header that is ambiguous, or that would lose rows or dates without a word.
func (l *layout) check(above []string, twice string) error {
	if twice != "" {
		return fmt.Errorf("line %d: the header names %s twice; remove one", l.skip, twice)
	}
	for i, line := range above {
		if l.holdsCounts(split(line, l.comma)) {
			return fmt.Errorf("line %d: this looks like a row of counts, but the header is on line %d; move the header above it", i+1, l.skip)
		}
	}
	for _, name := range l.ignored {
		if l.index[colAt] < 0 && slices.Contains([]string{"date", "datetime", "day", "hour", "month", "time", "timestamp"}, fold(name)) {
			return fmt.Errorf("line %d: the column %q may date the counts; rename it to at if so, and otherwise remove it", l.skip, name)
		}
	}
	return nil
}

// holdsCounts reports whether fields look like a row, valid or not, rather than a title or a header.
func (l *layout) holdsCounts(fields []string) bool {
	count := strings.TrimLeft(l.field(fields, colCount), " +-")
	return count != "" && '0' <= count[0] && count[0] <= '9'
}

func (l *layout) field(fields []string, col int) string {
	if i := l.index[col]; 0 <= i && i < len(fields) {
		return fields[i]
	}
	return ""
}

// repeats reports whether fields are the header again, as in files joined end to end.
func (l *layout) repeats(fields []string) bool {
	return slices.EqualFunc(fields, l.names, func(a, b string) bool { return fold(a) == fold(b) })
}

func split(line string, comma rune) []string {
	r := csv.NewReader(strings.NewReader(line))
	r.Comma, r.LazyQuotes = comma, true
	fields, _ := r.Read() // with lazy quotes, only an empty line fails
	return fields
}

func blank(fields []string) bool {
	return !slices.ContainsFunc(fields, func(f string) bool { return strings.TrimSpace(f) != "" })
}
