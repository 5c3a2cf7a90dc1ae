package cli

import (
	"context"
	"fmt"
	"time"

	"viewcount/cassandra"
	"viewcount/embedded"
	"viewcount/views/check"
)

type upgradeCmd struct {
	DataDir string `default:"./data" help:"The embedded store's folder, which no server may have open."`
	storeFlags
}

func (*upgradeCmd) Help() string {
	return `On Cassandra it runs under live traffic, once every server is this version and no other program writes to the counter table. If it is cut short, run it again. Older versions cannot open the store afterwards.

Examples:

	viewcount upgrade --cassandra-hosts db1,db2
	viewcount upgrade --data-dir /var/lib/viewcount`
}

func (c *upgradeCmd) Run(ctx context.Context, con *console) error {
	cfg, err := c.config(con, nil)
	if err != nil {
		return err
	}
	bar, stages := newProgress(con.err), map[string]bool{}
	show := func(stage string, done, of int) {
		if !bar.visible && !stages[stage] {
			stages[stage] = true
			cfg.Log.Info("upgrading", "stage", stage)
		}
		bar.show(stage, done, of)
	}
	var upgraded bool
	if len(cfg.Hosts) > 0 {
		upgraded, err = cassandra.Upgrade(ctx, cfg, check.Options{Progress: show, Now: time.Now, Log: cfg.Log})
	} else {
		upgraded, err = embedded.Upgrade(ctx, c.DataDir, cfg.Log, func(done, of int) { show("history", done, of) })
	}
	bar.clear()
	switch {
	case ctx.Err() != nil && err != nil:
		return fmt.Errorf("the upgrade was stopped (%w); run it again to finish it", err)
	case err != nil:
		return err
	case upgraded:
		_, err = fmt.Fprintln(con.out, "The store now has format 3.")
	default:
		_, err = fmt.Fprintln(con.out, "The store already has format 3, the newest.")
	}
	return err
}
