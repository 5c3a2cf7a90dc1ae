package resolvers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/text/unicode/norm"

	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/catalogue"
	"viewcount/views/core"
)

const thisDay = `from: "2026-03-18T00:00:00Z", to: "2026-03-19T00:00:00Z"`

// holding returns the context of a caller whose signed token has a role, and lists of one id each.
func (s *site) holding(role string, lists ...string) context.Context {
	const secret = "a-secret-for-tests-0123456789abcdef"
	claims := jwt.MapClaims{"role": role, "sub": "someone", "exp": s.now().Add(time.Hour).Unix()}
	for i := 0; i < len(lists); i += 2 {
		claims[lists[i]] = strings.Fields(lists[i+1])
	}
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte(secret))
	storetest.Equal(s.t, "signing", err, nil)
	return access.WithCaller(s.t.Context(), access.NewKeyring(access.Keys{Secrets: []string{secret}}, s.now).Identify(access.Caller{}, token))
}

// says returns a reply without its quotes.
func (s *site) says(ctx context.Context, query string) string {
	_, next := s.start(ctx, query, nil)
	return strings.ReplaceAll(encode(next()), `"`, "")
}

func (s *site) gives(ctx context.Context, query, data string) {
	s.t.Helper()
	storetest.Equal(s.t, query, s.says(ctx, query), "{data:"+data+"}")
}

func (s *site) describe(entries string) {
	s.t.Helper()
	texttest.Expect(s.t, s.ask(`mutation { describe(serviceId: "s", entries: [`+entries+`]) }`), `{"data":{"describe":`)
}

// describedSite has two creators. One of Kim's titles is hidden.
func describedSite(t *testing.T, opts access.Options) *site {
	s := newSite(t, core.Options{Access: opts})
	s.describe(`{contentId: "moon", name: "달빛 Laundry", groups: ["kim", "drama"]} {contentId: "tower", name: "Tower", groups: ["lee", "drama"]}
		{contentId: "secret", name: "달빛 2", groups: ["kim", "unannounced"]} {contentId: "soon", name: "Ｓoon", groups: "kim"}
		{contentId: "secret", episodeId: "2", name: "Pilot", position: 1}`)
	s.ask(`mutation { setHidden(serviceId: "s", contentId: "secret", hidden: true, reason: "r") { views } }`)
	s.add("s", "moon", "1", 20, time.Hour)
	s.add("s", "moon", "2", 300, 48*time.Hour)
	s.add("s", "tower", "1", 50, time.Hour)
	s.add("s", "secret", "1", 3, time.Hour)
	s.add("s", "secret", "2", 4, time.Hour)
	s.add("s", "plain", "1", 90, time.Hour)
	return s
}

func TestADescriptionChangesOnlyWhatItGives(t *testing.T) {
	s := describedSite(t, access.Options{})
	const read = `{ content(serviceId: "s", contentId: "moon") { name groups } }`
	for _, step := range [][2]string{
		{`{contentId: "moon", name: "A"} {contentId: "moon", name: "B"}`, "name:B,groups:[kim,drama]"},
		{`{contentId: "moon", groups: ["b", "a", "b"]}`, "name:B,groups:[b,a]"},
		{`{contentId: "moon", name: null}`, "name:null,groups:[b,a]"},
		{`{contentId: "moon", name: "C", groups: null}`, "name:C,groups:[]"},
	} {
		s.describe(step[0])
		s.gives(s.as(access.Anonymous), read, "{content:{"+step[1]+"}}")
	}
	s.expect(`mutation($n: String) { describe(serviceId: "s", entries: {contentId: "moon", name: $n}) }`, `{"describe":1}`)
	for entry, want := range map[string]string{
		`name: ""`: "name is empty", `name: "a\nb"`: "line break", `name: "` + strings.Repeat("a", 513) + `"`: "513 bytes",
		`position: 1`: "a content has no position", `episodeId: "1", groups: ["a"]`: "an episode has no groups", `episodeId: ""`: "episodeId is empty",
		`groups: [""]`: "an id in groups is empty", `groups: [` + texttest.Repeat(33, `"#"`) + `]`: "at most 32",
	} {
		texttest.Expect(t, s.ask(`mutation { describe(serviceId: "s", entries: [{contentId: "moon", name: "D"}, {contentId: "x", `+entry+`}]) }`), "entries[1]", want)
	}
	s.gives(s.as(access.Anonymous), read, "{content:{name:C,groups:[]}}")
}

