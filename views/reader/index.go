package reader

import (
	"context"
	"hash/fnv"
	"strings"
	"sync"
	"time"

	"viewcount/internal/ground/memo"
	"viewcount/views"
	"viewcount/views/access"
)

const (
	// A content with up to smallContent episodes is read for each call. A larger one is read once in
	// indexLife, however many ask, and one past maxIndexed is refused.
	smallContent = 2000
	maxIndexed   = 200_000
	indexLife    = 30 * time.Second
	indexBytes   = 96 << 20
	scanRows     = 5000
)

// An indexName is that of a content's index, or of one ranking of it that is being paged through.
type indexName struct {
	service, content string
	ranking          uint64
}

// newIndexName copies the ids, which may be parts of a long request's text.
func newIndexName(service, content string) indexName {
	return indexName{service: strings.Clone(service), content: strings.Clone(content)}
}

// An index is all the listed episodes of one content.
type index struct {
	entries []Entry
	read    time.Time
	tooMany bool
	cleared int // how many were left out

	mu     sync.Mutex
	orders map[Order]ordering
}

type ordering struct {
	entries []Entry
	hash    uint64 // of their ids, so that every server names an order alike. Never 0.
}

func newIndexes() *memo.Cache[indexName, *index] {
	return memo.New(memo.Options[indexName, *index]{
		MaximumWeight: indexBytes,
		Weigher: func(name indexName, all *index) uint32 {
			bytes, each := 200+len(name.service)+len(name.content), 40
			if name.ranking == 0 {
				each *= 5 // it may come to hold every order
			}
			for _, e := range all.entries {
				bytes += each + len(e.Episode)
			}
			return uint32(bytes)
		},
	})
}

// index returns a content's episodes, and whether they were read for this call.
func (r *Reader) index(ctx context.Context, name indexName) (all *index, fresh bool, err error) {
	all, held := r.indexes.GetIfPresent(name)
	if held && r.now().Sub(all.read) >= indexLife {
		r.indexes.Invalidate(name)
		held = false
	}
	if !held {
		if all, err = r.readIndex(ctx, name, smallContent); err != nil || !all.tooMany {
			return all, true, err
		}
		// Others may come to wait for this read, so the first to ask does not end it by leaving.
		shared := r.ctx
		if caller, ok := access.CallerOf(ctx); ok {
			shared = access.WithCaller(shared, caller)
		}
		all, err = r.indexes.Get(shared, name, func(ctx context.Context, name indexName) (*index, error) {
			return limited(ctx, r.largeIndexes, func() (*index, error) { return r.readIndex(ctx, name, maxIndexed) })
		})
	}
	if err == nil && all.tooMany {
		err = views.Errorf(views.LimitExceeded, "the content has more than %d episodes, too many to count or sort; page through it with orderBy: ID_DESCENDING, and without totalCount", maxIndexed)
	}
	return all, false, err
}

func (r *Reader) readIndex(ctx context.Context, name indexName, most int) (*index, error) {
	all := &index{read: r.now()}
	var counts []views.Count
	for after := (views.Key{}); ; after = counts[len(counts)-1].Key {
		limit := min(scanRows, most+1-len(counts))
		rows, err := r.Scan(ctx, name.service, name.content, after, limit)
		if err != nil {
			return nil, err
		}
		if counts = append(counts, rows...); len(counts) > most {
			all.tooMany = true
			return all, nil
		}
		if len(rows) < limit {
			listed, err := r.withoutCleared(ctx, name.service, counts)
			all.entries, all.cleared = entriesOf(listed), len(counts)-len(listed)
			return all, err
		}
	}
}

// sorted calls positioned only to sort by position.
func (all *index) sorted(order Order, positioned func() ([]Entry, error)) (_ ordering, err error) {
	if order == IDDescending {
		return ordering{entries: all.entries}, nil
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	o, ok := all.orders[order]
	if !ok {
		if o.entries = all.entries; order == ByPosition {
			if o.entries, err = positioned(); err != nil {
				return o, err
			}
		}
		o.entries = order.sorted(o.entries)
		hash := fnv.New64a()
		var id []byte
		for _, e := range o.entries {
			id = append(append(id[:0], e.Episode...), 0)
			hash.Write(id)
		}
		if o.hash = max(hash.Sum64(), 1); all.orders == nil {
			all.orders = map[Order]ordering{}
		}
		all.orders[order] = o
	}
	return o, nil
}
