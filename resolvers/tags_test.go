package resolvers

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/storetest"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/core"
)

const thisMonth = `from: "2026-03-01T00:00:00Z", to: "2026-04-01T00:00:00Z"`

func taggedSite(t *testing.T) *site {
	s := newSite(t, core.Options{Access: access.Options{Tags: storetest.Declare(t, "country=KR,JP", "access!=free,paid")}})
	for _, v := range []struct {
		content, episode string
		by               int64
		tags             string
	}{
		{"a", "1", 10, "country=kr,access=PAID"}, {"a", "1", 20, "country=JP,access=free"}, {"a", "2", 4, "country=FR"}, {"a", "2", 1, ""},
		{"b", "1", 12, "country=KR"}, {"b", "1", 3, "access=paid"},
	} {
		s.addAll(views.View{Service: "s", Key: views.Key{Content: v.content, Episode: v.episode}, By: v.by, At: new(s.now().Add(-time.Hour)), Tags: storetest.Tags(v.tags)})
	}
	return s
}

func TestViewsAreDividedAndFilteredByTags(t *testing.T) {
	s := taggedSite(t)
	const korea, japan, paid = `{name: "country", value: "kR"}`, `{name: "country", value: "JP"}`, `{name: "access", value: "paid"}`
	s.expect(`{ tags { name values trusted } }`, `{"tags":[{"name":"country","values":["KR","JP"],"trusted":false},{"name":"access","values":["free","paid"],"trusted":true}]}`)
	s.expect(`{ service(serviceId: "s") { breakdown(by: "country", `+thisMonth+`) { value views } } }`,
		`{"service":{"breakdown":[{"value":"KR","views":22},{"value":"JP","views":20},{"value":null,"views":4},{"value":"other","views":4}]}}`)
	s.expect(`{ contents(serviceId: "s", contentIds: ["b", "a", "none"]) { breakdown(by: "country", `+thisMonth+`, where: `+paid+`) { value views } } }`,
		`{"contents":[{"breakdown":[{"value":null,"views":3}]},{"breakdown":[{"value":"KR","views":10}]},{"breakdown":[]}]}`)
	s.expect(`{ episode(serviceId: "s", contentId: "a", episodeId: "1") { all: views(`+thisMonth+`, where: []) either: views(`+thisMonth+`, where: [`+korea+japan+`])
		both: views(`+thisMonth+`, where: [`+korea+japan+paid+`]) history(`+thisMonth+`, step: MONTH, where: `+japan+`) { views } } }`,
		`{"episode":{"all":30,"either":30,"both":10,"history":[{"views":20}]}}`)
	const rankings = `{ all: topContents(serviceId: "s") { entries { views } } topContents(serviceId: "s", where: ` + korea + `) { entries { views content { contentId } } }
		topEpisodes(serviceId: "s", where: {name: "country", value: "other"}) { entries { views episode { episodeId } } } }`
	s.expect(rankings, `{"all":{"entries":[{"views":35},{"views":15}]},"topContents":{"entries":[{"views":12,"content":{"contentId":"b"}},{"views":10,"content":{"contentId":"a"}}]},`+
		`"topEpisodes":{"entries":[{"views":4,"episode":{"episodeId":"2"}}]}}`)

	s.expect(`mutation { describe(serviceId: "s", entries: [{contentId: "a", groups: "g"}, {contentId: "none", groups: "g"}]) }`, `{"describe":2}`)
	s.expect(`{ service(serviceId: "s") { group(groupId: "g") { breakdown(by: "access", `+thisMonth+`) { value views } views(`+thisMonth+`, where: `+korea+`)
		history(`+thisMonth+`, step: MONTH, where: `+japan+`) { views } } } topContents(serviceId: "s", group: "g", `+thisMonth+`, where: `+korea+`) { entries { views } } }`,
		`{"service":{"group":{"breakdown":[{"value":"free","views":20},{"value":"paid","views":10},{"value":null,"views":5}],"views":10,"history":[{"views":20}]}},"topContents":{"entries":[{"views":10}]}}`)

	const write = `serviceId: "s", contentId: "c", episodeId: "1", tags: [` + korea + `]`
	for _, field := range []string{`incrementView(` + write + `)`, `incrementView(` + write + `, by: 5)`, `decrementView(` + write + `, by: 2)`, `incrementViews(views: [{` + write + `}])`} {
		storetest.Equal(t, field, strings.Contains(s.ask(`mutation { `+field+` { outcome } }`), "COUNTED"), true)
	}
	s.expect(`{ content(serviceId: "s", contentId: "c") { breakdown(by: "country", `+thisMonth+`) { value views } } }`, `{"content":{"breakdown":[{"value":"KR","views":5}]}}`)
}