func TestEpisodesPageByPosition(t *testing.T) {
	s := newSite(t, core.Options{})
	for _, id := range strings.Fields("10 9 extra prologue b a zero") {
		s.add("s", "c", id, 1, time.Hour)
	}
	s.describe(`{contentId: "c", episodeId: "prologue", position: -1} {contentId: "c", episodeId: "extra", position: 1.5} {contentId: "c", episodeId: "zero", position: 0}
		{contentId: "c", episodeId: "b", position: 1} {contentId: "c", episodeId: "a", position: 1} {contentId: "c", episodeId: "unviewed", position: 2}`)
	var order []string
	for after := "null"; len(order) < 7; {
		reply := s.says(s.as(access.Anonymous), `{ content(serviceId: "s", contentId: "c") { episodes(first: 1, orderBy: POSITION, after: `+after+`) { edges { node { episodeId position } cursor } } } }`)
		_, edge, _ := strings.Cut(reply, "episodeId:")
		node, cursor, _ := strings.Cut(edge, "},cursor:")
		order, after = append(order, strings.Replace(node, ",position", "", 1)), `"`+strings.TrimRight(cursor, "}]")+`"`
	}
	storetest.Equal(t, "the order", strings.Join(order, " "), "prologue:-1 zero:0 a:1 b:1 extra:1.5 9:null 10:null")
}

func TestSearch(t *testing.T) {
	s := describedSite(t, access.Options{})
	s.describe(`{contentId: "mac", name: "` + norm.NFD.String("한달 살기") + `"}`)
	for args, want := range map[string]string{
		`search: "달"`: "mac moon", `search: "` + norm.NFD.String("달") + `"`: "mac moon", `search: "다"`: "", `search: " 빛  LAUN"`: "moon",
		`search: "soon"`: "soon", `search: "LAI"`: "plain", `search: "o"`: "moon soon tower", `search: "o", prefix: "s"`: "soon",
		`search: "o", first: 1`: "moon+", `search: "o", first: 1, after: "Y29udGVudDptb29u"`: "soon+", `search: "n\u0000달"`: "",
	} {
		reply := s.says(s.as(access.Anonymous), `{ service(serviceId: "s") { contents(`+args+`) { nodes { contentId } pageInfo { hasNextPage } } } }`)
		reply = strings.NewReplacer("{data:{service:{contents:{nodes:[", "", "{contentId:", "", "},", " ", "],pageInfo:{hasNextPage:", "", "false", "", "true", "+", "}", "").Replace(reply)
		storetest.Equal(t, args, reply, want)
	}
}

func TestAHiddenTitleShowsOnlyToTokensThatCoverIt(t *testing.T) {
	s := describedSite(t, access.Options{})
	const title = `{ name groups episodes(orderBy: POSITION) { nodes { episodeId name position } } }`
	const query = `{ content(serviceId: "s", contentId: "secret") ` + title + ` service(serviceId: "s") { groups contents(search: "달빛") { nodes { name } }
		group(groupId: "kim") { viewCount views(` + thisDay + `) history(` + thisDay + `) { views } contents { nodes { contentId } } } } }`
	const (
		shown     = "{name:달빛 2,groups:[kim,unannounced],episodes:{nodes:[{episodeId:2,name:Pilot,position:1},{episodeId:1,name:null,position:null}]}}"
		concealed = "{name:null,groups:[],episodes:{nodes:[{episodeId:1,name:null,position:null},{episodeId:2,name:null,position:null}]}}"
		whole     = "{content:" + shown + ",service:{groups:[drama,kim,lee,unannounced],contents:{nodes:[{name:달빛 Laundry},{name:달빛 2}]}," +
			"group:{viewCount:327,views:27,history:[{views:27}],contents:{nodes:[{contentId:moon},{contentId:secret},{contentId:soon}]}}}}"
	)
	for _, ctx := range []context.Context{s.holding("analyst", "groups", "kim"), s.holding("writer", "contents", "secret"), s.holding("admin")} {
		s.gives(ctx, query, whole)
	}
	for _, ctx := range []context.Context{s.as(access.Anonymous), s.holding("viewer"), s.holding("admin", "groups", "lee drama"), s.holding("admin", "services", "other")} {
		s.gives(ctx, query, "{content:"+concealed+",service:{groups:[drama,kim,lee],contents:{nodes:[{name:달빛 Laundry}]},"+
			"group:{viewCount:320,views:20,history:[{views:20}],contents:{nodes:[{contentId:moon},{contentId:soon}]}}}}")
	}

	// Subscribers share an event.
	const follow = `subscription { contentChanged(serviceId: "s", contentId: "secret") ` + title + ` }`
	_, creator := s.start(s.holding("analyst", "groups", "kim"), follow, nil)
	_, reader := s.start(s.as(access.Anonymous), follow, nil)
	for range 2 {
		texttest.Expect(t, strings.ReplaceAll(encode(creator()), `"`, ""), shown)
		texttest.Expect(t, strings.ReplaceAll(encode(reader()), `"`, ""), concealed)
		s.add("s", "secret", "1", 1, 0)
	}
	s.ask(`mutation { setHidden(serviceId: "s", contentId: "secret", hidden: false, reason: "r") { views } }`)
	s.gives(s.as(access.Anonymous), `{ content(serviceId: "s", contentId: "secret") `+title+` }`, "{content:"+shown+"}")
}

