package cassandra

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gocql/gocql"

	"viewcount/cassandra/layout"
	"viewcount/cassandra/settle"
	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// ListCollections implements [views.Movable].
func (s *Store) ListCollections(ctx context.Context) (list []views.Collection, err error) {
	if s.columns[layout.Entries] == nil {
		return nil, nil
	}
	keys, err := listKeys(s.db.Bookkeeping(ctx, `SELECT DISTINCT collection FROM `+s.db.Name(layout.Entries)))
	for _, key := range keys {
		c := views.Collection{Day: layout.DayOf(key)}
		if c.Service, c.Name, _ = strings.Cut(key[:strings.LastIndexByte(key, '/')], "\x00"); !settle.Keeps(c) {
			list = append(list, c)
		}
	}
	return list, err
}

// fates tell which of a store's claims and bids were followed by their writes.
type fates struct {
	taken    map[layout.Stream]uint32 // the last batch of each that is committed
	receipts map[gocql.UUID]int64     // of all-time counts, by lane
	settled  map[string]bool          // by the id of the record
	open     bool                     // some write is not settled
}

func (s *Store) readFates(ctx context.Context) (f fates, err error) {
	f = fates{taken: map[layout.Stream]uint32{}, receipts: map[gocql.UUID]int64{}, settled: map[string]bool{}}
	if s.columns[layout.Seals] != nil {
		rows := s.db.Bookkeeping(ctx, `SELECT server, stream, seal FROM `+s.db.Name(layout.Seals)).Iter()
		for server, number, text := int64(0), 0, []byte(nil); err == nil && rows.Scan(&server, &number, &text); {
			seal := layout.Seal{Stream: layout.Stream{Server: uint64(server), Number: uint32(number)}}
			err = json.Unmarshal(text, &seal)
			committed := seal.Done
			if err == nil && !seal.Done && !seal.Void {
				committed, err = s.settler.Committed(ctx, seal.Batch())
			}
			if f.taken[seal.Stream] = seal.Seq; !committed {
				f.taken[seal.Stream] = max(seal.Seq, 1) - 1
			}
		}
		if err = errors.Join(err, rows.Close()); err != nil {
			return f, err
		}
	}
	records, err := tables{s}.Rows(ctx, "")
	for _, r := range records {
		f.settled[r.ID], f.open = r.Settled(), f.open || !r.Settled()
	}
	shards, shardsErr := listKeys(s.db.Read(ctx, s.counts.cql(`SELECT DISTINCT {service} FROM {table}`)))
	if err = cmp.Or(err, shardsErr); err != nil {
		return f, err
	}
	slices.Sort(shards)
	column := "lane_id"
	if slices.ContainsFunc(s.columns[layout.Receipts], func(c layout.Column) bool { return c.Name == "lane" }) {
		column = "lane" // format 1's name for it
	}
	rows := s.db.Bookkeeping(ctx, `SELECT bucket, `+column+`, batches FROM `+s.db.Name(layout.Receipts)).Iter()
	for bucket, lane, batches := "", (gocql.UUID{}), int64(0); rows.Scan(&bucket, &lane, &batches); {
		// A service's own id may end as a day's key does.
		if _, isShard := slices.BinarySearch(shards, bucket); isShard || layout.DayOf(bucket) == 0 {
			f.receipts[lane] = max(f.receipts[lane], batches)
		}
	}
	return f, rows.Close()
}

