package cassandra

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gocql/gocql"

	"viewcount/cassandra/layout"
	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// oldMarksPerBatch is the most partitions that Cassandra takes in a batch without a warning. Version 1
// has a partition for each mark; version 2 has one for each shard, so a batch of views needs one read
// and one write.
const oldMarksPerBatch = 10

// A mark is the end of a counted view's window, under one of its viewer's hashes.
type mark struct {
	content string
	hash    views.Hash
	until   time.Time
	ttl     time.Duration
}

func (m mark) contentID() string { return m.content }

// answerRepeatViews answers the requests whose viewers were seen, or could not be looked for.
func (s *Store) answerRepeatViews(ctx context.Context, st *state, service string, requests []*request) {
	var wanted []mark
	for _, r := range requests {
		if r.Viewer != nil {
			wanted = append(wanted, mark{content: r.Deltas[0].Content, hash: r.Viewer.Hash})
			for _, hash := range r.Viewer.Dated {
				wanted = append(wanted, mark{content: r.Deltas[0].Content, hash: hash})
			}
		}
	}
	if wanted == nil {
		return
	}
	ctx, cancel := s.stage(ctx)
	defer cancel()
	marks, err := s.readMarks(ctx, st, service, wanted)
	var keyed []*request
	for _, r := range requests {
		switch v := r.Viewer; {
		case v == nil:
		case err != nil:
			r.Err = views.NotWritten(err)
		case marks[v.Hash].After(r.Now) && v.Repeats(marks[v.Hash]),
			slices.ContainsFunc(v.Dated, func(h views.Hash) bool { return !marks[h].IsZero() && v.Repeats(marks[h]) }):
			if r.Outcome = views.RepeatView; r.Idempotency != nil {
				keyed = append(keyed, r)
			}
		}
	}
	// A known key takes precedence, and an unknown one stays unclaimed.
	_ = batch.Each(len(keyed), statementsAtOnce, func(i int) error {
		r := keyed[i]
		if c, err := s.readClaim(ctx, r.Idempotency.Key[:]); err != nil {
			r.Result = views.Result{Err: views.NotWritten(err)}
		} else if c.text != "" {
			r.Result = s.answerDuplicate(ctx, service, r.Write, c.Claim)
		}
		return nil
	})
}

// readMarks returns the latest of each of the wanted marks that exists.
func (s *Store) readMarks(ctx context.Context, st *state, service string, wanted []mark) (map[views.Hash]time.Time, error) {
	marks := map[views.Hash]time.Time{}
	for _, m := range wanted {
		if until, ok := s.unmarked.GetIfPresent(m.hash); ok {
			marks[m.hash] = until
		}
	}
	var mu sync.Mutex
	read := func(q *gocql.Query) error {
		rows := q.Iter()
		mu.Lock()
		defer mu.Unlock()
		var until time.Time
		for hash := []byte(nil); rows.Scan(&hash, &until); {
			if until.After(marks[views.Hash(hash)]) {
				marks[views.Hash(hash)] = until
			}
		}
		return rows.Close()
	}
	// Marks from before an upgrade count until they have all expired.
	old := views.DayOf(time.Now().Add(-views.DatedMarkLifetime)) < st.oldUntil
	chunks := byShard(st.Layout, service, wanted, mark.contentID)
	return marks, readAll(ctx, len(chunks), statementsAtOnce, func(ctx context.Context, i int) (err error) {
		hashes := make([][]byte, len(chunks[i].items))
		for j := range hashes {
			hashes[j] = chunks[i].items[j].hash[:]
		}
		if old {
			err = read(s.read(ctx, `SELECT hash, until FROM `+s.cfg.name(layout.Viewers)+` WHERE hash IN ?`, hashes))
		}
		if st.hasNewTables() && err == nil {
			err = read(s.read(ctx, `SELECT hash, until FROM `+s.cfg.name(layout.ViewerMarks)+` WHERE service_id = ? AND hash IN ?`, chunks[i].key, hashes))
		}
		return err
	})
}

// markViewers opens the window of each viewer whose view was taken. It comes after the count, so that
// a view that failed does not use the window up.
func (s *Store) markViewers(ctx context.Context, st *state, service string, requests []*request) {
	var marks []mark
	for _, r := range requests {
		v := r.Viewer
		if v == nil || r.Outcome != views.Counted && r.Outcome != views.Pending {
			continue
		}
		if v.Until.After(r.Now) {
			marks = append(marks, mark{r.Deltas[0].Content, v.Hash, v.Until, v.Until.Sub(r.Now)})
		}
		if v.Dated != nil {
			marks = append(marks, mark{r.Deltas[0].Content, v.Dated[0], v.Until, views.DatedMarkLifetime})
		}
	}
	if marks == nil {
		return
	}
	ctx, cancel := s.stage(ctx)
	defer cancel()
	var chunks []shardChunk[mark]
	insert := `INSERT INTO ` + s.cfg.name(layout.Viewers) + ` (hash, until) VALUES (?, ?) USING TTL ?`
	if st.Version == 1 {
		for items := range slices.Chunk(marks, oldMarksPerBatch) {
			chunks = append(chunks, shardChunk[mark]{items: items})
		}
	} else {
		chunks = byShard(st.Layout, service, marks, mark.contentID)
		insert = `INSERT INTO ` + s.cfg.name(layout.ViewerMarks) + ` (service_id, hash, until) VALUES (?, ?, ?) USING TTL ?`
	}
	_ = batch.Each(len(chunks), statementsAtOnce, func(i int) error {
		b := s.repeatableBatch(ctx)
		for _, m := range chunks[i].items {
			values := []any{chunks[i].key, m.hash[:], m.until, int(m.ttl.Seconds()) + 1}
			if st.Version == 1 {
				values = values[1:]
			}
			b.Query(insert, values...)
		}
		if s.session.ExecuteBatch(b) != nil {
			for _, m := range chunks[i].items {
				s.unmarked.Set(m.hash, m.until)
			}
		}
		return nil
	})
}
