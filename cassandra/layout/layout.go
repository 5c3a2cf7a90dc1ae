// Package layout says what the Cassandra store's tables are, and what a write does to them. All of it
// is a stored format: what a released version does here never changes. It does no I/O.
package layout

import (
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"viewcount/views"
)

// MaxShards bounds the statements of a read that covers a whole service.
const MaxShards = 1024

// A Layout decides where each counter lives.
type Layout struct{ Shards int }

// ShardOf returns the shard that holds a content, and all of its episodes.
func (l Layout) ShardOf(content string) int {
	if l.Shards == 1 {
		return 0
	}
	return int(xxhash.Sum64String(content) % uint64(l.Shards))
}

// ShardKey returns the partition key of a shard's all-time counts.
func (l Layout) ShardKey(service string, shard int) string {
	if l.Shards == 1 {
		return service
	}
	return service + "#" + strconv.Itoa(shard)
}

// ServiceOf undoes ShardKey.
func (l Layout) ServiceOf(shardKey string) string {
	if end := strings.LastIndexByte(shardKey, '#'); l.Shards > 1 && end > 0 {
		return shardKey[:end]
	}
	return shardKey
}

// DayKey returns the partition key of one day of a shard's history.
func DayKey(shardKey string, day views.Day) string { return shardKey + "/" + strconv.Itoa(int(day)) }

// CollectionKey returns the partition key of a collection.
func CollectionKey(c views.Collection) string { return DayKey(c.Service+"\x00"+c.Name, c.Day) }

// DayOf returns the day of a key from DayKey or CollectionKey, or 0 if it has none.
func DayOf(key string) views.Day {
	day, _ := strconv.ParseInt(key[strings.LastIndexByte(key, '/')+1:], 10, 32)
	return views.Day(day)
}

// A Format is the value of the meta row "format".
type Format string

// Running totals are whole in some formats. In the others other programs may write to the counter table,
// so totals are added up from their episodes until an upgrade.
const (
	Format2        Format = "2"
	Format2Adopted Format = "2-upgrading"
	Format3        Format = "3"
	Format3Adopted Format = "3-adopted"
)

// HasTotals reports whether the running totals are whole.
func (f Format) HasTotals() bool { return f == Format2 || f == Format3 }

// Raised returns the like of f in format 3, which has the same tables and more kinds of row.
func (f Format) Raised() Format {
	if f.HasTotals() {
		return Format3
	}
	return Format3Adopted
}

// BidsSince is the meta row with the Unix time from which keys are bid on, and no longer claimed. Claims
// are still looked for until those of that time have expired, so whatever copies keys in sets it again.
const BidsSince = "bids_since"
