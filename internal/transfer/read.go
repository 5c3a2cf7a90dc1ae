package transfer

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"viewcount/views"
)

// headBytes is how far into a file its header may be.
const headBytes = 64 << 10

// A row is one line of a file.
type row struct {
	views.Row
	signs
	service string
	line    int
}

// A Fault is what is wrong with one line of a file.
type Fault struct {
	Line  int // negative in the file given as --replaces
	Cause error
}

func (f *Fault) Error() string {
	prefix := fmt.Sprintf("line %d: ", f.Line)
	if f.Line < 0 {
		prefix = fmt.Sprintf("line %d of the old file: ", -f.Line)
	}
	return prefix + strings.ReplaceAll(f.Cause.Error(), "\n", "\n"+prefix) // one line for each cause
}

// A reader reads the rows of a file.
type reader struct {
	layout
	dialect Dialect
	csv     *csv.Reader

	watch    dateWatch
	dated    bool // some row has a date
	likeness likeness
	lastIDs  [colCount]struct {
		id    string
		label bool
	}
}

func newReader(file io.Reader, dialect Dialect) (*reader, error) {
	return openReader(file, dialect, dialect.findLayout)
}

// openReader leaves it to findLayout what the file's columns are.
func openReader(file io.Reader, dialect Dialect, findLayout func(lines []string) (layout, error)) (*reader, error) {
	text := bufio.NewReaderSize(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), headBytes)
	head, err := text.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("reading the file: %w", err)
	}
	if bytes.IndexByte(head[:min(len(head), 32)], 0) >= 0 {
		return nil, errors.New(`the file is not CSV text: perhaps a workbook, an archive, or UTF-16 without a byte-order mark; save it as "CSV UTF-8"`)
	}
	newline, lines := byte('\n'), io.Reader(text)
	if bytes.IndexByte(head, '\n') < 0 { // Excel's "CSV (Macintosh)" ends its lines with CR alone
		newline, lines = '\r', transform.NewReader(text, runes.Map(crToLF))
	}
	l, err := findLayout(strings.Split(string(head), string(newline)))
	if err != nil {
		return nil, err
	}
	for range l.skip {
		_, _ = text.ReadSlice(newline) // it is in the buffer already
	}
	if dialect.Cqlsh {
		lines = transform.NewReader(lines, cqlshEscapes{})
	}
	r := &reader{layout: l, dialect: dialect, csv: csv.NewReader(lines), watch: newDateWatch(l), likeness: newLikeness(l)}
	r.csv.Comma, r.csv.FieldsPerRecord, r.csv.ReuseRecord = l.comma, -1, true
	r.csv.TrimLeadingSpace = l.padded && l.comma != '\t' && !dialect.Verbatim
	return r, nil
}

func crToLF(r rune) rune {
	if r == '\r' {
		return '\n'
	}
	return r
}

// record returns the next fields that are not all blank, and their line, or io.EOF.
func (r *reader) record() (fields []string, line int, err error) {
	for blank(fields) {
		fields, err = r.csv.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, 0, &Fault{r.skip + bad.StartLine, errors.New(`a quote is misplaced or never closed; write a"b as "a""b", or pass --cqlsh if cqlsh wrote the file`)}
		}
		if err != nil {
			return nil, 0, err
		}
	}
	line, _ = r.csv.FieldPos(0)
	return fields, r.skip + line, nil
}

// next returns the next row, or io.EOF. After a [Fault], reading can go on.
func (r *reader) next() (row, error) {
	for {
		fields, line, err := r.record()
		if err != nil {
			return row{}, err
		}
		parsed, err := r.parse(fields)
		parsed.line = line
		if (err != nil || r.dialect.OnePerRow) && r.repeats(fields) { // in a log, the header may read as a row
			continue
		}
		r.watch.see(fields, parsed.line)
		switch {
		case err == nil:
			r.observe(fields, &parsed)
			return parsed, nil
		case r.plainlyTotals(fields):
			return row{}, &Fault{parsed.line, errors.New("this looks like a row of totals; delete it")}
		default:
			return row{}, &Fault{parsed.line, err}
		}
	}
}

// observe gathers what can be judged only once the whole file is read.
func (r *reader) observe(fields []string, parsed *row) {
	parsed.signs = r.signsOf(fields, *parsed)
	r.dated = r.dated || parsed.At != 0
	r.likeness.see(*parsed, r.field(fields, colAt))
}

func (r *reader) service(cell string) (string, error) {
	if r.index[colService] < 0 {
		return r.dialect.Service, nil
	}
	id, err := r.dialect.id("service_id", cell, r.padded)
	if err == nil && r.dialect.Service != "" && id != r.dialect.Service {
		err = fmt.Errorf("service_id is %q, but --service is %q; leave --service out, since the file names its services", id, r.dialect.Service)
	}
	return id, err
}

func (r *reader) parse(fields []string) (parsed row, err error) {
	cell := func(col int) string { return r.field(fields, col) }
	switch needed := 1 + max(r.index[colService], r.index[colContent], r.index[colEpisode], r.index[colCount]); {
	case fields[0] == cutShort && blank(fields[1:]):
		return parsed, errors.New("the export that wrote this file was cut short; export again")
	case len(fields) < needed:
		return parsed, fmt.Errorf("the row has %d of %d fields; it is a note, has another delimiter than %q, or was cut short", len(fields), needed, r.comma)
	case !blank(fields[min(len(fields), r.width):]):
		return parsed, fmt.Errorf("the row has %d fields, not %d; put quotes round a value that holds %q", len(fields), r.width, r.comma)
	}
	var errs [columns]error
	parsed.service, errs[colService] = r.service(cell(colService))
	parsed.Content, errs[colContent] = r.dialect.id("content_id", cell(colContent), r.padded)
	parsed.Episode, errs[colEpisode] = r.dialect.id("episode_id", cell(colEpisode), r.padded)
	if parsed.Views = 1; !r.dialect.OnePerRow {
		parsed.Views, errs[colCount] = r.dialect.count(cell(colCount))
	}
	parsed.At, errs[colAt] = r.dialect.at(cell(colAt))
	parsed.Tags = r.tagsOf(fields)
	return parsed, errors.Join(errs[:]...)
}
