package admin

import (
	"context"
	"fmt"

	"viewcount/cassandra/layout"
	"viewcount/cassandra/session"
)

// Predecessor is the meta row that names the counter table of the store that a successor follows.
const Predecessor = "predecessor"

// InspectAnyFormat is [Inspect] for a store that is only read. One that an earlier version made passes as it is.
func InspectAnyFormat(ctx context.Context, cfg *session.Config) (Schema, error) {
	s, err := Inspect(ctx, cfg)
	if s.outdated() && s.Secret != "" {
		return s, nil
	}
	return s, err
}

// BeginReshard is [Migrate] for a successor of the store whose counter table is oldTable. The successor
// takes that store's secret, so keys and viewers have the same hashes in both. It is safe to repeat.
func BeginReshard(ctx context.Context, cfg session.Config, oldTable string) error {
	oldConfig := cfg.WithTable(oldTable)
	old, err := InspectAnyFormat(ctx, &oldConfig)
	if err != nil {
		return fmt.Errorf("the old store: %w", err)
	}
	if err := nameSuccessor(ctx, cfg, oldConfig.Table, old.Secret); err != nil {
		return err
	}
	_, err = Migrate(ctx, cfg, "")
	return err
}

// nameSuccessor writes the meta rows of a successor, which a migration then leaves as they are.
func nameSuccessor(ctx context.Context, cfg session.Config, oldTable, secret string) error {
	if err := cfg.Normalize(); err != nil {
		return err
	}
	db, err := cfg.ConnectToAlter()
	if err != nil {
		return err
	}
	defer db.Close()
	found, err := inspect(ctx, db)
	var follows session.Value
	if err == nil && found.Columns[layout.Meta] != nil {
		follows, err = db.Meta(ctx, Predecessor)
	}
	if err != nil {
		return err
	}
	if follows.Text != oldTable && (follows.Text != "" || found.Secret != "" || found.Columns[layout.Counts] != nil) {
		return fmt.Errorf("%s.%s is in use; give a name for the new store as --cassandra-table", cfg.Keyspace, cfg.Table)
	}
	if err := create(ctx, db, layout.Meta); err != nil {
		return err
	}
	for _, row := range [][2]string{{Predecessor, oldTable}, {"secret", secret}} {
		if _, err := db.SwapMeta(ctx, row[0], "", row[1]); err != nil {
			return err
		}
	}
	return nil
}
