package resolvers

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"viewcount/internal/testkit/storetest"
	"viewcount/views/core"
)

// examples returns the answers to a page's GraphQL, in order.
func (s *site) examples(page string) (got []string) {
	manual, err := os.ReadFile("../docs/" + page)
	storetest.Equal(s.t, "reading", err, nil)
	for _, block := range regexp.MustCompile("(?s)```graphql\n(.*?)```").FindAllSubmatch(manual, -1) {
		answer := s.ask(string(block[1]), map[string]any{"from": "2026-03-17T00:00:00Z", "to": "2026-03-19T00:00:00Z"})
		got = append(got, regexp.MustCompile(`"|^{"data":|,"endCursor":"[^"]*"`).ReplaceAllString(strings.TrimSuffix(answer, "}"), ""))
	}
	return got
}

func TestTheCataloguesExamples(t *testing.T) {
	s := newSite(t, core.Options{})
	s.add("webtoon", "moon", "extra", 2, 0)
	storetest.Equal(t, "the answers", s.examples("catalogue.md"), []string{
		"{describe:2}",
		"{topContents:{entries:[{rank:1,content:{name:달빛 세탁소}}]},service:{groups:[creator:kim],group:{viewCount:2,contents:{nodes:[{name:달빛 세탁소,rank:1}]}}," +
			"contents:{nodes:[{contentId:moon,episodes:{nodes:[{name:Side story}]}}]}}}",
	})
}

func TestTheManualsExamples(t *testing.T) {
	storetest.Equal(t, "the answers", newSite(t, core.Options{}).examples("api.md"), []string{
		"{incrementView:{outcome:COUNTED,episode:{viewCount:1,content:{viewCount:1}}}}",
		"{episodes:[{viewCount:1},{viewCount:0}],contents:[{viewCount:1},{viewCount:0}],service:{viewCount:1}}",
		"{service:{contents:{nodes:[{contentId:tower,episodes:{totalCount:1,nodes:[{episodeId:1,viewCount:1}]}}],pageInfo:{hasNextPage:false}}}}",
		"{content:{history:[{start:2026-03-16T00:00:00+09:00,views:1}],episodes:{nodes:[{episodeId:1,views:1}]}}}",
	})
}
