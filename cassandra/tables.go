package cassandra

import (
	"context"
	"fmt"
	"time"

	"viewcount/cassandra/format1"
	"viewcount/cassandra/layout"
	"viewcount/cassandra/session"
	"viewcount/cassandra/settle"
	"viewcount/views"
)

// tables are [settle.Tables] in CQL.
type tables struct{ *Store }

func markRefusal(err error, certain func(error) bool) error {
	if err != nil && certain(err) {
		return fmt.Errorf("%w: %w", settle.ErrRefused, err)
	}
	return err
}

func (s tables) PutRecord(ctx context.Context, id, record string) error {
	return s.db.Bookkeeping(ctx, `INSERT INTO `+s.db.Name(layout.Unsettled)+` (id, job) VALUES (?, ?)`, id, record).Exec()
}

func (s tables) Record(ctx context.Context, id string) (record string, err error) {
	err = session.Found(s.db.Bookkeeping(ctx, `SELECT job FROM `+s.db.Name(layout.Unsettled)+` WHERE id = ?`, id).Scan(&record))
	return format1.Record(record), err
}

func (s tables) Rows(ctx context.Context, id string) (rows []settle.Row, err error) {
	cql, args := `SELECT id, writetime(job), progress FROM `+s.db.Name(layout.Unsettled), []any(nil)
	if id != "" {
		cql, args = cql+` WHERE id = ?`, []any{id}
	}
	it := s.db.Bookkeeping(ctx, cql, args...).Iter()
	for {
		var r settle.Row
		var micros int64
		if !it.Scan(&r.ID, &micros, &r.Progress) {
			return rows, it.Close()
		}
		if r.Recorded = time.UnixMicro(micros); micros != 0 {
			rows = append(rows, r)
		}
	}
}

func (s tables) SaveProgress(ctx context.Context, id string, old *string, progress string) (bool, error) {
	return s.db.Transact(ctx, `UPDATE `+s.db.Name(layout.Unsettled)+` SET progress = ? WHERE id = ? IF job != null AND progress = ?`, progress, id, old)
}

func (s tables) RemoveRecord(ctx context.Context, id string, old *string) (bool, error) {
	return s.db.Transact(ctx, `DELETE FROM `+s.db.Name(layout.Unsettled)+` WHERE id = ? IF progress = ?`, id, old)
}

func (s tables) Announce(ctx context.Context, server string, notice []byte) error {
	return s.db.Bookkeeping(ctx, `UPDATE `+s.db.Name(layout.Entries)+` USING TTL ? SET value = ? WHERE collection = ? AND key = ?`,
		int(settle.NoticeLifetime.Seconds()), notice, layout.CollectionKey(settle.Servers()), server).Exec()
}

func (s tables) Notices(ctx context.Context) (notices []settle.Notice, err error) {
	it := s.db.Bookkeeping(ctx, `SELECT key, value, ttl(value) FROM `+s.db.Name(layout.Entries)+` WHERE collection = ?`, layout.CollectionKey(settle.Servers())).Iter()
	for {
		var n settle.Notice
		var ttl int
		if !it.Scan(&n.Server, &n.Text, &ttl) {
			return notices, it.Close()
		}
		n.Age = settle.NoticeLifetime - time.Duration(ttl)*time.Second
		notices = append(notices, n)
	}
}

func (s tables) FirstDay(ctx context.Context) (views.Day, error) {
	first, _, err := s.retention(ctx)
	return first, err
}
