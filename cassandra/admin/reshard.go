package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/gocql/gocql"
	"golang.org/x/sync/errgroup"

	"viewcount/cassandra/layout"
	"viewcount/cassandra/session"
	"viewcount/cassandra/settle"
	"viewcount/views"
	"viewcount/views/job"
)

// A store's shards cannot change, so a site moves to a successor in the same keyspace. Export and import
// carry its counts there, and this file carries the rest. Nothing here writes to the old store.

// predecessor is the meta row that names the counter table of the store that a successor follows.
const predecessor = "predecessor"

// Progress is told how far a long job has come.
type Progress func(stage string, done, of int)

// open connects to a store that is ready for this version.
func open(ctx context.Context, cfg session.Config) (*session.Session, Schema, error) {
	found, err := Inspect(ctx, &cfg)
	if err != nil {
		return nil, found, err
	}
	db, err := cfg.Connect()
	return db, found, err
}

// BeginReshard is [Migrate] for a successor of the store whose counter table is oldTable. The successor
// takes that store's secret, so keys and viewers have the same hashes in both. It is safe to repeat.
func BeginReshard(ctx context.Context, cfg session.Config, oldTable string) error {
	oldConfig := cfg.WithTable(oldTable)
	old, err := Inspect(ctx, &oldConfig)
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
		follows, err = db.Meta(ctx, predecessor)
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
	for _, row := range [][2]string{{predecessor, oldTable}, {"secret", secret}} {
		if _, err := db.SwapMeta(ctx, row[0], "", row[1]); err != nil {
			return err
		}
	}
	return nil
}

// Carried says how much [FinishReshard] copied.
type Carried struct{ Keys, Entries int }

// FinishReshard copies into a successor the keys that have counted in its predecessor, and that store's
// collections. Each row keeps the time of its writing, so none replaces what the successor's servers
// have written since, and it is safe to repeat. It fails unless the old store stands still.
func FinishReshard(ctx context.Context, cfg session.Config, progress Progress) (carried Carried, err error) {
	db, _, err := open(ctx, cfg)
	if err != nil {
		return carried, err
	}
	defer db.Close()
	follows, err := db.Meta(ctx, predecessor)
	table := follows.Text
	if err != nil || table == "" {
		return carried, cmp.Or(err, fmt.Errorf("%s.%s was not made by `viewcount reshard begin`; give the new store as --cassandra-table", db.Keyspace, db.Table))
	}
	old, found, err := open(ctx, cfg.WithTable(`"`+table+`"`))
	if err != nil {
		return carried, fmt.Errorf("the old store: %w", err)
	}
	defer old.Close()

	if err := refuseUnfinished(ctx, old); err != nil {
		return carried, err
	}
	column := layout.KeysColumn
	if slices.ContainsFunc(found.Columns[layout.Keys], func(c layout.Column) bool { return c.Name == layout.KeysColumnBefore }) {
		column = layout.KeysColumnBefore
	}
	before, err := readFates(ctx, old, found)
	if err != nil {
		return carried, err
	}
	if carried.Keys, err = copyKeys(ctx, db, old, column, before, progress); err != nil {
		return carried, fmt.Errorf("copying keys: %w", err)
	}
	bids, err := copyBids(ctx, db, old)
	if carried.Keys += bids; err != nil {
		return carried, fmt.Errorf("copying keys: %w", err)
	}
	if carried.Entries, err = copyEntries(ctx, db, old, progress); err != nil {
		return carried, fmt.Errorf("copying records: %w", err)
	}
	after, err := readFates(ctx, old, found)
	if err == nil && !maps.Equal(before.receipts, after.receipts) {
		err = fmt.Errorf("%s took writes meanwhile; stop its servers, and run this again", table)
	}
	return carried, err
}

// fates tell which of a store's claims were followed by their writes.
type fates struct {
	receipts map[gocql.UUID]int64 // of all-time counts, by lane
	settled  map[string]bool      // by the id of the record
}

