package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"viewcount/internal/transfer"
	"viewcount/views"
)

type importCmd struct {
	File   string      `arg:"" help:"A CSV file, or - for standard input."`
	Remote remoteFlags `embed:""`

	DryRun        bool          `help:"Check the file against the server, and write nothing."`
	Replaces      string        `xor:"change" placeholder:"OLD" help:"An earlier dump that was imported. Only the difference from it is added."`
	Undo          bool          `xor:"change" help:"Take back the file's views, and take it off the record. Give the flags that it was read with."`
	WithinTotals  bool          `help:"Date views that undated totals already hold, and change no count."`
	OnePerRow     bool          `help:"Read a log, in which each row is one view."`
	Column        []string      `sep:"none" placeholder:"NAME=HEADER" help:"The file's own header for a column; one flag for each. at= imports the counts undated."`
	Service       string        `placeholder:"ID" help:"The service, where the file has no column for it."`
	Reason        string        `placeholder:"TEXT" help:"Why, for the server's record of corrections."`
	TimeZone      string        `placeholder:"ZONE" help:"The zone of dates that name none, such as UTC or Asia/Seoul."`
	Thousands     bool          `help:"Read counts such as 1,234 and 1.234 as thousands."`
	VerbatimIDs   bool          `name:"verbatim-ids" help:"Take spaces round an id, and doubled backslashes, as part of it."`
	Cqlsh         bool          `help:"Undo the escapes that cqlsh's COPY TO gives quotes and backslashes in ids."`
	AllowTotals   bool          `help:"Import rows that look like totals of other rows."`
	AllowRedated  bool          `help:"Import a file whose rows were imported before without their dates."`
	AllowOverlap  bool          `help:"Say that rows which an earlier import also had are other views."`
	AllowNegative bool          `help:"Let counts and history go below zero, as those of an exported store may be."`
	RetryFor      time.Duration `default:"2m" help:"How long to keep trying while the server or its store is away."`
}

func (*importCmd) Help() string {
	return `The columns are service_id, content_id, episode_id, view_count and, optionally, at. The whole file is checked before anything is written. A file counts once, however often it is run, so after an interruption just run it again.

Examples:

	viewcount import counts.csv --dry-run
	viewcount import daily.csv --time-zone Asia/Seoul
	viewcount import titles.csv --service toon --column content_id=TITLE --column episode_id=NO --column view_count=HITS
	viewcount import tuesday.csv --replaces monday.csv
	viewcount import march.log.csv --one-per-row --within-totals
	viewcount import wrong.csv --undo`
}

func (c *importCmd) Run(ctx context.Context, con *console) (err error) {
	client, err := c.Remote.client(con)
	if err != nil {
		return err
	}
	client.Patience = c.RetryFor
	opts := transfer.Options{
		Flags: c.readingFlags(), Undo: c.Undo, WithinTotals: c.WithinTotals, Reason: c.Reason,
		AllowTotals: c.AllowTotals, AllowRedated: c.AllowRedated, AllowOverlap: c.AllowOverlap, AllowNegative: c.AllowNegative,
	}
	if opts.Dialect, err = c.dialect(); err != nil {
		return err
	}
	if c.Replaces != "" {
		old, err := os.Open(c.Replaces)
		if err != nil {
			return fmt.Errorf("--replaces: %w", err)
		}
		defer func() { _ = old.Close() }()
		opts.Replaces = transfer.Source{Reader: old, Name: filepath.Base(c.Replaces)}
	}
	file, err := openInput(ctx, con, c.File)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	bar := newProgress(con.err)
	opts.Progress, opts.Fault = bar.show, func(f *transfer.Fault) {
		bar.clear()
		_, _ = fmt.Fprintln(con.err, f)
	}
	im, err := client.Check(ctx, transfer.Source{Reader: file, Name: filepath.Base(c.File)}, opts)
	bar.clear()
	if err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	defer func() { err = errors.Join(err, im.Close()) }()

	_, _ = io.WriteString(con.out, c.describe(im.Summary))
	verb, did := "import", "Imported"
	if c.Undo {
		verb, did = "take back", "Took back"
	}
	if c.DryRun {
		_, _ = fmt.Fprintf(con.out, "Dry run: nothing was written. A real run would %s %s.\n", verb, rows(im.Due))
		return nil
	}
	made, err := im.Write(ctx)
	bar.clear()
	switch code := views.CodeOf(err); {
	case code == views.BadInput || code == views.Forbidden:
		return fmt.Errorf("the server stopped the import after %s: %w", rows(made), err)
	case err != nil:
		return fmt.Errorf("the import stopped part way; run it again, with the very same rows and flags, to do the rest, and no row counts twice: %w", err)
	case made < im.Due:
		_, _ = fmt.Fprintf(con.out, "%s %s. Another run added the other %s meanwhile.\n", did, rows(made), rows(im.Due-made))
	case !im.Done:
		_, _ = fmt.Fprintf(con.out, "%s %s.\n", did, rows(made))
	}
	return nil
}

func (c *importCmd) dialect() (d transfer.Dialect, err error) {
	d = transfer.Dialect{Thousands: c.Thousands, Verbatim: c.VerbatimIDs, Cqlsh: c.Cqlsh, Service: c.Service, OnePerRow: c.OnePerRow}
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

// readingFlags spells out the flags that decide which rows a file has.
func (c *importCmd) readingFlags() string {
	var flags []string
	for flag, values := range map[string][]string{"--time-zone": {c.TimeZone}, "--service": {c.Service}, "--column": c.Column} {
		for _, value := range values {
			if value != "" {
				flags = append(flags, fmt.Sprintf("%s %q", flag, value))
			}
		}
	}
	for flag, set := range map[string]bool{"--thousands": c.Thousands, "--verbatim-ids": c.VerbatimIDs, "--cqlsh": c.Cqlsh, "--one-per-row": c.OnePerRow} {
		if set {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	return strings.Join(flags, " ")
}

func openInput(ctx context.Context, con *console, path string) (io.ReadCloser, error) {
	if path != "-" {
		return os.Open(path)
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
		fmt.Fprintf(&b, "Its difference from %s has %s.\n", c.Replaces, rows(s.Known+s.Due))
	}
	if s.Known > 0 {
		fmt.Fprintf(&b, "An earlier run already %s %s.\n", map[bool]string{false: "imported", true: "took back"}[c.Undo], rows(s.Known))
	}
	if s.Views.Down > 0 {
		fmt.Fprintf(&b, "Views to add: %.0f. To take away: %.0f.\n", s.Views.Up, s.Views.Down)
	}
	if s.Remark != "" {
		fmt.Fprintln(&b, s.Remark)
	}
	return b.String()
}
