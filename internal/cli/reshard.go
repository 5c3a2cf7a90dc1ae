package cli

import (
	"context"
	"errors"
	"fmt"

	"viewcount/cassandra"
	"viewcount/cassandra/admin"
)

type reshardCmd struct {
	Begin  beginReshardCmd  `cmd:"" help:"Create a store with other shards, to succeed an old one."`
	Finish finishReshardCmd `cmd:"" help:"Copy the old store's keys, hidden titles, corrections and unique viewers into its successor."`
}

var errNoShards = errors.New("reshard needs --cassandra-hosts; the embedded store has no shards")

type beginReshardCmd struct {
	Old string `arg:"" help:"The old store's counter table, in the same keyspace."`
	storeFlags
}

func (*beginReshardCmd) Help() string {
	return `The old store is left as it is. Export and import move the counts: docs/import-export.md has the steps.

Example:

	viewcount reshard begin view_counts --cassandra-hosts db1,db2 --cassandra-table sharded --cassandra-shards 16`
}

func (c *beginReshardCmd) Run(ctx context.Context, con *console) error {
	cfg, err := c.config(con, errNoShards)
	if err != nil {
		return err
	}
	if cfg.Shards == 0 {
		return errors.New("give the new store's number of shards as --cassandra-shards")
	}
	if err := admin.BeginReshard(ctx, cfg, c.Old); err != nil {
		return err
	}
	_, err = fmt.Fprintf(con.out, "The store %s is ready to succeed %s.\n", cfg.Table, c.Old)
	return err
}

type finishReshardCmd struct{ storeFlags }

func (*finishReshardCmd) Help() string {
	return `Stop the old store's servers first. It copies no counts, and is safe to repeat.

Example:

	viewcount reshard finish --cassandra-hosts db1,db2 --cassandra-table sharded`
}

func (c *finishReshardCmd) Run(ctx context.Context, con *console) error {
	cfg, err := c.config(con, errNoShards)
	if err != nil {
		return err
	}
	bar := newProgress(con.err)
	carried, err := cassandra.FinishReshard(ctx, cfg, func(done int) { bar.show("keys and records", done, -1) })
	if bar.clear(); err != nil {
		return err
	}
	warnOfConflicts(con.err, carried)
	_, err = fmt.Fprintf(con.out, "Copied %s of keys and %s of records. Import the old store's last export to complete the counts.\n", rows(carried.Keys), rows(carried.Entries))
	return err
}
