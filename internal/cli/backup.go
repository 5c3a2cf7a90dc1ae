package cli

import (
	"context"
	"fmt"
	"io"

	"viewcount/embedded"
)

type backupCmd struct {
	Dir    string      `arg:"" help:"A new or empty folder for the copy."`
	Remote remoteFlags `embed:""`
}

func (*backupCmd) Help() string {
	return `The copy is the store at one moment, with its keys, unique viewers and records of imports. The server goes on counting, and may be on another host. To restore, serve the copy.

Examples:

	viewcount backup /backups/monday --admin-token-file /run/secrets/admin
	viewcount serve --data-dir /backups/monday`
}

func (c *backupCmd) Run(ctx context.Context, con *console) error {
	client, err := c.Remote.client(con)
	if err != nil {
		return err
	}
	records, err := embedded.Restore(ctx, c.Dir, func() (io.ReadCloser, error) { return client.Backup(ctx) })
	if err != nil {
		return err
	}
	_, _ = fmt.Fprintf(con.err, "Copied %d records to %s, and read them back.\n", records, c.Dir)
	return nil
}
