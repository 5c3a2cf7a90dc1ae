package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"

	"viewcount/views/catalogue"
)

const catalogueHeader = "service_id,content_id,episode_id,name,groups,position"

// A catalogue's columns follow the three of ids.
const (
	colName = colEpisode + 1 + iota
	colGroups
	colPosition
	catalogueColumns
)

// A CatalogueDialect settles what a file of descriptions cannot say for itself.
type CatalogueDialect struct {
	Dialect
	// Headers are settings of the form NAME=HEADER, for the columns that go by other names.
	Headers []string
	// ClearEmpty has an empty cell remove its field, which it otherwise leaves as it is.
	ClearEmpty bool
}

// A catalogueReader reads the rows of a file of descriptions.
type catalogueReader struct {
	*reader
	CatalogueDialect
	places [catalogueColumns]int // of each column in a row, or -1
	cells  int                   // in the header or the first row, whichever has more
}

func (r *catalogueReader) headers() ([]string, error) {
	standard, headers := strings.Split(fold(catalogueHeader), ","), strings.Split(catalogueHeader, ",")
	for _, setting := range r.Headers {
		name, header, _ := strings.Cut(setting, "=")
		col := slices.Index(standard, fold(name))
		if col < 0 || fold(header) == "" {
			return nil, fmt.Errorf("--column %q must be NAME=HEADER, such as name=Title, where NAME is one of %s", setting, catalogueHeader)
		}
		// A header that is given to one column is no longer another's by default.
		if other := slices.Index(standard, fold(header)); other >= 0 && fold(headers[other]) == fold(header) {
			headers[other] = ""
		}
		headers[col] = strings.TrimSpace(header)
	}
	return headers, nil
}

// findHeader takes the first line that names the ids and something to describe them with.
func (r *catalogueReader) findHeader(lines []string) (layout, error) {
	headers, err := r.headers()
	if err != nil {
		return layout{}, err
	}
	for i, line := range lines {
		for _, comma := range ",;\t|" {
			l := layout{comma: comma, skip: i + 1, names: split(line, comma)}
			for col, header := range headers {
				r.places[col] = slices.IndexFunc(l.names, func(name string) bool { return header != "" && fold(strings.TrimSpace(name)) == fold(header) })
			}
			if r.places[colContent] >= 0 && max(r.places[colService], slices.Max(r.places[colEpisode:])) >= 0 {
				return l, r.checkHeader(&l, headers, lines[:i])
			}
		}
	}
	if blank(lines) {
		return layout{}, errEmpty
	}
	return layout{}, fmt.Errorf("no header was found, and the file starts with %.80q; start it with %s, of which one of the last three will do, or %s", lines[0], catalogueHeader, nameThem)
}

func (r *catalogueReader) checkHeader(l *layout, headers, above []string) error {
	for i, cell := range l.names {
		name := strings.TrimSpace(cell)
		switch {
		case name == "":
			continue
		case slices.Contains(r.places[:], i):
			l.padded = l.padded || name != cell
		case slices.ContainsFunc(headers, func(header string) bool { return fold(header) == fold(name) }):
			return fmt.Errorf("line %d: the header names %s twice; remove one", l.skip, name)
		default:
			l.others = append(l.others, i)
		}
		l.width = i + 1
	}
	var missing []string
	for col, standard := range strings.Split(catalogueHeader, ",") {
		if r.places[col] < 0 && (headers[col] != standard && headers[col] != "" || col == colService && r.Service == "") {
			missing = append(missing, cmp.Or(headers[col], standard))
		}
	}
	if slices.Max(r.places[colName:]) < 0 {
		missing = append(missing, "one of name, groups and position")
	}
	if missing != nil {
		return fmt.Errorf("line %d: the header lacks %s; it has %q; %s", l.skip, strings.Join(missing, " and "), l.names, nameThem)
	}
	for i, line := range above {
		if cells := split(line, l.comma); len(cells) == len(l.names) && len(slices.DeleteFunc(cells, func(c string) bool { return c == "" })) > 2 {
			return fmt.Errorf("line %d: this looks like a row, but the header is on line %d; move the header above it", i+1, l.skip)
		}
	}
	l.index[colService] = r.places[colService]
	return nil
}

