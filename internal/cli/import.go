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
)

type importCmd struct {
	File   string      `arg:"" help:"A CSV file, or - for standard input."`
	Remote remoteFlags `embed:""`

	DryRun      bool          `help:"Check the file against the server, and write nothing."`
	TimeZone    string        `placeholder:"ZONE" help:"The zone of dates that name none, such as UTC or Asia/Seoul."`
	Thousands   bool          `help:"Read counts such as 1,234 and 1.234 as thousands."`
	VerbatimIDs bool          `name:"verbatim-ids" help:"Take spaces round an id, and doubled backslashes, as part of it."`
	Cqlsh       bool          `help:"Undo the escapes that cqlsh's COPY TO gives quotes and backslashes in ids."`
	RetryFor    time.Duration `default:"2m" help:"How long to keep trying while the server or its store is away."`
}

func (*importCmd) Help() string {
	return `The columns are service_id, content_id, episode_id, view_count and, optionally, at. The whole file is checked before anything is written. A file counts once, however often it is run, so after an interruption just run it again.

Examples:

	viewcount import counts.csv --dry-run
	viewcount import daily.csv --time-zone Asia/Seoul
	viewcount export --history --url http://old:8080 | viewcount import - --url http://new:8080`
}

func (c *importCmd) Run(ctx context.Context, con *console) (err error) {
	client, err := c.Remote.client()
	if err != nil {
		return err
	}
	client.Patience = c.RetryFor
	dialect := transfer.Dialect{Thousands: c.Thousands, Verbatim: c.VerbatimIDs, Cqlsh: c.Cqlsh}
	if c.TimeZone != "" {
		if dialect.Zone, err = time.LoadLocation(c.TimeZone); err != nil {
			return fmt.Errorf("--time-zone takes an IANA name, such as UTC or Asia/Seoul: %w", err)
		}
	}
	file, err := c.open(ctx, con)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	bar := newProgress(con.err)
	im, err := client.Check(ctx, file, transfer.Options{Dialect: dialect, Progress: bar.show, Fault: func(f *transfer.Fault) {
		bar.clear()
		_, _ = fmt.Fprintln(con.err, f)
	}})
	bar.clear()
	if err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	defer func() { err = errors.Join(err, im.Close()) }()

	_, _ = io.WriteString(con.out, describe(im.Summary))
	result := fmt.Sprintf("Imported %s.", rows(im.Rows-im.Known))
	switch {
	case im.Rows > 0 && im.Known == im.Rows:
		result = "A file with these rows was already imported, so nothing was added."
	case c.DryRun:
		result = fmt.Sprintf("Dry run: nothing was written. A real run would import %s.", rows(im.Rows-im.Known))
	default:
		err := im.Write(ctx)
		bar.clear()
		if err != nil {
			return fmt.Errorf("the import stopped part way; run it again to add the rest, and no row counts twice: %w", err)
		}
	}
	_, _ = fmt.Fprintln(con.out, result)
	return nil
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

func describe(s transfer.Summary) string {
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
	if 0 < s.Known && s.Known < s.Rows {
		fmt.Fprintf(&b, "An earlier run already imported %s.\n", rows(s.Known))
	}
	return b.String()
}
