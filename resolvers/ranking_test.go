package resolvers

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views/access"
	"viewcount/views/core"
)

// At noon UTC, Seoul's day is 21 hours old.
func rankedSite(t *testing.T, opts core.Options) *site {
	s := newSite(t, opts)
	s.add("webtoon", "tower", "1", 900, 22*time.Hour)
	s.add("webtoon", "moon", "1", 100, 22*time.Hour)
	s.add("webtoon", "moon", "1", 20, 20*time.Hour)
	s.add("webtoon", "moon", "2", 280, time.Hour)
	s.add("webtoon", "harbor", "1", 40, time.Hour)
	return s
}

func TestTheManualsRankings(t *testing.T) {
	manual, err := os.ReadFile("../docs/rankings.md")
	storetest.Equal(t, "reading", err, nil)
	s := rankedSite(t, core.Options{})
	s.ask(`mutation { describe(serviceId: "webtoon", entries: [{contentId: "harbor", groups: "genre:drama"}, {contentId: "tower", groups: "genre:drama"}]) }`)
	var got []string
	for _, block := range regexp.MustCompile("(?s)```graphql\n(.*?)```").FindAllSubmatch(manual, -1) {
		got = append(got, strings.NewReplacer(`"`, "", `{"data":`, "").Replace(s.ask(string(block[1]))))
	}
	storetest.Equal(t, "the answers", got, []string{
		"{topContents:{asOf:2026-03-18T12:00:00Z,entries:[{rank:1,previousRank:2,views:300,previousViews:100,content:{contentId:moon}}," +
			"{rank:2,previousRank:null,views:40,previousViews:0,content:{contentId:harbor}}]}}}",
		"{topContents:{entries:[{rank:1,views:900,content:{contentId:tower}},{rank:2,views:40,content:{contentId:harbor}}]}}}",
		"{topEpisodes:{entries:[{rank:1,views:280,episode:{episodeId:2}},{rank:2,views:120,episode:{episodeId:1}}]}}}",
		"{trendingContents:{entries:[{rank:1,views:900,content:{contentId:tower}},{rank:2,views:400,content:{contentId:moon}},{rank:3,views:40,content:{contentId:harbor}}]}}}",
	})
}

func TestRankingArguments(t *testing.T) {
	s := rankedSite(t, core.Options{})
	top := func(args, fields string) string {
		return `{ top: topEpisodes(serviceId: "webtoon", ` + args + `) { entries { ` + fields + ` } } }`
	}
	for query, entries := range map[string]string{
		top(`offset: 1, first: 2`, `rank views`):                                    `{"rank":2,"views":280},{"rank":3,"views":120}`,
		top(`offset: 900, first: 100`, `rank`):                                      ``,
		top(`among: []`, `rank`):                                                    ``,
		top(`among: "harbor"`, `rank views`):                                        `{"rank":1,"views":40}`,
		top(`among: ["harbor"], contentId: "moon"`, `rank`):                         ``,
		top(`period: ALL_TIME, first: 1`, `previousRank previousViews`):             `{"previousRank":null,"previousViews":null}`,
		top(`period: TODAY, first: 1`, `... on RankedEpisode { n: previousViews }`): `{"n":0}`,
	} {
		s.expect(query, `{"top":{"entries":[`+entries+`]}}`)
	}
	for args, wants := range map[string][]string{
		`offset: 901, first: 100`: {"LIMIT_EXCEEDED", "reach rank 1001"},
		`offset: -1`:              {"BAD_USER_INPUT", "offset must be"},
		`timeZone: "Seoul"`:       {"BAD_USER_INPUT", "Seoul"},
		`among: ["moon", ""]`:     {"BAD_USER_INPUT", "an id in among"},
		`contentId: ""`:           {"BAD_USER_INPUT", "contentId"},
	} {
		texttest.Expect(t, s.ask(top(args, "rank")), wants...)
	}

	const genre = `query ($ids: [ID!]) { topContents(serviceId: "webtoon", among: $ids) { entries { views } } }`
	ids := append(strings.Fields(texttest.Repeat(9999, "c#")), "harbor")
	texttest.Expect(t, s.ask(genre, map[string]any{"ids": ids}), `{"entries":[{"views":40}]}`)
	texttest.Expect(t, s.ask(genre, map[string]any{"ids": append(ids, "moon")}), "LIMIT_EXCEEDED", "among has 10001")
	texttest.Expect(t, s.ask(genre, map[string]any{"ids": []any{"moon", nil}}), "cannot be null")
	texttest.Expect(t, s.ask(genre, map[string]any{"ids": nil}), `{"views":900}`)
}

func TestARequestRanksEpisodesInFewZones(t *testing.T) {
	s := rankedSite(t, core.Options{})
	inZones := func(n int, field string) string {
		const today = `(serviceId: "webtoon", period: TODAY, timeZone: "Etc/GMT+#") { asOf } `
		return s.ask("{" + texttest.Repeat(n, "a#: "+field+today+"b#: "+field+today) + "}")
	}
	texttest.Expect(t, inZones(3, "topEpisodes"), `{"data":{"a0":{"asOf"`)
	texttest.Expect(t, inZones(10, "topContents"), `{"data":{"a0":{"asOf"`)
	texttest.Expect(t, inZones(4, "topEpisodes"), "LIMIT_EXCEEDED", "more than 3 time zones")
}

