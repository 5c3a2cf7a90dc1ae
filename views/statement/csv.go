package statement

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"
)

// WriteCSV writes its lines. Digests are taken of these bytes, so they are a stored format, and share no code
// with an export's.
func (s *Statement) WriteCSV(ctx context.Context, to io.Writer) (err error) {
	out := bufio.NewWriterSize(to, 32<<10)
	names := strings.FieldsFunc(s.Record.Statement.TagNames, func(r rune) bool { return r == ',' })
	row := []byte("statement,service_id,content_id,episode_id,views,adjusts")
	for _, name := range names {
		row = append(row, ",tag_"+name...)
	}
	_, err = out.Write(append(row, '\n'))
	start := appendCell(appendCell(nil, s.Record.Statement.Name), s.service)
	readErr := s.Lines(ctx, Place{}, func(_ Place, l Line) bool {
		row = appendCell(appendCell(append(row[:0], start...), l.Content), l.Episode)
		row = appendCell(append(strconv.AppendInt(row, l.Views, 10), ','), l.Adjusts)
		for _, name := range names {
			row = appendCell(row, l.Spelled.Value(name))
		}
		row[len(row)-1] = '\n'
		_, err = out.Write(row)
		return err == nil
	})
	if err = cmp.Or(err, readErr); err != nil {
		return err
	}
	return out.Flush()
}

// appendCell appends text and a comma. As in an export, an apostrophe and a tab go before whatever a
// spreadsheet could run, after a semicolon too, where one of another locale starts a cell.
func appendCell(row []byte, text string) []byte {
	parts := strings.Split(text, ";")
	for i, part := range parts {
		if first, _ := utf8.DecodeRuneInString(strings.TrimLeft(part, `" `)); strings.ContainsRune("=+-@＝＋－＠", first) {
			parts[i] = "'\t" + part
		}
	}
	if text = strings.Join(parts, ";"); strings.ContainsAny(text, ",;\t\" ") {
		text = `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
	return append(append(row, text...), ',')
}
