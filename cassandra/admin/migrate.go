package admin

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gocql/gocql"

	"viewcount/cassandra/format1"
	"viewcount/cassandra/layout"
	"viewcount/cassandra/session"
	"viewcount/internal/ground/clock"
)

// Migrate creates the keyspace and whichever tables are missing, and returns their names. It is safe to
// repeat, and to run beside servers. A store around a site's own counter table is an adopted one.
// Replication is a factor, a list such as "dc1:3,dc2:3", or "" for up to three replicas in each data centre.
func Migrate(ctx context.Context, cfg session.Config, replication string) (created []string, err error) {
	if err := cfg.Normalize(); err != nil {
		return nil, err
	}
	db, err := cfg.ConnectToAlter()
	if err != nil {
		return nil, err
	}
	defer db.Close()

	found, err := inspect(ctx, db)
	if err == nil && found.outdated() {
		var unlock func()
		if unlock, err = lock(ctx, db); err == nil {
			defer unlock()
			found, err = inspect(ctx, db)
		}
	}
	if err != nil {
		return nil, err
	}
	format := layout.Format3
	if found.Shards == 0 && found.Columns[layout.Counts] != nil {
		if format = layout.Format3Adopted; cfg.Shards > 1 {
			return nil, fmt.Errorf("--cassandra-shards: the table %s.%s exists, and keeps each service in one partition; migrate another --cassandra-table and move the counts to it", cfg.Keyspace, cfg.Table)
		}
	}
	if err := createKeyspace(ctx, db, replication); err != nil {
		return nil, err
	}
	for _, t := range layout.Tables() {
		if slices.Contains(found.missing, t) {
			if err := create(ctx, db, t); err != nil {
				return created, err
			}
			created = append(created, cfg.Keyspace+"."+t.Name(cfg.Table))
		}
		// A new store records its shards before it has a counter table, so that a migration that is cut
		// short does not take that table for a site's own.
		if t == layout.Meta && format == layout.Format3 && found.Shards == 0 {
			if _, err := db.SwapMeta(ctx, "shards", "", strconv.Itoa(max(cfg.Shards, 1))); err != nil {
				return created, err
			}
		}
	}
	if found.hasFormat1 {
		return created, format1.TakeOn(ctx, db, found.Columns[layout.Receipts])
	}
	// The format goes last: it marks the migration as complete.
	rows := [][2]string{{"secret", rand.Text()}, {"retention", "0"}, {"format", string(format)}}
	if found.Format == "" {
		rows = slices.Insert(rows, 0, [2]string{layout.BidsSince, "0"})
	}
	for _, row := range rows {
		if _, err := db.SwapMeta(ctx, row[0], "", row[1]); err != nil {
			return created, err
		}
	}
	return created, nil
}

// lock keeps servers that start together from changing the schema together: two nodes that create one
// table at once give it two ids. It expires soon after its holder dies.
func lock(ctx context.Context, db *session.Session) (unlock func(), err error) {
	meta, holder := db.Name(layout.Meta), rand.Text()
	take := func(ctx context.Context, from *string) (bool, error) {
		return db.Transact(ctx, `UPDATE `+meta+` USING TTL 15 SET value = ? WHERE name = 'migrating' IF value = ?`, holder, from)
	}
	for taken := false; !taken; {
		if taken, err = take(ctx, nil); err == nil && !taken {
			err = clock.Sleep(ctx, time.Second)
		}
		if err != nil {
			return nil, fmt.Errorf("waiting for another migration: %w", err)
		}
	}
	holding, stop := context.WithCancel(ctx)
	var renewals sync.WaitGroup
	renewals.Go(func() {
		for clock.Sleep(holding, 3*time.Second) == nil {
			_, _ = take(holding, &holder) // the next may succeed
		}
	})
	return func() {
		stop()
		renewals.Wait()
		_, _ = db.Transact(ctx, `DELETE FROM `+meta+` WHERE name = 'migrating' IF value = ?`, holder) // or else it expires
	}, nil
}

func create(ctx context.Context, db *session.Session, t layout.Table) error {
	if err := db.Alter(ctx, t.Create(db.Name(t))); err != nil {
		return fmt.Errorf("creating %s: %w", db.Name(t), err)
	}
	return nil
}

var replicationEntry = regexp.MustCompile(`^\s*(?:([\w.-]+)\s*:\s*)?([1-9]\d?)\s*$`)

func createKeyspace(ctx context.Context, db *session.Session, replication string) error {
	var factors []string
	if replication == "" {
		for dc, n := range db.PerDataCentre() {
			factors = append(factors, fmt.Sprintf("'%s': %d", strings.ReplaceAll(dc, "'", "''"), min(n, 3)))
		}
	}
	for entry := range strings.FieldsFuncSeq(replication, func(r rune) bool { return r == ',' }) {
		switch m := replicationEntry.FindStringSubmatch(entry); {
		case m == nil:
			return fmt.Errorf("--cassandra-replication: cannot read %q; give a number such as 3, or a list such as dc1:3,dc2:3", entry)
		case m[1] == "":
			factors = append(factors, "'replication_factor': "+m[2])
		default:
			factors = append(factors, fmt.Sprintf("'%s': %s", m[1], m[2]))
		}
	}

	// A site's login may be allowed to create tables in its keyspace, and no keyspace.
	var name string
	err := db.Query(`SELECT keyspace_name FROM system_schema.keyspaces WHERE keyspace_name = ?`, db.Keyspace).WithContext(ctx).Consistency(gocql.One).Scan(&name)
	if err = session.Found(err); err == nil && name == "" {
		err = db.Alter(ctx, fmt.Sprintf(`CREATE KEYSPACE IF NOT EXISTS "%s" WITH replication = {'class': 'NetworkTopologyStrategy', %s}`,
			db.Keyspace, strings.Join(factors, ", ")))
	}
	if err != nil {
		return fmt.Errorf("creating the keyspace %s: %w", db.Keyspace, err)
	}
	return nil
}
