package cli

import (
	"context"
	"fmt"
	"io"
)

type exportCmd struct {
	Remote remoteFlags `embed:""`

	Service string `placeholder:"ID" help:"Export this service alone."`
	History bool   `help:"Add a dated row for each quarter of an hour with views. The undated row then holds the remainder."`
}

func (*exportCmd) Help() string {
	return `The CSV goes to standard output, in the form that import reads. If the export is cut short, the exit status is not 0.

Examples:

	viewcount export > totals.csv
	viewcount export --service blog --history > blog.csv`
}

func (c *exportCmd) Run(ctx context.Context, con *console) error {
	client, err := c.Remote.client()
	if err != nil {
		return err
	}
	bar := newProgress(con.err)
	if isTerminal(con.out) { // the bar would run into the rows
		bar = newProgress(io.Discard)
	}
	n, err := client.Export(ctx, con.out, c.Service, c.History, func(done int) { bar.show("exporting", done, -1) })
	bar.clear()
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(con.err, "Exported %s.\n", rows(n))
	return nil
}
