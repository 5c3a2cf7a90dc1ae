package resolvers

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"viewcount/internal/testkit/texttest"
	"viewcount/resolvers/direct"
	"viewcount/views/access"
	"viewcount/views/core"
)

func TestDirectWritingGivesGqlgensBytes(t *testing.T) {
	fast, slow := newSite(t, core.Options{}), newSite(t, core.Options{})
	var written atomic.Int64
	fast.root.write = func(ctx context.Context, value any) any {
		value = direct.Write(ctx, value)
		if _, ok := value.(graphql.Marshaler); ok {
			written.Add(1)
		}
		return value
	}
	slow.root.write = func(_ context.Context, value any) any { return value }
	slow.root.shortcuts = false

	failed := 0
	for seed := range uint64(1000) {
		var replies [2]string
		var query string
		for i, s := range []*site{fast, slow} {
			a := newAuthor(s, seed)
			a.plain, a.longest = true, 10
			if query = a.document(); seed%3 == 1 {
				query = a.shortcut()
			}
			_, next := s.start(s.as(access.Anonymous), query, nil)
			response := next()
			// Fields that run side by side report in any order.
			slices.SortFunc(response.Errors, func(a, b *gqlerror.Error) int { return strings.Compare(a.Path.String(), b.Path.String()) })
			replies[i] = encode(response)
		}
		if replies[0] != replies[1] {
			t.Fatalf("seed %d: %s\ngave %s\n not %s", seed, query, replies[0], replies[1])
		}
		failed += min(strings.Count(replies[0], "UNAVAILABLE"), 1)
	}
	if written.Load() < 500 || failed < 50 {
		t.Errorf("only %d values were written directly, and %d documents met a failed read", written.Load(), failed)
	}
}

func TestAPanicInOneElementSparesTheRest(t *testing.T) {
	s := newSite(t, core.Options{})
	s.store.onRead(func(service string) {
		if service == "bad" {
			panic("in the store")
		}
	})
	const chart = `contentIds: ["c"]) { contentId history(from: "2026-03-18T00:00:00Z", to: "2026-03-19T00:00:00Z") { views } }`
	texttest.Expect(t, s.ask(`{ a: contents(serviceId: "bad", `+chart+` b: contents(serviceId: "s", `+chart+` }`),
		"internal error", `"data":{"a":[{"contentId":"c","history":null}],"b":[{"contentId":"c","history":[{"views":0}]}]}`)
}

func TestAShortcutThatFailsAfterItsWriteCountsOnce(t *testing.T) {
	s := newSite(t, core.Options{})
	s.store.failFor("s")
	texttest.Expect(t, s.ask(`mutation { incrementView(`+theEpisode+`) { outcome episode `+bothCounts+` } }`),
		"UNAVAILABLE", `{"outcome":"COUNTED","episode":{"viewCount":1,"content":{"viewCount":null}}}`)
	s.store.failFor("")
	s.expectCounts(1, 1)
}