func TestRankingsTakeAGroupAndASpan(t *testing.T) {
	s := describedSite(t, access.Options{})
	const twoDaysAgo = `from: "2026-03-16T12:14:00Z", to: "2026-03-16T12:14:01Z"`
	for call, want := range map[string]string{
		`topContents(group: "drama")`: "50 20", `topContents(group: "drama", period: ALL_TIME)`: "320 50", `topContents(group: "kim")`: "20",
		`topContents(group: "drama", among: ["moon", "plain"])`: "20", `topContents(group: "none")`: "", `trendingContents(group: "drama")`: "50",
		`topEpisodes(group: "drama", period: LAST_7_DAYS)`: "300 50 20", `topEpisodes(group: "lee", contentId: "moon")`: "",
		`topContents(` + twoDaysAgo + `)`: "300", `topEpisodes(group: "lee", ` + twoDaysAgo + `)`: "",
		`topEpisodes(from: "2026-03-16T12:15:00Z", to: "9999-01-01T00:00:00Z")`: "90 50 20",
	} {
		reply := s.says(s.as(access.Admin), "{ r: "+strings.Replace(call, "(", `(serviceId: "s", `, 1)+" { entries { views } } }")
		storetest.Equal(t, call, strings.NewReplacer("{data:{r:{entries:[", "", "{views:", "", "},", " ", "]", "", "}", "").Replace(reply), want)
	}
	s.expect(`{ topContents(serviceId: "s", group: "kim", from: "2026-03-17T00:00:00Z", to: "2026-03-19T00:00:00Z") { entries { views previousViews } } }`,
		`{"topContents":{"entries":[{"views":20,"previousViews":300}]}}`)
	for args, want := range map[string]string{
		`from: "` + noon + `"`: "both from and to", `from: "` + noon + `", to: "` + noon + `"`: "later than from", `group: ""`: "group is empty",
		`from: "2025-01-01T00:00:00Z", to: "` + noon + `"`: "the span began before",
	} {
		texttest.Expect(t, s.ask(`{ topContents(serviceId: "s", `+args+`) { asOf } }`), want)
	}
	s.describe(`{contentId: "plain", groups: ["kim"]}`)
	s.expect(`{ topContents(serviceId: "s", group: "kim") { entries { views } } }`, `{"topContents":{"entries":[{"views":90},{"views":20}]}}`)
}

// largeGroup has the contents "0" and up in the group "all". Each of the first 1,200 has a view more than the one before.
func largeGroup(s *site, n int) {
	var described []catalogue.Description
	var counted []views.View
	for i := range n {
		key := views.Key{Content: fmt.Sprint(i)}
		described = append(described, catalogue.Description{Key: key, Groups: catalogue.To([]string{"all"})})
		if key.Episode = "1"; i < 1200 {
			counted = append(counted, views.View{Service: "s", Key: key, By: int64(i + 1)})
		}
	}
	storetest.Equal(s.t, "describing", s.domain.Catalogue.Describe(s.t.Context(), "s", described), nil)
	s.addAll(counted...)
}