func (f fates) counted(key []byte, c layout.Claim) bool {
	return f.receipts[gocql.UUID(c.Lane.ID)] >= c.Lane.Seq || f.settled[layout.RecordID(c.Lane, &views.Idempotency{Key: views.Hash(key)})]
}

// refuseUnfinished refuses a store with a job or a journal that is open, which both stores would then finish.
func refuseUnfinished(ctx context.Context, old *session.Session) error {
	turns := layout.CollectionKey(job.Turns())
	rows := old.Bookkeeping(ctx, `SELECT collection, value FROM `+old.Name(layout.Entries)+` WHERE collection IN ?`, []string{turns, layout.CollectionKey(settle.Owners())}).Iter()
	var value []byte
	for collection := ""; rows.Scan(&collection, &value); {
		var open struct{ Job, Journals any }
		if err := json.Unmarshal(value, &open); err != nil || open.Job != nil || open.Journals != nil {
			return errors.Join(fmt.Errorf("%s has a correction or a journal that is not finished; run a server on it for a minute, without traffic, which finishes it", old.Table), rows.Close())
		}
	}
	return rows.Close()
}

// copyBids copies each key whose bid is taken, as a claim.
func copyBids(ctx context.Context, db, old *session.Session) (int, error) {
	seals := map[layout.Stream]layout.Seal{}
	rows := old.Bookkeeping(ctx, `SELECT server, stream, seal FROM `+old.Name(layout.Seals)).Iter()
	for server, stream, text := int64(0), 0, []byte(nil); rows.Scan(&server, &stream, &text); {
		var seal layout.Seal
		if err := json.Unmarshal(text, &seal); err != nil || !seal.Done && !seal.Void {
			return 0, errors.Join(fmt.Errorf("%s has writes that are not settled; run a server on it for a minute, without traffic", old.Table), rows.Close())
		}
		seals[layout.Stream{Server: uint64(server), Number: uint32(stream)}] = seal
	}
	if err := rows.Close(); err != nil {
		return 0, err
	}
	insert := `INSERT INTO ` + db.Name(layout.Keys) + ` (` + layout.KeysColumn + `, claim) VALUES (?, ?) USING TTL ?`
	copied, err := copyRows(ctx, db, old.Bookkeeping(ctx, `SELECT bucket, hash, bids FROM `+old.Name(layout.Bids)).Iter(), insert, func(int) {}, func(row gocql.Scanner) ([]any, error) {
		var guard layout.Guard
		var hash []byte
		var bids map[string][]byte
		if err := row.Scan(&guard.Bucket, &hash, &bids); err != nil || !guard.IsKey() {
			return nil, err
		}
		for id, value := range bids {
			batch, size := layout.BatchOf(views.Hash([]byte(id))), len(views.Hash{})
			if taken, _ := seals[batch.Stream].Fate(batch.Seq); taken && len(value) >= size {
				text, err := json.Marshal(layout.Claim{Payload: value[:size], Repeat: len(value) > size, Version: 2})
				return []any{hash, text, int(views.DatedKeyLifetime.Seconds())}, err
			}
		}
		return nil, nil
	})
	if err == nil {
		_, err = db.Transact(ctx, `UPDATE `+db.Name(layout.Meta)+` SET value = ? WHERE name = ? IF EXISTS`, strconv.FormatInt(db.Time().Unix(), 10), layout.BidsSince)
	}
	return copied, err
}

