package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"viewcount/views"
)

// cutShort ends the output of an export that failed, so that an import refuses it.
const cutShort = "THIS EXPORT WAS CUT SHORT"

// Exported describes an export that ended well.
type Exported struct {
	Rows int
	// HistorySince is the start of the server's history, or zero if it did not say.
	HistorySince time.Time
}

// Export writes CSV. progress is told the number of rows as it grows.
func (c *Client) Export(ctx context.Context, out io.Writer, what views.Export, progress func(rows int)) (Exported, error) {
	resp, err := c.send(ctx, http.MethodGet, "export", exportQuery(what), nil)
	if err != nil {
		return Exported{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	since, err := time.Parse(time.RFC3339, resp.Header.Get(HistorySince))
	if err != nil && (what.Spanned() || what.ByContent) {
		return Exported{}, errors.New("the server would ignore --from, --to and --by, and send each episode's total; update it to this version")
	}

	w := newWriter(out, what)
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
			return Exported{}, fmt.Errorf("the export was cut short after %d rows, so discard its output: %w", w.rows, err)
		}
		if line.Done {
			return Exported{w.rows, since}, nil
		}
	}
}

// A writer writes CSV. Until the last flush its output always ends in the middle of a row, so an
// import also refuses the file of an export that was killed.
type writer struct {
	out  io.Writer
	what views.Export
	tags []string // the names of those that have columns
	buf  []byte
	rows int
}

func newWriter(out io.Writer, what views.Export) *writer {
	names := header
	if !what.History {
		names = strings.TrimSuffix(names, ",at")
	}
	if what.ByContent {
		names = strings.Replace(names, "episode_id,", "", 1)
	}
	if what.Spanned() && !what.History { // as the API calls them, and so that import does not take them for totals
		names = strings.Replace(names, "view_count", "views", 1)
	}
	return &writer{out: out, what: what, buf: []byte(names + "\n")}
}

func (w *writer) write(f views.Frame) error {
	if f.TagNames != nil { // only the header is in the buffer
		w.tags = f.TagNames
		w.buf = append(w.buf[:len(w.buf)-1], ","+tagPrefix+strings.Join(w.tags, ","+tagPrefix)+"\n"...)
	}
	service := quoted(f.Service)
	for _, r := range f.Rows {
		if w.buf = append(w.buf, service...); len(w.buf) >= 32<<10 {
			if err := w.flush(); err != nil {
				return err
			}
		}
		w.buf = append(append(w.buf, ','), quoted(r.Content)...)
		if !w.what.ByContent {
			w.buf = append(append(w.buf, ','), quoted(r.Episode)...)
		}
		w.buf = strconv.AppendInt(append(w.buf, ','), r.Views, 10)
		if w.what.History {
			w.buf = append(w.buf, ',')
		}
		if r.At != 0 {
			w.buf = time.Unix(r.At, 0).UTC().AppendFormat(w.buf, time.RFC3339)
		}
		var err error
		if w.buf, err = appendTags(w.buf, w.tags, r.Tags); err != nil {
			return err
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

// quoted quotes more than encoding/csv would: spreadsheets also split at semicolons and tabs.
func quoted(id string) string {
	if plain(id) {
		return id
	}
	if id = escape(id); strings.ContainsAny(id, ",;\t\"\r\n") {
		return `"` + strings.ReplaceAll(id, `"`, `""`) + `"`
	}
	return id
}

// plain is a quick test for the commonest ids, which need neither marks nor quotes.
func plain(id string) bool {
	for i := range len(id) {
		if c := id[i]; (c < '0' || c > '9') && (c|' ' < 'a' || c|' ' > 'z') && (i == 0 || c != '-' && c != '_') {
			return false
		}
	}
	return true
}
