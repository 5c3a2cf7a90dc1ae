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

// A mark is the end of a counted view's window, under one of its viewer's hashes.
type mark struct {
	content string
	hash    views.Hash
	until   time.Time
	ttl     time.Duration
}

func (m mark) contentID() string { return m.content }

// answerRepeatViews answers the requests whose viewers were seen, or could not be looked for.
func (s *Store) answerRepeatViews(ctx context.Context, service string, writes []views.Write, results []views.Result) {
	var wanted []mark
	for _, r := range writes {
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
	ctx, cancel := s.settler.Stage(ctx)
	defer cancel()
	marks, err := s.readMarks(ctx, service, wanted)
	var keyed []int
	for i, w := range writes {
		switch v := w.Viewer; {
		case v == nil:
		case err != nil:
			results[i].Err = views.NotWritten(err)
		case marks[v.Hash].After(w.Now) && v.Repeats(marks[v.Hash]),
			slices.ContainsFunc(v.Dated, func(h views.Hash) bool { return !marks[h].IsZero() && v.Repeats(marks[h]) }):
			if results[i].Outcome = views.RepeatView; w.Idempotency != nil {
				keyed = append(keyed, i)
			}
		}
	}
	// A known key takes precedence, and an unknown one stays unclaimed.
	_ = batch.Each(len(keyed), statementsAtOnce, func(i int) error {
		if known := s.settler.Duplicate(ctx, service, writes[keyed[i]]); known != (views.Result{}) {
			results[keyed[i]] = known
		}
		return nil
	})
}

// readMarks returns the latest of each of the wanted marks that exists.
func (s *Store) readMarks(ctx context.Context, service string, wanted []mark) (map[views.Hash]time.Time, error) {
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
	old := s.old.MarksQuery()
	chunks := byShard(s.layout, service, wanted, mark.contentID)
	return marks, batch.UntilFailure(ctx, len(chunks), statementsAtOnce, func(ctx context.Context, i int) (err error) {
		hashes := make([][]byte, len(chunks[i].items))
		for j := range hashes {
			hashes[j] = chunks[i].items[j].hash[:]
		}
		if old != "" {
			err = read(s.db.Read(ctx, old, hashes))
		}
		if err == nil {
			err = read(s.db.Read(ctx, `SELECT hash, until FROM `+s.db.Name(layout.ViewerMarks)+` WHERE service_id = ? AND hash IN ?`, chunks[i].key, hashes))
		}
		return err
	})
}

// markViewers opens the window of each viewer whose view was taken. It comes after the count, so that
// a view that failed does not use the window up.
func (s *Store) markViewers(ctx context.Context, service string, writes []views.Write, results []views.Result) {
	var marks []mark
	for i, r := range writes {
		v := r.Viewer
		if v == nil || results[i].Outcome != views.Counted && results[i].Outcome != views.Pending {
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
	ctx, cancel := s.settler.Stage(ctx)
	defer cancel()
	chunks := byShard(s.layout, service, marks, mark.contentID)
	insert := `INSERT INTO ` + s.db.Name(layout.ViewerMarks) + ` (service_id, hash, until) VALUES (?, ?, ?) USING TTL ?`
	_ = batch.Each(len(chunks), statementsAtOnce, func(i int) error {
		b := s.db.RepeatableBatch(ctx)
		for _, m := range chunks[i].items {
			b.Query(insert, chunks[i].key, m.hash[:], m.until, int(m.ttl.Seconds())+1)
		}
		if s.db.ExecuteBatch(b) != nil {
			for _, m := range chunks[i].items {
				s.unmarked.Set(m.hash, m.until)
			}
		}
		return nil
	})
}