// cell returns "" for what a database writes in place of no value.
func (r *catalogueReader) cell(fields []string, col int) string {
	cell := field(fields, r.places[col])
	if bare := strings.TrimSpace(cell); col >= colEpisode && (bare == "" || bare == "NULL" || bare == `\N`) {
		return ""
	}
	return cell
}

func (r *catalogueReader) describe(fields []string) (service string, d catalogue.Description, err error) {
	// A comma in a name pushes out the last cell, which is often empty.
	if r.cells = cmp.Or(r.cells, max(len(fields), len(r.names))); len(fields) > r.cells || !blank(fields[min(len(fields), r.width):]) {
		return "", d, fmt.Errorf("the row has %d fields, not %d; put quotes round a value that holds %q", len(fields), r.width, r.comma)
	}
	if len(fields) <= max(r.places[colService], r.places[colContent]) || r.ClearEmpty && len(fields) <= slices.Max(r.places[:]) {
		return "", d, fmt.Errorf("the row has %d of %d fields; it is a note, has another delimiter than %q, or was cut short", len(fields), r.width, r.comma)
	}
	var errs [catalogueColumns]error
	service, errs[colService] = r.service(r.cell(fields, colService))
	d.Content, errs[colContent] = r.id("content_id", r.cell(fields, colContent), r.padded)
	if cell := r.cell(fields, colEpisode); cell != "" {
		d.Episode, errs[colEpisode] = r.id("episode_id", cell, r.padded)
	}
	d.Name, errs[colName] = changeIn(r, fields, colName, r.name)
	d.Groups, errs[colGroups] = changeIn(r, fields, colGroups, r.groups)
	d.Position, errs[colPosition] = changeIn(r, fields, colPosition, r.position)
	if err := errors.Join(errs[:]...); err != nil {
		return "", d, err
	}
	return service, d, d.Check()
}

func changeIn[T any](r *catalogueReader, fields []string, col int, parse func(cell string) (T, error)) (catalogue.Change[T], error) {
	cell := r.cell(fields, col)
	if cell == "" {
		return catalogue.Change[T]{Given: r.ClearEmpty && r.places[col] >= 0}, nil
	}
	value, err := parse(cell)
	return catalogue.To(value), err
}

func (r *catalogueReader) name(cell string) (string, error) {
	if !utf8.ValidString(cell) {
		return "", fmt.Errorf("name %.80q is not UTF-8; save the file as \"CSV UTF-8\", or convert it with iconv", cell)
	}
	if r.Cqlsh {
		cell = cqlshID(cell)
	}
	return strings.TrimSpace(strings.ReplaceAll(cell, mark, "")), nil
}

// groups takes the spaces round a bar for layout.
func (r *catalogueReader) groups(cell string) (ids []string, err error) {
	for part := range strings.SplitSeq(cell, "|") {
		if strings.TrimSpace(part) != "" {
			id, idErr := r.id("an id in groups", part, true)
			ids, err = append(ids, id), cmp.Or(err, idErr)
		}
	}
	return ids, err
}

var decimal = regexp.MustCompile(`^[+-]?(\d+[.,]?\d*|[.,]\d+)$`)

// position takes a decimal comma as well as a point.
func (r *catalogueReader) position(cell string) (float64, error) {
	text := strings.Replace(width.Fold.String(strings.TrimSpace(cell)), "−", "-", 1)
	switch isDecimal := decimal.MatchString(text); {
	case isDecimal && grouped.MatchString(text) && !r.Thousands:
		return 0, fmt.Errorf("position %q could be thousands or a fraction; pass --thousands if it is thousands, and otherwise end it with another 0", cell)
	case isDecimal && !grouped.MatchString(text):
		if position, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64); err == nil {
			return position, nil
		}
	default:
		if n, err := r.count(text); err == nil {
			return float64(n), nil
		}
	}
	return 0, fmt.Errorf("position %.80q is not a plain number, such as 12 or 12.5", cell)
}
