package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"viewcount/views"
)

// cutShort ends the output of an export that failed, so that an import refuses it.
const cutShort = "THIS EXPORT WAS CUT SHORT"

// Export writes the counts of one service, or of all if service is "", and returns the number of rows.
// progress is told that number as it grows.
func (c *Client) Export(ctx context.Context, out io.Writer, service string, history bool, progress func(rows int)) (int, error) {
	resp, err := c.send(ctx, http.MethodGet, "export", url.Values{"service": {service}, "history": {strconv.FormatBool(history)}}, nil)
	if err != nil {
		return 0, err
	}
	defer func() { _ = resp.Body.Close() }()

	w := newWriter(out, history)
	for lines := json.NewDecoder(resp.Body); ; progress(w.rows) {
		var line Line
		err := lines.Decode(&line)
		switch {
		case err != nil:
			err = fmt.Errorf("the server's answer broke off: %w", err)
		case line.Error != "":
			err = errors.New(line.Error)
		case line.Done:
			err = w.flush()
		default:
			err = w.write(line.Frame)
		}
		if err != nil {
			w.abandon()
			return w.rows, fmt.Errorf("the export was cut short after %d rows, so discard its output: %w", w.rows, err)
		}
		if line.Done {
			return w.rows, nil
		}
	}
}

// A writer writes CSV. Until the last flush its output always ends in the middle of a row, so an
// import also refuses the file of an export that was killed.
type writer struct {
	out   io.Writer
	dated bool
	buf   []byte
	rows  int
}

func newWriter(out io.Writer, dated bool) *writer {
	names := header
	if !dated {
		names = strings.TrimSuffix(header, ",at")
	}
	return &writer{out: out, dated: dated, buf: []byte(names + "\n")}
}

func (w *writer) write(f views.Frame) error {
	service := cell(f.Service)
	for _, r := range f.Rows {
		if w.buf = append(w.buf, service...); len(w.buf) >= 32<<10 {
			if err := w.flush(); err != nil {
				return err
			}
		}
		w.buf = fmt.Appendf(w.buf, ",%s,%s,%d", cell(r.Content), cell(r.Episode), r.Views)
		if w.dated {
			w.buf = append(w.buf, ',')
		}
		if r.At != 0 {
			w.buf = time.Unix(r.At, 0).UTC().AppendFormat(w.buf, time.RFC3339)
		}
		w.buf = append(w.buf, '\n')
		w.rows++
	}
	return nil
}

func (w *writer) flush() error {
	_, err := w.out.Write(w.buf)
	w.buf = w.buf[:0]
	return err
}

func (w *writer) abandon() {
	w.buf = append(w.buf, "\n"+cutShort+"\n"...)
	_ = w.flush() // the export has failed already
}

// cell quotes more than encoding/csv would: spreadsheets also split at semicolons and tabs.
func cell(id string) string {
	if id = escape(id); strings.ContainsAny(id, ",;\t\"\r\n") {
		return `"` + strings.ReplaceAll(id, `"`, `""`) + `"`
	}
	return id
}
