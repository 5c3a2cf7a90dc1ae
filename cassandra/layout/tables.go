package layout

import (
	"fmt"
	"slices"
	"strings"

	"viewcount/views"
)

// A Table is named by what follows the counter table's name in its own. Plans record these names.
type Table string

// docs/architecture.md says what each table holds.
const (
	Meta        Table = "meta"
	Counts      Table = "counts" // the counter table itself
	Totals      Table = "totals"
	EpisodeDays Table = "episode_days"
	ContentDays Table = "content_days"
	EpisodeTags Table = "episode_tags"
	ContentTags Table = "content_tags"
	Receipts    Table = "receipts"
	Unsettled   Table = "unsettled"
	Keys        Table = "keys"
	ViewerMarks Table = "viewer_marks"
	Entries     Table = "entries"
	Bids        Table = "bids"
	Seals       Table = "seals"
	Journal     Table = "journal"
)

// Tables returns a store's tables, in the order that they are created in.
func Tables() []Table {
	return []Table{Meta, Counts, Totals, EpisodeDays, ContentDays, EpisodeTags, ContentTags, Receipts, Unsettled, Keys, ViewerMarks, Entries, Bids, Seals, Journal}
}

// Name returns the table's name in a store whose counter table is called base.
func (t Table) Name(base string) string {
	if t == Counts {
		return base
	}
	return base + "_" + string(t)
}

// Every claim names the column of its key. An upgrade renames it, so that Cassandra itself then refuses each
// claim of a server that would not see the bids.
const (
	KeysColumn       = "key_hash"
	KeysColumnBefore = "hash"
)

// A Column is as system_schema lists it.
type Column struct {
	Name, Type string
	Kind       string // "partition_key", "clustering" or "regular"
	Position   int    // among the columns of its kind, or -1 for a regular one
	Order      string // "asc", "desc", or "none" for any but a clustering column
}

// columns reads definitions such as "hour int asc". The first is the partition key.
func columns(definitions ...string) (list []Column) {
	for i, definition := range definitions {
		words := strings.Fields(definition)
		c := Column{words[0], strings.ReplaceAll(words[1], ",", ", "), "regular", -1, "none"}
		if i == 0 {
			c.Kind, c.Position = "partition_key", 0
		} else if len(words) == 3 {
			c.Kind, c.Position, c.Order = "clustering", i-1, words[2]
		}
		list = append(list, c)
	}
	return list
}

// withSlots adds the counters q0, q1 and so on: one for each quarter hour of a row.
func withSlots(definitions ...string) []Column {
	for q := range views.SlotsPerDay {
		definitions = append(definitions, fmt.Sprintf("q%d counter", q))
	}
	return columns(definitions...)
}

// A row's read merges every SSTable that holds it, and leveled compaction keeps those few. Small chunks
// keep a read of a few cells from unpacking many.
const forPointReads = `compaction = {'class': 'LeveledCompactionStrategy'} AND compression = {'class': 'LZ4Compressor', 'chunk_length_in_kb': 4}`

// definition returns a table's columns, its key first, and its options. Counter tables whose partition
// keys have the same bytes change in one mutation.
func (t Table) definition() ([]Column, string) {
	switch t {
	case Counts:
		return columns("service_id text", "content_id text desc", "episode_id text desc", "view_count counter"), forPointReads
	case Receipts:
		return columns("bucket text", "epoch int asc", "lane_id uuid asc", "batches counter"), forPointReads
	// In the next three, views is the whole row's, and the content "" is the whole shard. removals counts
	// the mutations that took views away, so no change can leave both it and views as they were.
	case Totals:
		return columns("service_id text", "content_id text asc", "views counter", "removals counter"), forPointReads
	case ContentDays:
		return withSlots("bucket text", "content_id text asc", "views counter", "removals counter"), forPointReads
	case EpisodeDays:
		return withSlots("bucket text", "content_id text asc", "episode_id text asc", "views counter"), forPointReads
	// The next two divide those days' tagged views by their combination of tags.
	case ContentTags:
		return withSlots("bucket text", "content_id text asc", "tags text asc", "views counter"), forPointReads
	case EpisodeTags:
		return withSlots("bucket text", "content_id text asc", "episode_id text asc", "tags text asc", "views counter"), forPointReads
	case Unsettled:
		return columns("id text", "job text", "progress text"), ""
	// A claim's Paxos state stays for the grace period, whatever the row's TTL. Neither of the next two sees
	// a deletion, so a short grace cannot bring anything back.
	case Keys:
		return columns(KeysColumn+" blob", "claim text"), "gc_grace_seconds = 86400"
	case ViewerMarks:
		return columns("service_id text", "hash blob asc", "until timestamp"), forPointReads + " AND gc_grace_seconds = 3600"
	// Nothing is deleted from the bids, and a journal's row that came back would be behind its cursor.
	case Bids:
		return columns("bucket blob", "hash blob asc", "bids map<blob,blob>"), forPointReads + " AND gc_grace_seconds = 3600"
	case Journal:
		return columns("segment text", "seq bigint asc", "views blob"), "gc_grace_seconds = 3600"
	case Seals:
		return columns("server bigint", "stream int asc", "seal blob"), ""
	case Entries:
		return columns("collection text", "key blob asc", "value blob"), ""
	default:
		return columns("name text", "value text"), ""
	}
}

// Create returns the statement that creates the table under a full CQL name.
func (t Table) Create(name string) string {
	list, options := t.definition()
	var definitions, key, order []string
	for _, c := range list {
		definitions = append(definitions, c.Name+" "+c.Type)
		if c.Kind != "regular" {
			key = append(key, c.Name)
		}
		if c.Kind == "clustering" {
			order = append(order, c.Name+" "+c.Order)
		}
	}
	with := []string{"", options}
	if order != nil {
		with[0] = "CLUSTERING ORDER BY (" + strings.Join(order, ", ") + ")"
	}
	cql := fmt.Sprintf("CREATE TABLE IF NOT EXISTS %s (%s, PRIMARY KEY (%s))", name, strings.Join(definitions, ", "), strings.Join(key, ", "))
	if with = slices.DeleteFunc(with, func(s string) bool { return s == "" }); len(with) > 0 {
		cql += " WITH " + strings.Join(with, " AND ")
	}
	return cql
}

// SpanFilter returns the condition that confines a query to a span, and its values.
func SpanFilter(span views.Span) (string, []any) {
	switch span {
	case views.Span{}:
		return "", nil
	case views.Span{Low: span.Low, High: span.Low}:
		return ` AND content_id = ? AND episode_id = ?`, []any{span.Low.Content, span.Low.Episode}
	default:
		return ` AND (content_id, episode_id) >= (?, ?) AND (content_id, episode_id) <= (?, ?)`, []any{span.Low.Content, span.Low.Episode, span.High.Content, span.High.Episode}
	}
}
