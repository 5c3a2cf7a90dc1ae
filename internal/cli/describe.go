package cli

import (
	"context"
	"fmt"
	"time"

	"viewcount/internal/transfer"
	"viewcount/views"
)

type describeCmd struct {
	File   string      `arg:"" help:"A CSV file, or - for standard input."`
	Remote remoteFlags `embed:""`

	DryRun      bool          `help:"Check the file against the server, and write nothing."`
	ClearEmpty  bool          `help:"Let an empty cell remove its field, which it otherwise leaves as it is."`
	Column      []string      `sep:"none" placeholder:"NAME=HEADER" help:"The file's own header for a column; one flag for each."`
	Service     string        `placeholder:"ID" help:"The service, where the file has no column for it."`
	Thousands   bool          `help:"Read positions such as 1,234 and 1.234 as thousands."`
	VerbatimIDs bool          `name:"verbatim-ids" help:"Take spaces round an id, and doubled backslashes, as part of it."`
	Cqlsh       bool          `help:"Undo the escapes that cqlsh's COPY TO gives quotes and backslashes."`
	RetryFor    time.Duration `default:"2m" help:"How long to keep trying while the server or its store is away."`
}

func (*describeCmd) Help() string {
	return `The columns are service_id, content_id and any of episode_id, name, groups and position. A row without an episode_id describes the content. Put | between groups. The whole file is checked before anything is written, and it is safe to run again. A writer's token will do as --admin-token.

Examples:

	viewcount describe titles.csv
	viewcount describe titles.csv --service toon --column content_id=TITLE_NO --column name=TITLE`
}

func (c *describeCmd) Run(ctx context.Context, con *console) error {
	client, err := c.Remote.client(con)
	if err == nil && c.Service != "" {
		err = views.CheckID("--service", c.Service)
	}
	if err != nil {
		return err
	}
	client.Patience = c.RetryFor
	file, err := openInput(ctx, con, c.File)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	all, err := transfer.ReadDescriptions(file, transfer.CatalogueDialect{
		Dialect: transfer.Dialect{Thousands: c.Thousands, Verbatim: c.VerbatimIDs, Cqlsh: c.Cqlsh, Service: c.Service}, Headers: c.Column, ClearEmpty: c.ClearEmpty,
	}, func(f *transfer.Fault) { _, _ = fmt.Fprintln(con.err, f) })
	if err == nil {
		err = client.MayDescribe(ctx, all)
	}
	if err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	if len(all.Ignored) > 0 {
		_, _ = fmt.Fprintf(con.out, "Ignoring the columns %q.\n", all.Ignored)
	}
	total := all.Contents + all.Episodes
	_, _ = fmt.Fprintf(con.out, "Checked %s: %d of contents, %d of episodes.\n", rows(total), all.Contents, all.Episodes)
	if c.DryRun {
		_, _ = fmt.Fprintln(con.out, "Dry run: nothing was written.")
		return nil
	}
	bar := newProgress(con.err)
	err = client.Describe(ctx, all, func(done int) { bar.show("describing", done, total) })
	if bar.clear(); err != nil {
		return fmt.Errorf("it stopped part way, and is safe to run again: %w", err)
	}
	_, _ = fmt.Fprintf(con.out, "Described %s.\n", rows(total))
	return nil
}