// readFates refuses a store that has an open write.
func readFates(ctx context.Context, old *session.Session, found Schema) (fates, error) {
	f := fates{map[gocql.UUID]int64{}, map[string]bool{}}
	records := old.Bookkeeping(ctx, `SELECT id, progress FROM `+old.Name(layout.Unsettled)).Iter()
	for r := (settle.Row{}); records.Scan(&r.ID, &r.Progress); {
		if !r.Settled() {
			return f, errors.Join(fmt.Errorf("%s has writes that are not settled; run a server on it, without traffic, until viewcount_unsettled_writes is 0", old.Table), records.Close())
		}
		f.settled[r.ID] = true
	}
	shards, isShard := old.Read(ctx, `SELECT DISTINCT `+layout.ShapeOf(found.Columns[layout.Counts]).Service+` FROM `+old.Name(layout.Counts)).Iter(), map[string]bool{}
	for shard := ""; shards.Scan(&shard); {
		isShard[shard] = true
	}
	if err := errors.Join(records.Close(), shards.Close()); err != nil {
		return f, fmt.Errorf("reading the old store: %w", err)
	}
	rows := old.Bookkeeping(ctx, `SELECT bucket, lane_id, batches FROM `+old.Name(layout.Receipts)).Iter()
	var lane gocql.UUID
	var batches int64
	for bucket := ""; rows.Scan(&bucket, &lane, &batches); {
		// A service's own id may end as a day's key does.
		if isShard[bucket] || layout.DayOf(bucket) == 0 {
			f.receipts[lane] = max(f.receipts[lane], batches)
		}
	}
	return f, rows.Close()
}

// copyKeys leaves out a claim whose sender died before the write, so that a resend of it counts.
func copyKeys(ctx context.Context, db, old *session.Session, column string, f fates, progress Progress) (int, error) {
	insert := `INSERT INTO ` + db.Name(layout.Keys) + ` (` + layout.KeysColumn + `, claim) VALUES (?, ?) USING TTL ? AND TIMESTAMP ?`
	rows := old.Bookkeeping(ctx, `SELECT `+column+`, claim, ttl(claim), writetime(claim) FROM `+old.Name(layout.Keys)).Iter()
	return copyRows(ctx, db, rows, insert, func(done int) { progress("keys", done, -1) }, func(row gocql.Scanner) ([]any, error) {
		var key, text []byte
		var ttl *int
		var written int64
		var c layout.Claim
		if err := row.Scan(&key, &text, &ttl, &written); err != nil || len(text) == 0 || ttl != nil && *ttl <= 0 {
			return nil, err
		}
		if err := json.Unmarshal(text, &c); err != nil || !f.counted(key, c) {
			return nil, err
		}
		// A lane with a Seq of 0 says that the write counts, and needs no receipt.
		text, err := json.Marshal(layout.Claim{Payload: c.Payload, At: c.At, Repeat: c.Repeat, Version: 2})
		return []any{key, text, *cmp.Or(ttl, new(0)), written}, err
	})
}

func copyEntries(ctx context.Context, db, old *session.Session, progress Progress) (int, error) {
	update := `UPDATE ` + db.Name(layout.Entries) + ` USING TIMESTAMP ? SET value = ? WHERE collection = ? AND key = ?`
	// A value may be a megabyte.
	rows := old.Bookkeeping(ctx, `SELECT writetime(value), value, collection, key FROM `+old.Name(layout.Entries)).PageSize(100).Iter()
	return copyRows(ctx, db, rows, update, func(done int) { progress("records", done, -1) }, func(row gocql.Scanner) ([]any, error) {
		var written int64
		var value, key []byte
		var collection string
		// The old store's servers are its own.
		if err := row.Scan(&written, &value, &collection, &key); err != nil || collection == layout.CollectionKey(settle.Servers()) || collection == layout.CollectionKey(settle.Owners()) {
			return nil, err
		}
		return []any{written, value, collection, key}, nil
	})
}

// copyRows runs a statement with the values of each row, but for the rows that give none.
func copyRows(ctx context.Context, db *session.Session, rows *gocql.Iter, cql string, progress func(done int), values func(gocql.Scanner) ([]any, error)) (copied int, err error) {
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(32)
	row := rows.Scanner()
	for err == nil && ctx.Err() == nil && row.Next() {
		var args []any
		if args, err = values(row); args != nil && err == nil {
			writes.Go(db.Bookkeeping(ctx, cql, args...).Exec)
			copied++
			progress(copied)
		}
	}
	stopped := context.Cause(ctx)
	return copied, cmp.Or(writes.Wait(), err, row.Err(), stopped)
}
