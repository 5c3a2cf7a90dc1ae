// Package admin makes, checks and reshards a Cassandra store.
package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gocql/gocql"

	"viewcount/cassandra/format1"
	"viewcount/cassandra/layout"
	"viewcount/cassandra/session"
)

// A Schema is what exists of a store.
type Schema struct {
	Columns map[layout.Table][]layout.Column
	// These are the meta rows, and zero where one is absent.
	Format layout.Format
	Secret string
	Shards int

	missing    []layout.Table
	hasFormat1 bool // which is yet to be taken on
}

// outdated reports whether an earlier version made the store, and it lacks something that this one needs.
func (s Schema) outdated() bool { return s.Format != "" && (s.hasFormat1 || s.missing != nil) }

func readColumns(ctx context.Context, db *session.Session) (map[layout.Table][]layout.Column, error) {
	tables := layout.Tables()
	var names []string
	for _, t := range tables {
		names = append(names, t.Name(db.Table))
	}
	found := map[layout.Table][]layout.Column{}
	rows := db.Read(ctx, `SELECT table_name, column_name, type, kind, position, clustering_order FROM system_schema.columns WHERE keyspace_name = ? AND table_name IN ?`,
		db.Keyspace, names).Consistency(gocql.One).Iter()
	var col layout.Column
	for name := ""; rows.Scan(&name, &col.Name, &col.Type, &col.Kind, &col.Position, &col.Order); {
		t := tables[slices.Index(names, name)]
		found[t] = append(found[t], col)
	}
	if err := rows.Close(); err != nil {
		return nil, fmt.Errorf("reading Cassandra's schema: %w", err)
	}
	return found, nil
}

// inspect refuses a store of a later format, with a table of another shape, or with other shards than the
// settings name.
func inspect(ctx context.Context, db *session.Session) (s Schema, err error) {
	if s.Columns, err = readColumns(ctx, db); err != nil {
		return s, err
	}
	if meta := s.Columns[layout.Meta]; meta != nil && layout.Meta.Differences(meta) == nil {
		if err := s.readMeta(ctx, db); err != nil {
			return s, err
		}
	}
	for _, t := range layout.Tables() {
		columns := s.Columns[t]
		if s.hasFormat1 && t == layout.Receipts {
			columns = format1.Renamed(columns)
		}
		if columns == nil {
			s.missing = append(s.missing, t)
		} else if diffs := t.Differences(columns); diffs != nil {
			err = errors.Join(err, fmt.Errorf("the table %s.%s has another shape than viewcount needs, and was left as it is: %s; choose another --cassandra-table",
				db.Keyspace, t.Name(db.Table), strings.Join(diffs, "; ")))
		}
	}
	return s, err
}

func (s *Schema) readMeta(ctx context.Context, db *session.Session) error {
	values := map[string]string{}
	for _, name := range []string{"format", "secret", "shards"} {
		v, err := db.Meta(ctx, name)
		if err != nil {
			return err
		}
		values[name] = v.Text
	}
	s.Format, s.Secret = layout.Format(values["format"]), values["secret"]
	if !slices.Contains([]layout.Format{"", format1.Format, layout.Format2Adopted, layout.Format2, layout.Format3Adopted, layout.Format3}, s.Format) {
		return fmt.Errorf("%s.%s has format %q, and this viewcount reads formats up to %s; run the newer viewcount that wrote it", db.Keyspace, db.Table, s.Format, layout.Format3)
	}
	remains, err := format1.Find(ctx, db)
	s.hasFormat1 = remains.Unfinished(s.Format)
	shards := values["shards"]
	if shards == "" && s.Format != "" {
		shards = "1"
	}
	if shards == "" || err != nil {
		return err
	}
	if s.Shards, err = strconv.Atoi(shards); err != nil || s.Shards < 1 {
		return fmt.Errorf("%s records %q shards, which is no count of them; restore that row", db.Name(layout.Meta), shards)
	}
	if db.Shards != 0 && db.Shards != s.Shards {
		return fmt.Errorf("--cassandra-shards is %d, but %s.%s was made with %d, which cannot change; leave the setting out, or migrate another --cassandra-table and move the counts to it", db.Shards, db.Keyspace, db.Table, s.Shards)
	}
	return nil
}

// ErrNotMigrated ends the error of a store that [Migrate] has yet to finish.
var ErrNotMigrated = errors.New("run `viewcount migrate` with the same --cassandra-* settings")

// Inspect normalizes cfg, and returns the schema of a store that is ready for this version. It changes nothing.
func Inspect(ctx context.Context, cfg *session.Config) (Schema, error) {
	if err := cfg.Normalize(); err != nil {
		return Schema{}, err
	}
	// This session has no keyspace, since the driver gives no reason when that is missing.
	db, err := cfg.ConnectToAsk()
	if err != nil {
		return Schema{}, err
	}
	defer db.Close()
	s, err := inspect(ctx, db)
	switch {
	case err != nil:
		return Schema{}, err
	case s.missing != nil:
		return s, fmt.Errorf("the table %s.%s does not exist; %w", cfg.Keyspace, s.missing[0].Name(cfg.Table), ErrNotMigrated)
	case s.Format == "" || s.Secret == "" || s.hasFormat1:
		return s, fmt.Errorf("the migration of %s.%s did not finish; %w", cfg.Keyspace, cfg.Table, ErrNotMigrated)
	}
	return s, nil
}

// Prepare is Inspect, but first migrates a store that an earlier version made, if that needs it.
func Prepare(ctx context.Context, cfg *session.Config) (Schema, error) {
	s, err := Inspect(ctx, cfg)
	if !s.outdated() {
		return s, err
	}
	cfg.Log.Info("adding this version's tables to the store")
	if _, err := Migrate(ctx, *cfg, ""); err != nil {
		return s, fmt.Errorf("the store needs this version's tables, and they could not be added (%w); with a login that may change the schema, %w", err, ErrNotMigrated)
	}
	return Inspect(ctx, cfg)
}
