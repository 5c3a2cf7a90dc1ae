package cassandra

import (
	"context"

	"viewcount/cassandra/layout"
	"viewcount/internal/ground/batch"
)

const (
	// keysPerQuery stays under ScyllaDB's default limit on the values of an IN.
	keysPerQuery = 100
	// statementsAtOnce bounds what one call to the store has in flight.
	statementsAtOnce = 32
)

// inChunks calls read on the items, keysPerQuery at a time and in parallel.
func inChunks[T any](items []T, read func([]T) error) error {
	return batch.Chunks(items, keysPerQuery, 8, read)
}

// readAll runs n reads, several at a time. The first that fails spares the others a timeout each.
func readAll(ctx context.Context, n, atOnce int, read func(ctx context.Context, i int) error) error {
	if n == 1 {
		return read(ctx, 0)
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	_ = batch.Each(n, atOnce, func(i int) error {
		if ctx.Err() == nil {
			if err := read(ctx, i); err != nil {
				cancel(err)
			}
		}
		return nil
	})
	return context.Cause(ctx)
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