// The site keeps 60 days.
func TestRankingsOfExpiredHistory(t *testing.T) {
	s := rankedSite(t, core.Options{})
	const lastMonth = `{ topContents(serviceId: "webtoon", period: LAST_MONTH) { entries { views previousViews } } }`
	s.add("webtoon", "moon", "1", 7, 30*24*time.Hour)
	s.expect(lastMonth, `{"topContents":{"entries":[{"views":7,"previousViews":null}]}}`)
	s.moved.Store(int64(74 * 24 * time.Hour)) // to 31 May, which is 60 days after 1 April
	s.expect(lastMonth, `{"topContents":{"entries":[]}}`)
	s.moved.Add(int64(92 * 24 * time.Hour)) // to 31 August, which is 61 after 1 July
	texttest.Expect(t, s.ask(lastMonth), "BAD_USER_INPUT", "LAST_MONTH began before 2026-07-02", "--history-days")
}

func TestPrivateEpisodeRankingsCoverAmong(t *testing.T) {
	s := rankedSite(t, core.Options{Access: access.Options{PrivateEpisodeRankings: true}})
	for args, want := range map[string]string{
		`contentId: "moon"`: "FORBIDDEN", `among: ["moon"]`: "FORBIDDEN", `first: 1`: `[{"views":900}]`,
	} {
		_, next := s.start(s.as(access.Anonymous), `{ topEpisodes(serviceId: "webtoon", `+args+`) { entries { views } } }`, nil)
		texttest.Expect(t, encode(next()), want)
	}
}

func TestPrivateHistoryGuardsTheViewsInRankings(t *testing.T) {
	private := rankedSite(t, core.Options{Access: access.Options{PrivateHistory: true}})
	public := rankedSite(t, core.Options{Access: access.Options{PrivateHistory: true, PublicRankingViews: true}})
	ask := func(s *site, role access.Role, field, args, fields string) string {
		_, next := s.start(s.as(role), `{ top: `+field+`(serviceId: "webtoon", among: ["tower"] `+args+`) { entries { `+fields+` } } }`, nil)
		return encode(next())
	}
	for _, field := range []string{"topContents", "topEpisodes", "trendingContents"} {
		const figures = `{"data":{"top":{"entries":[{"views":900,"previousViews":0}]}}}`
		storetest.Equal(t, "an analyst's", ask(private, access.Analyst, field, "", "views previousViews"), figures)
		storetest.Equal(t, "anyone's, once they are public", ask(public, access.Anonymous, field, "", "views previousViews"), figures)
		for _, role := range []access.Role{access.Anonymous, access.Viewer} {
			texttest.Expect(t, ask(private, role, field, "", "rank views"), "FORBIDDEN", "--public-ranking-views", `"data":{"top":null}`)
			texttest.Expect(t, ask(private, role, field, "", "rank previousViews"), "FORBIDDEN", `[{"rank":1,"previousViews":null}]`)
			storetest.Equal(t, "ranks", ask(private, role, field, "", "rank previousRank"), `{"data":{"top":{"entries":[{"rank":1,"previousRank":null}]}}}`)
		}
	}
	storetest.Equal(t, "all-time counts", ask(private, access.Anonymous, "topContents", "period: ALL_TIME", "views"), `{"data":{"top":{"entries":[{"views":900}]}}}`)
}

func TestACorrectionShowsInTheNextRanking(t *testing.T) {
	s := rankedSite(t, core.Options{})
	expect := func(contents, episodes string) {
		t.Helper()
		s.expect(`{ c: topContents(serviceId: "webtoon", period: ALL_TIME, first: 1) { entries { views } }
			e: topEpisodes(serviceId: "webtoon", first: 1) { entries { views } }
			t: trendingContents(serviceId: "webtoon", first: 1) { entries { views } } }`,
			fmt.Sprintf(`{"c":{"entries":[{"views":%s}]},"e":{"entries":[{"views":%s}]},"t":{"entries":[{"views":%[1]s}]}}`, contents, episodes))
	}
	correct := func(mutation, args string) {
		t.Helper()
		texttest.Expect(t, s.ask(`mutation { done: `+mutation+`(serviceId: "webtoon", reason: "test", `+args+`) { kind } }`), `{"data":{"done":{"kind"`)
	}
	expect("900", "900")
	correct("setHidden", `contentId: "tower", hidden: true`)
	expect("400", "280")
	correct("moveEpisode", `from: {contentId: "moon", episodeId: "1"}, to: {contentId: "moon", episodeId: "2"}, idempotencyKey: "a"`)
	expect("400", "400")
	correct("clearViews", `contentId: "moon", idempotencyKey: "b"`)
	expect("40", "40")
	correct("setHidden", `contentId: "tower", hidden: false`)
	expect("900", "900")
}
