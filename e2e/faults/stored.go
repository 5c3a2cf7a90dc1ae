package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gocql/gocql"
)

// stored is what a store holds, with history summed over all time.
type stored struct {
	totals, history, contentHistory map[counter]int64
}

func newStored() stored {
	return stored{map[counter]int64{}, map[counter]int64{}, map[counter]int64{}}
}

// readStored reads the servers' three tables by plain CQL, at the session's level.
func readStored(ctx context.Context, session *gocql.Session, table string) (stored, error) {
	s := newStored()
	return s, errors.Join(
		readTotals(ctx, session, table, s.totals),
		readHistory(ctx, session, table+"_history", "episode_id", s.history),
		readHistory(ctx, session, table+"_content_history", "(text) ''", s.contentHistory),
	)
}

func readTotals(ctx context.Context, session *gocql.Session, table string, into map[counter]int64) error {
	rows := session.Query(`SELECT service_id, content_id, episode_id, view_count FROM ` + table).WithContext(ctx).PageSize(1000).Iter()
	var c counter
	var views int64
	for rows.Scan(&c.Service, &c.Content, &c.Episode, &views) {
		into[c] = views
	}
	return rows.Close()
}

func readHistory(ctx context.Context, session *gocql.Session, table, episode string, into map[counter]int64) error {
	rows := session.Query(`SELECT bucket, content_id, ` + episode + `, q0, q1, q2, q3 FROM ` + table).WithContext(ctx).PageSize(1000).Iter()
	var bucket string
	var c counter
	var q [4]int64
	for rows.Scan(&bucket, &c.Content, &c.Episode, &q[0], &q[1], &q[2], &q[3]) {
		c.Service, _, _ = strings.Cut(bucket, "/")
		into[c] += q[0] + q[1] + q[2] + q[3]
	}
	return rows.Close()
}

// A verdict compares a store with its clients' tallies.
type verdict struct {
	counters                     int
	keyed, keyless               drift
	keyedHistory, keylessHistory drift
	// historyGap is the views by which episodes' histories differ from their totals, and contentGap
	// those by which contents' histories differ from their episodes'.
	historyGap, contentGap int64
	// strays is the views in counters that no client named.
	strays int64
}

func (c *clients) judge(s stored) verdict {
	v := verdict{
		counters: len(s.totals),
		keyed:    c.keyed.drift(s.totals), keyedHistory: c.keyed.drift(s.history),
		keyless: c.keyless.drift(s.totals), keylessHistory: c.keyless.drift(s.history),
		historyGap: distance(s.totals, s.history),
	}
	byContent := map[counter]int64{}
	for c, views := range s.history {
		byContent[counter{Service: c.Service, Content: c.Content}] += views
	}
	v.contentGap = distance(byContent, s.contentHistory)
	v.strays = distance(s.totals, nil) + distance(s.history, nil) - v.keyed.stored - v.keyless.stored - v.keyedHistory.stored - v.keylessHistory.stored
	return v
}

func distance(a, b map[counter]int64) (views int64) {
	for c, n := range a {
		views += max(n-b[c], b[c]-n)
	}
	for c, n := range b {
		if _, ok := a[c]; !ok {
			views += max(n, -n)
		}
	}
	return views
}

// broken returns an error for each guarantee that did not hold. A keyless view in doubt may be in the
// totals and not the history, or the reverse, so bounding each also bounds historyGap.
func (v verdict) broken() (errs []error) {
	for name, d := range map[string]drift{
		"keyed totals": v.keyed, "keyed history": v.keyedHistory, "keyless totals": v.keyless, "keyless history": v.keylessHistory,
	} {
		if !d.bounded() {
			errs = append(errs, fmt.Errorf("%s: %d acknowledged views are lost, and %d views are too many", name, d.lost, d.tooMany))
		}
	}
	if v.contentGap != 0 {
		errs = append(errs, fmt.Errorf("contents' histories differ from their episodes' by %d views", v.contentGap))
	}
	if v.strays != 0 {
		errs = append(errs, fmt.Errorf("%d views are in counters that no client named, or below 0", v.strays))
	}
	return errs
}
