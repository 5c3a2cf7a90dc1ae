package cassandra

import (
	"context"
	"slices"
	"strings"

	"github.com/gocql/gocql"

	"viewcount/cassandra/layout"
	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// Scan implements [views.Store].
func (s *Store) Scan(ctx context.Context, service, content string, after views.Key, limit int) ([]views.Count, error) {
	l := s.layout
	if content != "" {
		return s.scanContent(ctx, l.ShardKey(service, l.ShardOf(content)), content, after.Episode, limit)
	}
	descending := func(a, b views.Count) int { return b.Compare(a.Key) }
	return mergeShards(ctx, shardKeys(l, service), after, limit, descending, s.scanShard)
}

func (s *Store) listCounts(ctx context.Context, cql string, args ...any) (counts []views.Count, err error) {
	err = eachCount(s.db.Read(ctx, s.counts.cql(cql), args...), func(c views.Count) { counts = append(counts, c) })
	return counts, err
}

func (s *Store) scanContent(ctx context.Context, shard, content, below string, limit int) ([]views.Count, error) {
	cql, args := selectCounts+` AND {content} = ?`, []any{shard, content}
	if below != "" {
		cql, args = cql+` AND {episode} < ?`, append(args, below)
	}
	// Reversing the contents reverses their episodes too.
	order := s.counts.orderBy(s.counts.ContentsDescending == s.counts.EpisodesDescending)
	return s.listCounts(ctx, cql+order+` LIMIT ?`, append(args, limit)...)
}

func (s *Store) scanShard(ctx context.Context, shard string, after views.Key, limit int) ([]views.Count, error) {
	if s.counts.ContentsDescending != s.counts.EpisodesDescending {
		return s.scanMixedShard(ctx, shard, after, limit)
	}
	cql, args := selectCounts, []any{shard}
	if after != (views.Key{}) {
		cql, args = cql+` AND ({content}, {episode}) < (?, ?)`, append(args, after.Content, after.Episode)
	}
	return s.listCounts(ctx, cql+s.counts.orderBy(true)+` LIMIT ?`, append(args, limit)...)
}

// scanMixedShard is scanShard for a site's table that orders contents one way and episodes the other.
// The contents at both ends of the page are read by themselves, and those between are read whole.
func (s *Store) scanMixedShard(ctx context.Context, shard string, after views.Key, limit int) (counts []views.Count, err error) {
	cql, args := selectCounts, []any{shard}
	if after != (views.Key{}) {
		if counts, err = s.scanContent(ctx, shard, after.Content, after.Episode, limit); err != nil || len(counts) == limit {
			return counts, err
		}
		cql, args = cql+` AND {content} < ?`, append(args, after.Content)
	}
	rest, err := s.listCounts(ctx, cql+s.counts.orderBy(true)+` LIMIT ?`, append(args, limit-len(counts))...)
	if err != nil || len(rest) == 0 {
		return counts, err
	}
	last := rest[len(rest)-1].Content
	rest = slices.DeleteFunc(rest, func(c views.Count) bool { return c.Content == last })
	slices.SortFunc(rest, func(a, b views.Count) int { return b.Compare(a.Key) })
	counts = append(counts, rest...)
	rest, err = s.scanContent(ctx, shard, last, "", limit-len(counts))
	return append(counts, rest...), err
}

// Contents implements [views.Store].
func (s *Store) Contents(ctx context.Context, service, prefix, after string, limit int) ([]views.Count, error) {
	query := func(ctx context.Context, shard, from string, limit int) *gocql.Query {
		if s.KeepsTotals() {
			return s.db.Read(ctx, `SELECT content_id, views FROM `+s.db.Name(layout.Totals)+` WHERE service_id = ? AND content_id >= ? LIMIT ?`, shard, from, limit)
		}
		return s.db.Read(ctx, s.counts.cql(selectViews+` AND {content} >= ?`+s.counts.orderBy(false)), shard, from)
	}
	ascending := func(a, b views.Count) int { return a.Compare(b.Key) }
	return mergeShards(ctx, shardKeys(s.layout, service), views.Key{Content: after}, limit, ascending,
		func(ctx context.Context, shard string, after views.Key, limit int) (totals []views.Count, err error) {
			// No id holds a control character, so none lies between after and this.
			from := max(prefix, after.Content+"\x01")
			err = eachSum(query(ctx, shard, from, limit), func(content string, total int64) bool {
				if !strings.HasPrefix(content, prefix) {
					return false
				}
				totals = append(totals, views.Count{Key: views.Key{Content: content}, Views: total})
				return len(totals) < limit
			})
			return totals, err
		})
}

// mergeShards returns the first limit counts of all shards together. Each shard is asked for its share,
// and for more only while it could still change the answer, so the rows read stay a small multiple of limit.
func mergeShards(ctx context.Context, shards []string, after views.Key, limit int, order func(a, b views.Count) int,
	read func(ctx context.Context, shard string, after views.Key, limit int) ([]views.Count, error)) (merged []views.Count, err error) {
	type cursor struct {
		shard string
		last  views.Count
		page  []views.Count
	}
	var open []cursor
	for _, shard := range shards {
		open = append(open, cursor{shard: shard, last: views.Count{Key: after}})
	}
	for share := min(limit, limit/len(shards)+8); len(open) > 0 && limit > 0; share = min(limit, 2*share) {
		err := batch.UntilFailure(ctx, len(open), statementsAtOnce, func(ctx context.Context, i int) (err error) {
			open[i].page, err = read(ctx, open[i].shard, open[i].last.Key, share)
			return err
		})
		if err != nil {
			return nil, err
		}
		for i, c := range open {
			if merged = append(merged, c.page...); len(c.page) > 0 {
				open[i].last = c.page[len(c.page)-1]
			}
		}
		slices.SortFunc(merged, order)
		merged = merged[:min(len(merged), limit)]
		open = slices.DeleteFunc(open, func(c cursor) bool {
			return len(c.page) < share || len(merged) == limit && order(c.last, merged[limit-1]) >= 0
		})
	}
	return merged, nil
}

// Services implements [views.Store].
func (s *Store) Services(ctx context.Context) ([]string, error) {
	services, err := listKeys(s.db.Read(ctx, s.counts.cql(`SELECT DISTINCT {service} FROM {table}`)))
	for i, shard := range services {
		services[i] = s.layout.ServiceOf(shard)
	}
	slices.Sort(services)
	return slices.Compact(services), err
}

func listKeys(q *gocql.Query) (keys []string, err error) {
	rows := q.Iter()
	for key := ""; rows.Scan(&key); {
		keys = append(keys, key)
	}
	return keys, rows.Close()
}
