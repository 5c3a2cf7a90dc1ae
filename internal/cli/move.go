package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"viewcount/cassandra"
	"viewcount/cassandra/admin"
	"viewcount/embedded"
	"viewcount/internal/transfer"
	"viewcount/views"
	"viewcount/views/carry"
)

type moveCmd struct {
	Remote remoteFlags `embed:""`

	DataDir  string        `placeholder:"DIR" help:"The new store's folder, if it is an embedded one. No server may have it open."`
	State    string        `default:"./move.state" placeholder:"./move.state" help:"The file that says what has been copied. Keep it until the move is over."`
	RetryFor time.Duration `default:"2m" help:"How long to keep trying while a store is away."`
	storeFlags
}

func (*moveCmd) Help() string {
	return `--url is a server of the old store, and the other flags name the new one, which is created if need be. Each run adds what has changed since the last, and then compares the stores. Run it beside the traffic, and once more when the old store has none: docs/import-export.md has the steps.

Examples:

	viewcount move --url http://old:8080 --cassandra-hosts db1,db2
	viewcount move --url http://old:8080 --cassandra-hosts db1,db2 --cassandra-table sharded --cassandra-shards 16
	viewcount move --url http://old:8080 --data-dir /var/lib/viewcount`
}

func (c *moveCmd) Run(ctx context.Context, con *console) error {
	cfg, err := c.config(con, nil)
	if err != nil {
		return err
	}
	if (len(cfg.Hosts) == 0) == (c.DataDir == "") {
		return errors.New("name the new store by either --cassandra-hosts or --data-dir; the old one is the server's at --url")
	}
	client, err := c.Remote.client(con)
	if err != nil {
		return err
	}
	client.Patience = c.RetryFor
	bar, last := newProgress(con.err), time.Now()
	moved, err := client.Move(ctx, func() (views.Movable, error) {
		if c.DataDir != "" {
			return embedded.Open(c.DataDir, cfg.Log)
		}
		if _, err := admin.Inspect(ctx, new(cfg)); errors.Is(err, admin.ErrNotMigrated) {
			if _, err := admin.Migrate(ctx, cfg, c.Cassandra.Replication); err != nil {
				return nil, err
			}
		}
		return cassandra.Open(ctx, cfg)
	}, c.State, func(stage string, done, of int) {
		// A move can take hours, and is often run where there is no terminal.
		if bar.show(stage, done, of); !bar.visible && time.Since(last) > 5*time.Second {
			last = time.Now()
			cfg.Log.Info("moving", "stage", stage, "done", done)
		}
	})
	if bar.clear(); err != nil {
		return err
	}
	return reportMove(con, moved)
}

func reportMove(con *console, m transfer.Moved) error {
	say := func(format string, args ...any) { _, _ = fmt.Fprintf(con.out, format+"\n", args...) }
	say("Copied %s of counts. Compared %s of counts, %s of keys and %s of records.", rows(m.Added), rows(m.Rows), rows(m.Carried.Keys), rows(m.Carried.Entries))
	warnOfConflicts(con.err, m.Carried)
	if m.Lower > 0 {
		return fmt.Errorf("the new store is lower in %s, which only a correction made there explains: %s", rows(m.Lower), m.Example)
	}
	switch behind := m.Behind + m.Carried.Changed + m.Carried.Unfinished; {
	case behind > 0:
		say("The old store is still changing, by %s during this run. Run this again once it has no traffic.", rows(behind))
	case len(m.Carried.Conflicts) > 0:
		say("The new store has all that the old one has, but for those records that both changed.")
	case m.Higher > 0:
		say("The new store has all that the old one has, and views of its own in %s.", rows(m.Higher))
	default:
		say("The new store has all that the old one has, and the counts are the same.")
	}
	return nil
}

func warnOfConflicts(w io.Writer, carried carry.Result) {
	for _, name := range slices.Sorted(maps.Keys(carried.Conflicts)) {
		_, _ = fmt.Fprintf(w, "Warning: both stores changed %s of %q, and the new store's were kept.\n", rows(carried.Conflicts[name]), name)
	}
}
