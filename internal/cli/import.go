package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"viewcount/internal/transfer"
	"viewcount/views"
)

type importCmd struct {
	File   string      `arg:"" help:"A CSV file, or - for standard input."`
	Remote remoteFlags `embed:""`

	DryRun       bool          `help:"Check the file against the server, and write nothing."`
	Replaces     string        `placeholder:"OLD" help:"An earlier dump that was imported. Only the difference from it is added."`
	Column       []string      `sep:"none" placeholder:"NAME=HEADER" help:"The file's own header for a column; one flag for each. at= imports the counts undated."`
	Service      string        `placeholder:"ID" help:"The service, where the file has no column for it."`
	Reason       string        `placeholder:"TEXT" help:"Why, for the server's record of corrections."`
	TimeZone     string        `placeholder:"ZONE" help:"The zone of dates that name none, such as UTC or Asia/Seoul."`
	Thousands    bool          `help:"Read counts such as 1,234 and 1.234 as thousands."`
	VerbatimIDs  bool          `name:"verbatim-ids" help:"Take spaces round an id, and doubled backslashes, as part of it."`
	Cqlsh        bool          `help:"Undo the escapes that cqlsh's COPY TO gives quotes and backslashes in ids."`
	AllowTotals  bool          `help:"Import rows that look like totals of other rows."`
	AllowRedated bool          `help:"Import a file whose rows were imported before without their dates."`
	RetryFor     time.Duration `default:"2m" help:"How long to keep trying while the server or its store is away."`
}

func (*importCmd) Help() string {
	return `The columns are service_id, content_id, episode_id, view_count and, optionally, at. The whole file is checked before anything is written. A file counts once, however often it is run, so after an interruption just run it again.

Examples:

	viewcount import counts.csv --dry-run
	viewcount import daily.csv --time-zone Asia/Seoul
	viewcount import titles.csv --service toon --column content_id=TITLE --column episode_id=NO --column view_count=HITS
	viewcount import tuesday.csv --replaces monday.csv
	viewcount export --history --url http://old:8080 | viewcount import - --url http://new:8080`
}

func (c *importCmd) Run(ctx context.Context, con *console) (err error) {
	client, err := c.Remote.client(con)
	if err != nil {
		return err
	}
	client.Patience = c.RetryFor
	opts := transfer.Options{AllowTotals: c.AllowTotals, AllowRedated: c.AllowRedated, Reason: c.Reason}
	if opts.Dialect, err = c.dialect(); err != nil {
		return err
	}
	if c.Replaces != "" {
		old, err := os.Open(c.Replaces)
		if err != nil {
			return fmt.Errorf("--replaces: %w", err)
		}
		defer func() { _ = old.Close() }()
		opts.Replaces = old
	}
	file, err := c.open(ctx, con)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	bar := newProgress(con.err)
	opts.Progress, opts.Fault = bar.show, func(f *transfer.Fault) {
		bar.clear()
		_, _ = fmt.Fprintln(con.err, f)
	}
	im, err := client.Check(ctx, file, opts)
	bar.clear()
	if err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	defer func() { err = errors.Join(err, im.Close()) }()

	_, _ = io.WriteString(con.out, c.describe(im.Summary))
	due := im.Changes - im.Known
	var result string
	switch {
	case im.Done:
		result = "A file with these rows was already imported, so nothing was added."
	case c.DryRun:
		result = fmt.Sprintf("Dry run: nothing was written. A real run would import %s.", rows(due))
	default:
		made, err := im.Write(ctx)
		bar.clear()
		if code := views.CodeOf(err); code == views.BadInput || code == views.Forbidden {
			return fmt.Errorf("the server stopped the import after %s: %w", rows(made), err)
		} else if err != nil {
			return fmt.Errorf("the import stopped part way; run it again to add the rest, and no row counts twice: %w", err)
		}
		if result = fmt.Sprintf("Imported %s.", rows(made)); made < due {
			result += fmt.Sprintf(" Another run added the other %s meanwhile.", rows(due-made))
		}
	}
	_, _ = fmt.Fprintln(con.out, result)
	return nil
}

func (c *importCmd) dialect() (d transfer.Dialect, err error) {
	d = transfer.Dialect{Thousands: c.Thousands, Verbatim: c.VerbatimIDs, Cqlsh: c.Cqlsh, Service: c.Service}
	if c.Service != "" {
		if err := views.CheckID("--service", c.Service); err != nil {
			return d, err
		}
	}
	if d.Zone, err = loadZone(c.TimeZone); err != nil {
		return d, err
	}
	d.Columns, err = transfer.ParseColumns(c.Column)
	return d, err
}

func (c *importCmd) open(ctx context.Context, con *console) (io.ReadCloser, error) {
	if c.File != "-" {
		return os.Open(c.File)
	}
	// A read of standard input cannot be interrupted, but a read of this pipe can.
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
	go func() {
		_, err := io.Copy(w, con.in)
		w.CloseWithError(err)
	}()
	return r, nil
}

func (c *importCmd) describe(s transfer.Summary) string {
	var b strings.Builder
	if s.Headerless {
		b.WriteString("The file has no header, so its columns are read as service_id, content_id, episode_id, view_count, at.\n")
	}
	if len(s.Ignored) > 0 {
		fmt.Fprintf(&b, "Ignoring the columns %q.\n", s.Ignored)
	}
	fmt.Fprintf(&b, "Checked %s: %d dated, %d undated.\n", rows(s.Rows), s.Rows-s.Undated, s.Undated)
	if s.Expired > 0 {
		fmt.Fprintf(&b, "Older than the server's history, so in the totals alone: %s.\n", rows(s.Expired))
	}
	switch {
	case len(s.Totals) == 0:
	case s.Done:
		fmt.Fprintf(&b, "The lines %v look like totals of other rows. If they are, import a copy without such rows, with this file as --replaces.\n", s.Totals)
	default:
		fmt.Fprintf(&b, "The lines %v look like totals of other rows, but count as episodes, since the file is just as export writes one.\n", s.Totals)
	}
	if c.Replaces != "" && !s.Done {
		fmt.Fprintf(&b, "Its difference from %s has %s.\n", c.Replaces, rows(s.Changes))
	}
	if s.Known > 0 && !s.Done {
		fmt.Fprintf(&b, "An earlier run already imported %s.\n", rows(s.Known))
	}
	return b.String()
}
