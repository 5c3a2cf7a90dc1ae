package transfer

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"regexp"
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

// ParseColumns reads settings of the form NAME=HEADER. at= says that no column dates the counts.
func ParseColumns(settings []string) (map[int]string, error) {
	headers := map[int]string{}
	for _, setting := range settings {
		name, header, ok := strings.Cut(setting, "=")
		col := slices.Index(standardNames(), fold(name))
		_, twice := headers[col]
		switch header = strings.TrimSpace(header); {
		case !ok || col < 0 || header == "" && col != colAt:
			return nil, fmt.Errorf("--column %q must be NAME=HEADER, such as view_count=Views, where NAME is service_id, content_id, episode_id, view_count or at", setting)
		case twice:
			return nil, fmt.Errorf("--column names %s twice; keep one", columnName(col))
		}
		headers[col] = header
	}
	return headers, nil
}

func standardNames() []string { return strings.Split(fold(header), ",") }

// A layout says how a file's lines hold its rows.
type layout struct {
	comma   rune
	skip    int          // the lines before the first row
	index   [columns]int // each column's place in a row, or -1
	width   int          // the fields up to the last named one
	names   []string     // the header; nil if the file has none
	padded  bool         // the header has spaces round its names, so the rows have them too
	others  []int        // the places of the columns that are ignored
	tags    []tagColumn
	missing []string // the columns that it needs and lacks
}

// findLayout reads the layout from a file's first lines.
func (d Dialect) findLayout(lines []string) (layout, error) {
	var best layout
	most := 0
	for i, line := range lines {
		for _, comma := range ",;\t|" {
			l, found, twice := d.readHeader(split(line, comma))
			l.comma, l.skip = comma, i+1
			if len(l.missing) == 0 {
				return l, l.check(lines[:i], twice, d.OnePerRow)
			}
			if found > most {
				best, most = l, found
			}
		}
	}
	if most >= 2 || most == 1 && len(d.Columns) > 0 {
		advice := nameThem
		if slices.Contains(best.missing, "view_count") && !slices.ContainsFunc(best.names, countName.MatchString) {
			advice += "; if it is a log with no counts, in which each row is one view, pass --one-per-row"
		}
		return best, fmt.Errorf("line %d: the header lacks %s; it has %q; %s", best.skip, strings.Join(best.missing, " and "), best.names, advice)
	}
	l, err := findBareLayout(lines)
	if d.OnePerRow && !errors.Is(err, errEmpty) {
		return l, fmt.Errorf("--one-per-row needs a header, and the file starts with %.80q; give it service_id, content_id, episode_id and at, or %s", lines[0], nameThem)
	}
	for col, name := range d.Columns {
		if name != "" && (col != colAt || !d.datesOptional) && !errors.Is(err, errEmpty) {
			return l, fmt.Errorf("no header has the columns that --column names; the file starts with %.80q", lines[0])
		}
		l.index[col] = -1
	}
	return l, err
}

const nameThem = "name its own columns with --column NAME=HEADER, and its service, if it has none, with --service"

// A file with such a column is unlikely to be a log.
var countName = regexp.MustCompile(`(?i)(views|hits|count|cnt|plays|visits|reads|total|조회수)\s*$`)

var errEmpty = errors.New("the file is empty")

// findBareLayout accepts a file without a header, as cqlsh writes by default, if its first row
// has the standard shape.
func findBareLayout(lines []string) (layout, error) {
	first := slices.IndexFunc(lines, func(line string) bool {
		return strings.Trim(line, ",;\t| \r") != "" && !strings.HasPrefix(line, "sep=")
	})
	if first < 0 {
		return layout{}, errEmpty
	}
	for _, comma := range ",;\t|" {
		fields := split(strings.ReplaceAll(lines[first], `\"`, ""), comma) // cqlsh's quotes would hide the shape
		l := layout{comma: comma, skip: first, index: [columns]int{0, 1, 2, 3, 4}, width: columns}
		if l.holdsCounts(fields) && blank(fields[min(len(fields), columns):]) {
			return l, nil
		}
	}
	return layout{}, fmt.Errorf("line %d: %.80q is neither a row of counts nor a header; start the file with %s (at is optional), or %s", first+1, lines[first], header, nameThem)
}

// readHeader reads fields as a header, and says how many columns it found. twice is one that they name
// more than once.
func (d Dialect) readHeader(fields []string) (l layout, found int, twice string) {
	l = layout{names: fields, index: [columns]int{-1, -1, -1, -1, -1}}
	wanted := standardNames()
	for col, name := range d.Columns {
		// A header that is given to one column is no longer another's by default.
		if other := slices.Index(standardNames(), fold(name)); other >= 0 && d.Columns[other] == "" {
			wanted[other] = ""
		}
		wanted[col] = fold(name)
	}
	for i, field := range fields {
		name := strings.TrimSpace(field)
		if name == "" {
			continue
		}
		l.width = i + 1
		for col, want := range wanted {
			switch {
			case want == "" || want != fold(name):
			case l.index[col] >= 0:
				twice = columnName(col)
			default:
				l.index[col], l.padded = i, l.padded || name != field
				found++
			}
		}
		if slices.Contains(l.index[:], i) {
			continue
		}
		isTag, again := l.addTag(name, i)
		if twice = cmp.Or(twice, again); !isTag {
			l.others = append(l.others, i)
		}
	}
	for col, i := range l.index {
		switch name := d.Columns[col]; {
		case i >= 0, col == colAt && d.datesOptional, col == colCount && d.OnePerRow:
		case name != "":
			l.missing = append(l.missing, fmt.Sprintf("%q", name))
		case col != colAt && (col != colService || d.Service == ""):
			l.missing = append(l.missing, columnName(col))
		}
	}
	return l, found, twice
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

func (l *layout) ignored() (names []string) {
	for _, i := range l.others {
		names = append(names, strings.TrimSpace(l.names[i]))
	}
	return names
}

// check refuses a header that is ambiguous, or that would lose rows without a word.
func (l *layout) check(above []string, twice string, onePerRow bool) error {
	if onePerRow && l.index[colCount] >= 0 {
		return fmt.Errorf("line %d: the column %q holds counts, which --one-per-row would ignore; leave that flag out", l.skip, l.names[l.index[colCount]])
	}
	if twice != "" {
		return fmt.Errorf("line %d: the header names %s twice; remove one", l.skip, twice)
	}
	for i, line := range above {
		if l.holdsCounts(split(line, l.comma)) {
			return fmt.Errorf("line %d: this looks like a row of counts, but the header is on line %d; move the header above it", i+1, l.skip)
		}
	}
	return nil
}

// holdsCounts reports whether fields look like a row, valid or not, rather than a title or a header.
func (l *layout) holdsCounts(fields []string) bool {
	count := strings.TrimLeft(l.field(fields, colCount), " +-")
	return count != "" && '0' <= count[0] && count[0] <= '9'
}

func (l *layout) field(fields []string, col int) string { return field(fields, l.index[col]) }

func field(fields []string, i int) string {
	if 0 <= i && i < len(fields) {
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
