package resolvers

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views"
	"viewcount/views/core"
)

type listed struct {
	TotalCount int
	Nodes      []struct {
		ID        string
		ViewCount int64
	}
	PageInfo struct {
		HasNextPage bool
		EndCursor   *string
	}
}

func (s *site) page(order string, first int, after *string) listed {
	s.t.Helper()
	var reply struct {
		Errors any
		Data   struct{ Content struct{ Episodes listed } }
	}
	got := s.ask(`query($o: EpisodeOrder!, $n: Int!, $a: String) { content(serviceId: "s", contentId: "c") { episodes(orderBy: $o, first: $n, after: $a) {
		totalCount nodes { id: episodeId viewCount } pageInfo { hasNextPage endCursor } } } }`, map[string]any{"o": order, "n": first, "a": after})
	storetest.Equal(s.t, "decoding", json.Unmarshal([]byte(got), &reply), nil)
	storetest.Equal(s.t, "errors", reply.Errors, nil)
	return reply.Data.Content.Episodes
}

// walk pages through the content, and calls between after each page.
func (s *site) walk(order string, first int, between func()) string {
	s.t.Helper()
	var ids []string
	for page := s.page(order, first, nil); ; page = s.page(order, first, page.PageInfo.EndCursor) {
		for _, node := range page.Nodes {
			ids = append(ids, node.ID)
		}
		if between(); !page.PageInfo.HasNextPage {
			return strings.Join(ids, " ")
		}
	}
}

func TestEveryOrder(t *testing.T) {
	s := newSite(t, core.Options{})
	natural := strings.Fields("-1 01화 1화 2화 2.5화 ３화 10화 99999999999999999999 100000000000000000000 S1E2 S1E10 S2E1 a 외전")
	for i, id := range natural {
		s.add("s", "c", id, int64(1+i%2), 0)
	}
	reversed := func(ids []string) string {
		ids = slices.Clone(ids)
		slices.Reverse(ids)
		return strings.Join(ids, " ")
	}
	for order, want := range map[string]string{
		"ID_DESCENDING": reversed(slices.Sorted(slices.Values(natural))), "NATURAL": strings.Join(natural, " "), "NATURAL_DESCENDING": reversed(natural),
		"MOST_VIEWED": "01화 2화 ３화 99999999999999999999 S1E2 S2E1 외전 -1 1화 2.5화 10화 100000000000000000000 S1E10 a",
	} {
		for _, first := range []int{1, 5, 14, 50} {
			storetest.Equal(t, order, s.walk(order, first, func() {}), want)
		}
		storetest.Equal(t, "totalCount", s.page(order, 0, nil).TotalCount, len(natural))
	}
	texttest.Expect(t, s.ask(`{ content(serviceId: "s", contentId: "c") { episodes(orderBy: MOST_VIEWED, after: "`+*s.page("NATURAL", 1, nil).PageInfo.EndCursor+`") { totalCount } } }`), "not a cursor of this list")
}

func TestCursorsStayRightWhileViewsArrive(t *testing.T) {
	s := newSite(t, core.Options{})
	for i := range 6 {
		s.add("s", "c", fmt.Sprint(i+10), int64(60-10*i), 0)
	}
	first := s.page("MOST_VIEWED", 2, nil)
	s.add("s", "c", "15", 100, 0)
	s.add("s", "c", "13", 11, 0)
	storetest.Equal(t, "the old order, with new counts", fmt.Sprint(s.page("MOST_VIEWED", 9, first.PageInfo.EndCursor).Nodes), "[{12 40} {13 41} {14 20} {15 110}]")

	// Another server has no such ranking, and goes on below the last count.
	other := siteOn(t, s.store.Store, core.Options{})
	storetest.Equal(t, "elsewhere", fmt.Sprint(other.page("MOST_VIEWED", 9, first.PageInfo.EndCursor).Nodes), "[{13 41} {12 40} {14 20}]")

	n := 0
	storetest.Equal(t, "with new episodes behind the cursor", s.walk("NATURAL", 2, func() { n++; s.add("s", "c", fmt.Sprint(n), 1, 0) }), "10 11 12 13 14 15")
}

func TestALargeContentIsReadOnceForAllItsPages(t *testing.T) {
	s := newSite(t, core.Options{})
	deltas := make([]views.Delta, 100_000)
	for i := range deltas {
		deltas[i] = views.Delta{Key: views.Key{Content: "c", Episode: fmt.Sprint(i)}, By: 1}
	}
	storetest.Equal(t, "writing", s.store.Write(t.Context(), "s", []views.Write{{Deltas: deltas, Now: s.now()}})[0].Err, nil)
	first := s.page("NATURAL_DESCENDING", 1, nil)
	scans := s.store.scans.Load()
	s.add("s", "c", "99998", 4, 0)
	s.add("s", "c", "new", 1, 0)
	second := s.page("NATURAL_DESCENDING", 1, first.PageInfo.EndCursor)
	storetest.Equal(t, "a count is never old", fmt.Sprint(first.Nodes, second.Nodes, second.TotalCount), "[{99999 1}] [{99998 5}] 100000")
	storetest.Equal(t, "further scans", s.store.scans.Load(), scans)
	s.moved.Add(int64(30 * time.Second))
	storetest.Equal(t, "later", s.page("ID_DESCENDING", 1, nil).TotalCount, 100_001)
}

func TestListingsLeaveOutWhatWasCleared(t *testing.T) {
	for _, cleared := range []int{1, 20} {
		s := newSite(t, core.Options{})
		for i := range cleared {
			for _, content := range []string{"c", fmt.Sprint("b", i)} {
				s.add("s", content, fmt.Sprint("b", i), 5, 48*time.Hour)
				s.add("s", content, fmt.Sprint("b", i), -5, 48*time.Hour)
			}
		}
		s.add("s", "c", "a", 1, 0)
		s.add("s", "c", "c", 1, 49*time.Hour) // 0 in all, and in its day, but not in each hour
		s.add("s", "c", "c", -1, 48*time.Hour)
		storetest.Equal(t, "by id", s.walk("ID_DESCENDING", 1, func() {}), "c a")
		storetest.Equal(t, "in order", s.walk("NATURAL", 1, func() {}), "a c")
		storetest.Equal(t, "totalCount", s.page("ID_DESCENDING", 1, nil).TotalCount, 2)
		s.expect(`{ service(serviceId: "s") { contents(first: 1) { nodes { contentId } pageInfo { hasNextPage } } } }`,
			`{"service":{"contents":{"nodes":[{"contentId":"c"}],"pageInfo":{"hasNextPage":false}}}}`)

		s.add("s", "c", "b0", 1, 24*time.Hour)
		s.add("s", "c", "b0", -1, 0)
		s.add("s", "c", "c", -1, 49*time.Hour)
		s.add("s", "c", "c", 1, 48*time.Hour)
		storetest.Equal(t, "after more corrections", s.walk("NATURAL", 5, func() {}), "a b0")
	}
}
