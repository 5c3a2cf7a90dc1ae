package cli

import (
	"context"
	"fmt"
)

type statementCmd struct {
	Name   string      `arg:"" help:"The name that it was closed under, such as 2026-11."`
	Remote remoteFlags `embed:""`

	Service string  `required:"" placeholder:"ID" help:"The service that it belongs to."`
	Group   *string `placeholder:"ID" help:"Write only the lines of the contents that are in this group now."`
}

func (*statementCmd) Help() string {
	return `The CSV goes to standard output. A whole statement is checked against its digest, and if it differs or is cut short, the exit status is not 0. An analyst's signed token, given as --admin-token, gets the lines of its own titles.

Examples:

	viewcount statement 2026-11 --service toon > 2026-11.csv
	viewcount statement 2026-11 --service toon --group creator:kim > kim.csv`
}

func (c *statementCmd) Run(ctx context.Context, con *console) error {
	client, err := c.Remote.client(con)
	if err != nil {
		return err
	}
	digest, err := client.Statement(ctx, con.out, c.Service, c.Name, c.Group)
	if digest != "" {
		_, _ = fmt.Fprintf(con.err, "Wrote the whole statement, whose SHA-256 is %s.\n", digest)
	}
	return err
}
