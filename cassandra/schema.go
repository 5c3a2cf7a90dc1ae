package cassandra

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gocql/gocql"
)

// format is the version of the tables below, and of the records that they hold as JSON.
const format = "1"

// A table's first column is its partition key.
type table struct {
	suffix  string
	columns []column
	options string
}

type column struct {
	name, kind string
	order      string // of a clustering column: "asc" or "desc"
}

// A counter's read merges every SSTable that holds the row, and leveled compaction keeps those few.
// Small chunks keep a read of a few cells from unpacking many.
const counterOptions = `compaction = {'class': 'LeveledCompactionStrategy'} AND compression = {'class': 'LZ4Compressor', 'chunk_length_in_kb': 4}`

var quarterColumns = []column{{"q0", "counter", ""}, {"q1", "counter", ""}, {"q2", "counter", ""}, {"q3", "counter", ""}}

// The two history tables and the receipts share a partition key, so one mutation covers all three.
var (
	countsTable = table{"", []column{
		{"service_id", "text", ""}, {"content_id", "text", "desc"}, {"episode_id", "text", "desc"}, {"view_count", "counter", ""},
	}, counterOptions}
	// Hour first, so that a ranking reads the current hour and nothing else.
	historyTable = table{"_history", append([]column{
		{"bucket", "text", ""}, {"hour", "int", "asc"}, {"content_id", "text", "asc"}, {"episode_id", "text", "asc"},
	}, quarterColumns...), counterOptions}
	// Content first, so that a chart is one slice a day.
	seriesTable = table{"_content_history", append([]column{
		{"bucket", "text", ""}, {"content_id", "text", "asc"}, {"hour", "int", "asc"},
	}, quarterColumns...), counterOptions}
	receiptsTable = table{"_receipts", []column{
		{"bucket", "text", ""}, {"epoch", "int", "asc"}, {"lane", "uuid", "asc"}, {"batches", "counter", ""},
	}, counterOptions}
	jobsTable = table{"_unsettled", []column{{"id", "text", ""}, {"job", "text", ""}, {"progress", "text", ""}}, ""}
	// A claim's Paxos state stays for the grace period, whatever the row's TTL. Neither of these two
	// tables sees a deletion, so a short grace cannot bring anything back.
	keysTable    = table{"_keys", []column{{"hash", "blob", ""}, {"claim", "text", ""}}, "gc_grace_seconds = 86400"}
	viewersTable = table{"_viewers", []column{{"hash", "blob", ""}, {"until", "timestamp", ""}}, "gc_grace_seconds = 10800"}
	metaTable    = table{"_meta", []column{{"name", "text", ""}, {"value", "text", ""}}, ""}

	tables = []table{countsTable, historyTable, seriesTable, receiptsTable, jobsTable, keysTable, viewersTable, metaTable}
)

func (t table) create(name string) string {
	var columns, key, order, options []string
	for i, c := range t.columns {
		columns = append(columns, c.name+" "+c.kind)
		if i == 0 || c.order != "" {
			key = append(key, c.name)
		}
		if c.order != "" {
			order = append(order, c.name+" "+c.order)
		}
	}
	if order != nil {
		options = append(options, "CLUSTERING ORDER BY ("+strings.Join(order, ", ")+")")
	}
	if t.options != "" {
		options = append(options, t.options)
	}
	cql := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s, PRIMARY KEY (%s))", name, strings.Join(columns, ", "), strings.Join(key, ", "))
	if options != nil {
		cql += " WITH " + strings.Join(options, " AND ")
	}
	return cql
}

// describe words a column as system_schema lists it.
func describe(kind, role string, position int, order string) string {
	switch role {
	case "partition_key":
		return fmt.Sprintf("%s, partition key %d", kind, position+1)
	case "clustering":
		return fmt.Sprintf("%s, clustering column %d, %sending", kind, position+1, order)
	default:
		return kind + ", " + role
	}
}

// differences names every way in which the columns found, by name, are not the table's.
func (t table) differences(found map[string]string) (diffs []string) {
	for i, c := range t.columns {
		want := describe(c.kind, "regular", 0, "")
		if i == 0 {
			want = describe(c.kind, "partition_key", 0, "")
		} else if c.order != "" {
			want = describe(c.kind, "clustering", i-1, c.order)
		}
		if got, ok := found[c.name]; !ok {
			diffs = append(diffs, fmt.Sprintf("it lacks %s (%s)", c.name, want))
		} else if got != want {
			diffs = append(diffs, fmt.Sprintf("%s is (%s) and must be (%s)", c.name, got, want))
		}
		delete(found, c.name)
	}
	for name, got := range found {
		diffs = append(diffs, fmt.Sprintf("it has an extra column %s (%s)", name, got))
	}
	slices.Sort(diffs)
	return diffs
}

// inspect returns the tables that do not exist. It refuses one of another shape, and a store that a
// later format has taken over.
func (c *Config) inspect(ctx context.Context, session *gocql.Session) (missing []table, err error) {
	var misshapen error
	for _, t := range tables {
		found := map[string]string{}
		rows := session.Query(`SELECT column_name, type, kind, position, clustering_order FROM system_schema.columns WHERE keyspace_name = ? AND table_name = ?`,
			c.Keyspace, c.Table+t.suffix).WithContext(ctx).Consistency(gocql.One).Iter()
		var name, kind, role, order string
		for position := 0; rows.Scan(&name, &kind, &role, &position, &order); {
			found[name] = describe(kind, role, position, order)
		}
		if err := rows.Close(); err != nil {
			return nil, fmt.Errorf("reading Cassandra's schema: %w", err)
		}
		if len(found) == 0 {
			missing = append(missing, t)
		} else if diffs := t.differences(found); diffs != nil {
			misshapen = errors.Join(misshapen, fmt.Errorf("the table %s.%s%s has another shape than viewcount needs, and was left as it is: %s; choose another --cassandra-table",
				c.Keyspace, c.Table, t.suffix, strings.Join(diffs, "; ")))
		} else if t.suffix == metaTable.suffix {
			version, err := c.meta(ctx, session, "format")
			if err != nil {
				return nil, fmt.Errorf("reading the store's format: %w", err)
			}
			if version != "" && version != format {
				return nil, fmt.Errorf("%s.%s has format %q, and this viewcount reads format %s; run the newer viewcount that wrote it", c.Keyspace, c.Table, version, format)
			}
		}
	}
	return missing, misshapen
}

// meta returns "" for a name that has no value.
func (c *Config) meta(ctx context.Context, session *gocql.Session, name string) (value string, err error) {
	err = repeatable(session.Query(`SELECT value FROM `+c.name(metaTable)+` WHERE name = ?`, name).WithContext(ctx).Consistency(c.quorum())).Scan(&value)
	return value, found(err)
}