func TestRankHoweverLow(t *testing.T) {
	s := describedSite(t, access.Options{})
	largeGroup(s, 1200)
	s.gives(s.as(access.Admin), `{ contents(serviceId: "s", contentIds: ["0", "1199", "secret", "soon", "moon"]) { rank all: rank(group: "all") } }`,
		"{contents:[{rank:1203,all:1200},{rank:1,all:1},{rank:null,all:null},{rank:null,all:null},{rank:1184,all:null}]}")
}

func TestALargeGroupIsChargedByItsSize(t *testing.T) {
	s := newSite(t, core.Options{})
	largeGroup(s, 12_000)
	group := func(fields string) string {
		return `{ service(serviceId: "s") { group(groupId: "all") { ` + fields + ` } } }`
	}
	const twoMonths = `views(from: "2026-01-01T00:00:00Z", to: "2026-03-19T00:00:00Z")`
	s.gives(s.as(access.Admin), group("viewCount "+twoMonths), "{service:{group:{viewCount:720600,views:720600}}}")
	texttest.Expect(t, s.ask(group(texttest.Repeat(9, "a#: viewCount"))), "more than 100000 contents of groups")
	batch := WithBudget(s.as(access.Admin), &Budget{})
	s.gives(batch, group(twoMonths), "{service:{group:{views:720600}}}")
	texttest.Expect(t, s.says(batch, group(twoMonths)), "LIMIT_EXCEEDED")

	// An index of this size is built again only now and then.
	const find = `{ service(serviceId: "s") { contents(search: "new") { nodes { contentId } } } }`
	s.gives(s.as(access.Admin), find, "{service:{contents:{nodes:[]}}}")
	s.describe(`{contentId: "7", name: "New"}`)
	s.moved.Add(int64(20 * time.Second))
	s.gives(s.as(access.Admin), find, "{service:{contents:{nodes:[{contentId:7}]}}}")
}

func TestATokenWithGroupsReachesTheirContentsAlone(t *testing.T) {
	s := describedSite(t, access.Options{PrivateHistory: true, PrivateEpisodeRankings: true, RequireToken: true})
	kim := s.holding("admin", "groups", "kim")
	ofContent := []string{
		`{ content(serviceId: "s", contentId: "#") { views(` + thisDay + `) } }`,
		`{ episode(serviceId: "s", contentId: "#", episodeId: "1") { history(` + thisDay + `) { views } } }`,
		`subscription { contentChanged(serviceId: "s", contentId: "#") { views(` + thisDay + `) } }`,
		`{ topEpisodes(serviceId: "s", contentId: "#") { asOf } }`, `{ topContents(serviceId: "s", among: ["#"], ` + thisDay + `) { asOf } }`,
		`{ corrections(serviceId: "s", contentId: "#") { nodes { at } } }`,
		`mutation { incrementView(serviceId: "s", contentId: "#", episodeId: "1") { outcome } }`,
		`mutation { describe(serviceId: "s", entries: {contentId: "#", name: "N"}) }`,
	}
	ofGroup := []string{
		`{ service(serviceId: "s") { group(groupId: "#") { views(` + thisDay + `) } } }`,
		`{ service(serviceId: "s") { group(groupId: "#") { history(` + thisDay + `) { views } } } }`,
		`{ topEpisodes(serviceId: "s", group: "#") { asOf } }`, `{ topContents(serviceId: "s", group: "#") { entries { views } } }`,
		`{ topContents(serviceId: "s", group: "#", ` + thisDay + `) { asOf } }`,
	}
	try := func(ctx context.Context, queries []string, id string, allowed bool) {
		t.Helper()
		for _, query := range queries {
			reply := s.says(ctx, strings.ReplaceAll(query, "#", id))
			if allowed && !strings.HasPrefix(reply, "{data:") || !allowed && !strings.Contains(reply, "FORBIDDEN") {
				t.Errorf("%s of %s: %s", query, id, reply)
			}
		}
	}
	try(kim, ofContent, "moon", true)
	try(kim, ofContent, "tower", false)
	try(kim, ofGroup, "kim", true)
	try(kim, ofGroup, "drama", false)
	try(s.holding("admin", "groups", ""), ofContent, "moon", false)
	try(s.holding("admin", "groups", "kim", "contents", "soon tower"), ofContent, "moon", false)
	try(s.holding("admin", "groups", "kim", "contents", "soon tower"), ofGroup, "kim", false)
	try(s.holding("analyst", "groups", "new"), ofGroup, "new", true)
	try(s.as(access.Anonymous), ofGroup[:2], "new", false)
	try(kim, []string{
		`{ service(serviceId: "s") { views(` + thisDay + `) } }`, `{ service(serviceId: "s") { uniqueViewers(` + thisDay + `) } }`,
		`{ content(serviceId: "other", contentId: "moon") { views(` + thisDay + `) } }`, `{ corrections(serviceId: "s") { nodes { at } } }`,
		`{ topContents(serviceId: "s", ` + thisDay + `) { asOf } }`,
		`mutation { describe(serviceId: "s", entries: {contentId: "tower", groups: ["kim"]}) }`,
		`mutation { describe(serviceId: "s", entries: {contentId: "moon", groups: ["kim", "lee"]}) }`,
		`mutation { moveEpisode(serviceId: "s", from: {contentId: "tower", episodeId: "1"}, to: {contentId: "moon", episodeId: "9"}, reason: "r", idempotencyKey: "k") { views } }`,
	}, "", false)
	for _, role := range []string{"analyst", "viewer"} {
		try(s.holding(role), ofContent[7:], "moon", false)
	}

	// A refusal is the same whether or not the title exists, or is hidden.
	lee := s.holding("analyst", "groups", "lee")
	for _, query := range ofContent {
		storetest.Equal(t, query, s.says(lee, strings.ReplaceAll(query, "#", "secret")), s.says(lee, strings.ReplaceAll(query, "#", "absent")))
	}

	s.describe(`{contentId: "moon", groups: ["lee"]} {contentId: "tower", groups: ["kim"]}`)
	try(kim, ofContent, "moon", false)
	try(kim, ofContent, "tower", true)
}