func TestFiguresByATrustedTagNeedAnAnalystOrAnAdmin(t *testing.T) {
	s := taggedSite(t)
	for _, query := range []string{
		`{ service(serviceId: "s") { breakdown(by: "%s", ` + thisMonth + `) { views } } }`,
		`{ service(serviceId: "s") { breakdown(by: "country", ` + thisMonth + `, where: {name: "%s", value: "paid"}) { views } } }`,
		`{ content(serviceId: "s", contentId: "a") { views(` + thisMonth + `, where: {name: "%s", value: "paid"}) } }`,
		`{ episode(serviceId: "s", contentId: "a", episodeId: "1") { history(` + thisMonth + `, where: {name: "%s", value: "paid"}) { views } } }`,
		`{ service(serviceId: "s") { group(groupId: "g") { breakdown(by: "%s", ` + thisMonth + `) { views } } } }`,
		`{ service(serviceId: "s") { group(groupId: "g") { views(` + thisMonth + `, where: {name: "%s", value: "paid"}) } } }`,
		`{ service(serviceId: "s") { group(groupId: "g") { history(` + thisMonth + `, where: {name: "%s", value: "paid"}) { views } } } }`,
		`{ topContents(serviceId: "s", group: "g", where: {name: "%s", value: "paid"}) { entries { rank } } }`,
		`{ topContents(serviceId: "s", where: {name: "%s", value: "paid"}) { entries { rank } } }`,
		`{ topEpisodes(serviceId: "s", among: [], where: {name: "%s", value: "paid"}) { entries { rank } } }`,
	} {
		for _, role := range []access.Role{access.Admin, access.Analyst, access.Writer, access.Viewer, access.Anonymous} {
			for tag, code := range map[string]string{"country": "", "access": "FORBIDDEN", "plan": "BAD_USER_INPUT"} {
				if code == "FORBIDDEN" && (role == access.Admin || role == access.Analyst) {
					code = ""
				}
				_, next := s.start(s.as(role), fmt.Sprintf(query, tag), nil)
				if got := encode(next()); strings.Contains(got, `"errors"`) != (code != "") || !strings.Contains(got, code) {
					t.Errorf("%s, by %s, as %s: got %s, want %q", query, tag, role, got, code)
				}
			}
		}
	}
}

func TestWrongAndCostlyUsesOfTagsAreRefused(t *testing.T) {
	s := taggedSite(t)
	const korea = `{name: "country", value: "KR"}`
	many := func(n int, where string) string {
		return `{ episodes(serviceId: "s", keys: [` + strings.Repeat(`{contentId: "a", episodeId: "1"}`, n) + `]) { history(` + thisMonth + where + `) { views } } }`
	}
	storetest.Equal(t, "40 plain charts are refused", strings.Contains(s.ask(many(40, "")), "errors"), false)
	for query, want := range map[string]string{
		many(40, ", where: "+korea):                                                                                                "days of history",
		many(1, ", where: ["+strings.Repeat(korea, 501)+"]"):                                                                       "at most 500",
		many(1, `, where: {name: "country", value: "KR,JP"}`):                                                                      "no comma",
		`{ topContents(serviceId: "s", period: ALL_TIME, where: ` + korea + `) { asOf } }`:                                         "does not go with ALL_TIME",
		`mutation { incrementView(serviceId: "s", contentId: "c", episodeId: "1", tags: [` + korea + korea + `]) { outcome } }`:    "given twice",
		`mutation { incrementView(serviceId: "s", contentId: "c", episodeId: "1", tags: {name: "plan", value: "x"}) { outcome } }`: "is not declared",
	} {
		if got := s.ask(query); !strings.Contains(got, want) {
			t.Errorf("%.200s: got %s, want %q", query, got, want)
		}
	}
	s.expect(`{ content(serviceId: "s", contentId: "c") { viewCount } }`, `{"content":{"viewCount":0}}`)
}

func TestTheSubgraphLeavesTheNameTagToTheCatalogue(t *testing.T) {
	sdl := taggedSite(t).ask(`{ _service { sdl } }`)
	storetest.Equal(t, "it has views, and Tag", []bool{strings.Contains(sdl, "incrementView"), strings.Contains(sdl, "Tag!")}, []bool{true, false})
}

func TestEveryViewOfAListIsValidated(t *testing.T) {
	s := taggedSite(t)
	view := func(tags any) any {
		return map[string]any{"serviceId": "s", "contentId": "c", "episodeId": "1", "tags": tags}
	}
	korea := []any{map[string]any{"name": "country", "value": "KR"}}
	send := func(last any) string {
		return s.ask(`mutation ($v: [ViewInput!]!) { incrementViews(views: $v) { outcome } }`, map[string]any{"v": []any{view(korea), view(korea), view(last)}})
	}
	for _, wrong := range []any{"KR", []any{nil}, []any{map[string]any{"name": "country"}}, []any{map[string]any{"name": "country", "value": "KR", "more": "x"}}} {
		storetest.Equal(t, fmt.Sprint("views counted beside ", wrong), strings.Count(send(wrong), "COUNTED"), 0)
	}
	storetest.Equal(t, "views counted", strings.Count(send(korea), "COUNTED"), 3)
}
