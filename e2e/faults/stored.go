package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/gocql/gocql"

	"viewcount/internal/testkit/cassandratest"
)

// stored is what a store holds. Each kind has episodes, contents and services, in counters of their own.
type stored struct {
	totals map[counter]int64
	// history is summed over all quarter hours.
	history map[counter]int64
	// slices has the history of each value of the tag. It is nil for a store that has no tags.
	slices slicesOf
	// dayGap is the views by which days' own counters differ from their quarter hours.
	dayGap int64
}

func newStored() stored { return stored{totals: map[counter]int64{}, history: map[counter]int64{}} }

// readStored reads the site's tables by plain CQL, at the session's level. It shares no code with the
// store, so that a fault there cannot hide itself.
func (at *site) readStored(ctx context.Context, session *gocql.Session) (stored, error) {
	s := newStored()
	const ofContents, ofEpisodes = `content_id, (text) ''`, `content_id, episode_id`
	read := func(suffix, columns string, visit func(counter, []int64)) error {
		return eachRow(ctx, session, columns, cassandratest.Keyspace+"."+at.table+suffix, visit)
	}
	total := func(c counter, views []int64) { s.totals[c] += views[0] }
	errs := []error{read("", `service_id, `+ofEpisodes+`, view_count`, total)}

	if at.kind == upgraded {
		// Format 1 has no counters for a content's total or a service, so the upgrade must supply them.
		// Its hours stay where they are, and services' history is summed from them when it is read.
		errs = append(errs,
			read("_history", `bucket, `+ofEpisodes+quarters(4), func(c counter, q []int64) { s.history[c] += sum(q) }),
			read("_content_history", `bucket, `+ofContents+quarters(4), func(c counter, q []int64) {
				s.history[c] += sum(q)
				s.history[c.service()] += sum(q)
			}))
		if !at.upgrade.deployed {
			return s, errors.Join(errs...)
		}
	}
	day := func(c counter, views []int64) {
		whole, parts := views[0], sum(views[1:])
		s.history[c] += parts
		s.dayGap += max(whole-parts, parts-whole)
	}
	if at.clients.tagged {
		s.slices = slicesOf{}
		errs = append(errs, s.readSlices(ctx, session, `episode_id`, cassandratest.Keyspace+"."+at.table+"_episode_tags"),
			s.readSlices(ctx, session, `(text) ''`, cassandratest.Keyspace+"."+at.table+"_content_tags"))
	}
	errs = append(errs,
		read("_totals", `service_id, `+ofContents+`, views`, total),
		read("_episode_days", `bucket, `+ofEpisodes+`, views`+quarters(96), day),
		read("_content_days", `bucket, `+ofContents+`, views`+quarters(96), day))
	return s, errors.Join(errs...)
}

func quarters(n int) (columns string) {
	for q := range n {
		columns += fmt.Sprint(", q", q)
	}
	return columns
}

func sum(list []int64) (total int64) {
	for _, n := range list {
		total += n
	}
	return total
}

// eachRow reads three ids, and then counters. A partition's key is its service, then any shard and day.
func eachRow(ctx context.Context, session *gocql.Session, columns, table string, visit func(counter, []int64)) error {
	var c counter
	var partition string
	counts := make([]int64, strings.Count(columns, ",")-2)
	into := []any{&partition, &c.Content, &c.Episode}
	for i := range counts {
		into = append(into, &counts[i])
	}
	rows := session.Query(`SELECT ` + columns + ` FROM ` + table).WithContext(ctx).PageSize(1000).Iter()
	for rows.Scan(into...) {
		c.Service = partition[:strings.IndexAny(partition+"/", "#/")]
		visit(c, counts)
	}
	return rows.Close()
}