// EachKey implements [views.Movable]. It leaves out a key whose sender died before the write, so that a resend counts.
// The fates are read first: a batch withdraws its bids before it is committed, so those that are left are taken.
func (s *Store) EachKey(ctx context.Context, visit func(views.KeptKey) error) error {
	const size = len(views.Hash{})
	f, err := s.readFates(ctx)
	if err != nil {
		return err
	}
	err = s.onKeys(func(table, column string) (err error) {
		rows := s.db.Bookkeeping(ctx, `SELECT `+column+`, claim, ttl(claim) FROM `+table).Iter()
		for key, text, ttl := []byte(nil), "", (*int)(nil); err == nil && rows.Scan(&key, &text, &ttl); {
			var c layout.Claim
			if text != "" {
				err = json.Unmarshal([]byte(text), &c)
			}
			if err != nil || len(c.Payload) != size { // a batch's verdict is a claim too
				continue
			}
			k := views.KeptKey{Key: views.Hash(key), Payload: views.Hash(c.Payload), Repeat: c.Repeat}
			if ttl != nil {
				k.Expires = s.db.Time().Add(time.Duration(*ttl) * time.Second)
			}
			if f.receipts[gocql.UUID(c.Lane.ID)] >= c.Lane.Seq || f.settled[layout.RecordID(c.Lane, &views.Idempotency{Key: k.Key})] {
				err = visit(k)
			}
		}
		return cmp.Or(rows.Close(), err)
	})
	if err != nil || s.columns[layout.Bids] == nil {
		return err
	}
	rows := s.db.Bookkeeping(ctx, `SELECT bucket, hash, bids FROM `+s.db.Name(layout.Bids)).Iter()
	// Cassandra 4 tells no lifetime of a map's values, so a bid gets the longest.
	expires := s.db.Time().Add(views.DatedKeyLifetime)
	for guard, hash, bids := (layout.Guard{}), []byte(nil), map[string][]byte(nil); err == nil && rows.Scan(&guard.Bucket, &hash, &bids); {
		for id, value := range bids {
			if b := layout.BatchOf(views.Hash([]byte(id))); guard.IsKey() && len(value) >= size && b.Seq <= f.taken[b.Stream] {
				err = visit(views.KeptKey{Key: views.Hash(hash), Payload: views.Hash(value), Repeat: len(value) > size, Expires: expires})
				break
			}
		}
	}
	return cmp.Or(rows.Close(), err)
}

// AddKeys implements [views.Movable]. Each becomes a claim whose lane has a Seq of 0, which says that its write counts.
func (s *Store) AddKeys(ctx context.Context, keys []views.KeptKey) (int, error) {
	// Servers look for claims only for as long as those of this time can last.
	now := s.db.Time()
	if since := s.bidsSince.Load(); since != nil && now.Sub(*since) > time.Minute {
		if _, err := s.db.Transact(ctx, `UPDATE `+s.db.Name(layout.Meta)+` SET value = ? WHERE name = ? IF EXISTS`, strconv.FormatInt(now.Unix(), 10), layout.BidsSince); err != nil {
			return 0, err
		}
		s.bidsSince.Store(&now)
	}
	var added atomic.Int64
	err := batch.UntilFailure(ctx, len(keys), statementsAtOnce, func(ctx context.Context, i int) error {
		k, ttl := keys[i], 0
		if !k.Expires.IsZero() {
			if ttl = int(k.Expires.Sub(now).Seconds()); ttl <= 0 {
				return nil
			}
		}
		if standing, _, err := (tables{s}).ReadClaim(ctx, k.Key[:]); standing != "" || err != nil {
			return err
		}
		added.Add(1)
		text, _ := json.Marshal(layout.Claim{Payload: k.Payload[:], At: now, Repeat: k.Repeat, Version: 2}) // only a time past 9999 can fail
		return s.onKeys(func(table, column string) error {
			return s.db.Bookkeeping(ctx, `INSERT INTO `+table+` (`+column+`, claim) VALUES (?, ?) USING TTL ?`, k.Key[:], text, ttl).Exec()
		})
	})
	return int(added.Load()), err
}

// SetSecret implements [views.Movable].
func (s *Store) SetSecret(ctx context.Context, secret []byte) error {
	notices, err := tables{s}.Notices(ctx)
	if len(notices) > 1 { // one is this program's
		err = fmt.Errorf("a server has %s.%s open, and would hash keys otherwise than the old store; stop it, and start it once the first move has begun", s.db.Keyspace, s.db.Table)
	}
	if err != nil {
		return err
	}
	swapped, err := s.db.SwapMeta(ctx, "secret", string(s.secret), string(secret))
	if swapped {
		s.secret = secret
	} else if err == nil {
		err = errors.New("another move is filling this store")
	}
	return err
}