// watchedEntries counts the reads of a catalogue, and can fail them.
type watchedEntries struct {
	views.Store
	reads atomic.Int64
	down  atomic.Bool
}

func (w *watchedEntries) GetEntries(ctx context.Context, c views.Collection, keys []string) ([][]byte, error) {
	if strings.HasPrefix(c.Name, "catalogue") || strings.HasPrefix(c.Name, "episodes") {
		if w.reads.Add(1); w.down.Load() {
			return nil, errors.New("down")
		}
	}
	return w.Store.GetEntries(ctx, c, keys)
}

func TestAnotherServerFollowsTheCatalogueOrFails(t *testing.T) {
	first := describedSite(t, access.Options{})
	store := &watchedEntries{Store: first.store.Store}
	s := siteOn(t, store, core.Options{Access: access.Options{PrivateHistory: true}})
	s.gives(s.holding("writer", "contents", "c"), `mutation { incrementView(serviceId: "s", contentId: "c", episodeId: "1") { episode { viewCount } } }`, "{incrementView:{episode:{viewCount:1}}}")
	s.ask(`{ topContents(serviceId: "s") { asOf } service(serviceId: "s") { contents { nodes { viewCount episodes { nodes { viewCount } } } } } }`)
	storetest.Equal(t, "reads of the catalogue for views and pages", store.reads.Load(), 0)

	const query = `{ content(serviceId: "s", contentId: "moon") { views(` + thisDay + `) } }`
	kim := s.holding("analyst", "groups", "kim")
	s.gives(kim, query, "{content:{views:20}}")
	first.describe(`{contentId: "moon", groups: ["lee"]}`)
	store.down.Store(true)
	s.moved.Add(int64(30 * time.Second))
	texttest.Expect(t, s.says(kim, query), "UNAVAILABLE", "views:null")
	texttest.Expect(t, s.ask(`{ service(serviceId: "s") { group(groupId: "kim") { viewCount } } }`), "UNAVAILABLE", `"viewCount":null`)
	store.down.Store(false)
	s.moved.Add(int64(time.Second))
	texttest.Expect(t, s.says(kim, query), "FORBIDDEN")
}

func TestAServiceCountsEachViewerOnce(t *testing.T) {
	s := newSite(t, core.Options{UniqueViewers: "UTC"})
	for i := range 30 {
		s.addAll(views.View{Service: "s", Key: views.Key{Content: fmt.Sprint(i % 3), Episode: "1"}, By: 1, ViewerID: new(fmt.Sprint(i % 10))})
	}
	for range 2 {
		s.expect(`{ service(serviceId: "s") { uniqueViewers(`+thisDay+`) } }`, `{"service":{"uniqueViewers":10}}`)
		storetest.Equal(t, "flushing", s.domain.Viewers.Flush(t.Context()), nil)
	}
}
