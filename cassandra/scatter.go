package cassandra

import (
	"viewcount/cassandra/layout"
	"viewcount/cassandra/session"
	"viewcount/internal/ground/batch"
)

const (
	keysPerQuery = session.KeysPerQuery
	// statementsAtOnce bounds what one call to the store has in flight.
	statementsAtOnce = 32
)

// inChunks calls read on the items, keysPerQuery at a time and in parallel.
func inChunks[T any](items []T, read func([]T) error) error {
	return batch.Chunks(items, keysPerQuery, 8, read)
}

// A shardChunk is some items of one shard, few enough for one query.
type shardChunk[T any] struct {
	key   string // of the shard
	items []T
}

// byShard groups items by the shard of their content.
func byShard[T any](l layout.Layout, service string, items []T, content func(T) string) (chunks []shardChunk[T]) {
	filling := map[int]int{}
	for _, item := range items {
		shard := l.ShardOf(content(item))
		i, ok := filling[shard]
		if !ok || len(chunks[i].items) == keysPerQuery {
			i = len(chunks)
			filling[shard], chunks = i, append(chunks, shardChunk[T]{key: l.ShardKey(service, shard)})
		}
		chunks[i].items = append(chunks[i].items, item)
	}
	return chunks
}

func itself(content string) string { return content }

// shardKeys returns the partition key of each of a service's shards.
func shardKeys(l layout.Layout, service string) []string {
	keys := make([]string, l.Shards)
	for shard := range keys {
		keys[shard] = l.ShardKey(service, shard)
	}
	return keys
}
