package resolvers

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views/access"
	"viewcount/views/core"
)

func TestViewsSumTheQuarterHoursThatOverlap(t *testing.T) {
	s := newSite(t, core.Options{})
	for i, ago := range []time.Duration{46 * time.Minute, 45 * time.Minute, 16 * time.Minute, 15 * time.Minute} {
		s.add("s", "c", "1", 1<<i, ago)
	}
	s.add("s", "c", "2", 100, 30*time.Minute)
	s.add("s", "d", "1", 1000, 30*time.Minute)
	const span = `views(from: "2026-03-18T11:29:59Z", to: "2026-03-18T20:45:00+09:00")`
	s.expect(`{ episodes(serviceId: "s", keys: [{contentId: "c", episodeId: 1}, {contentId: "d", episodeId: 1}, {contentId: "c", episodeId: 3}, {contentId: "c", episodeId: 1}]) { `+span+` }
		contents(serviceId: "s", contentIds: ["d", "c", "x"]) { `+span+` } service(serviceId: "s") { `+span+` all: views(from: "1970-01-01T00:00:00Z", to: "9999-12-31T23:59:59Z") } }`,
		`{"episodes":[{"views":6},{"views":1000},{"views":0},{"views":6}],"contents":[{"views":1000},{"views":106},{"views":0}],"service":{"views":1106,"all":1115}}`)
	texttest.Expect(t, s.ask(`{ service(serviceId: "s") { views(from: "`+noon+`", to: "`+noon+`") } }`), "later than from", `"views":null`)
}

func TestAMonthOfATitleIsOneRead(t *testing.T) {
	s := newSite(t, core.Options{})
	s.ask(`mutation($v: [ViewInput!]!) { incrementViews(views: $v) { outcome } }`, map[string]any{"v": func() (list []any) {
		for i := range 1000 {
			list = append(list, map[string]any{"serviceId": "s", "contentId": "c", "episodeId": fmt.Sprint(i, "화"), "by": i + 1, "at": fmt.Sprintf("2026-02-%02dT00:00:00Z", 1+i%28)})
		}
		return list
	}()})
	s.add("s", "c", "7화", 5, 0)
	got := s.ask(`{ content(serviceId: "s", contentId: "c") { episodes(first: 1000, orderBy: NATURAL) { totalCount nodes { views(from: "2026-02-01T00:00:00+09:00", to: "2026-03-01T00:00:00+09:00") } } } }`)
	var want []string
	for i := range 1000 {
		want = append(want, fmt.Sprintf(`{"views":%d}`, i+1))
	}
	storetest.Equal(t, "the month", got, `{"data":{"content":{"episodes":{"totalCount":1000,"nodes":[`+strings.Join(want, ",")+`]}}}}`)
	storetest.Equal(t, "scans and sums", [2]int64{s.store.scans.Load(), s.store.sums.Load()}, [2]int64{2, 1})
}

func TestService(t *testing.T) {
	s := newSite(t, core.Options{})
	for i, content := range []string{"b2", "a", "b1", "b3", "c"} {
		s.add("s", content, "1", 1<<i, time.Duration(i)*5*24*time.Hour)
	}
	s.expect(`{ service(serviceId: "s") { serviceId viewCount historySince
		months: history(from: "2026-02-28T00:00:00Z", to: "`+noon+`", step: MONTH, timeZone: "Asia/Seoul") { start views }
		weeks: history(from: "2026-03-08T00:00:00Z", to: "`+noon+`", step: WEEK) { start views } } }`,
		`{"service":{"serviceId":"s","viewCount":31,"historySince":"2026-01-17T00:00:00Z",`+
			`"months":[{"start":"2026-02-01T00:00:00+09:00","views":16},{"start":"2026-03-01T00:00:00+09:00","views":15}],`+
			`"weeks":[{"start":"2026-03-02T00:00:00Z","views":12},{"start":"2026-03-09T00:00:00Z","views":2},{"start":"2026-03-16T00:00:00Z","views":1}]}}`)

	const page = `{ service(serviceId: "s") { contents(first: 2, prefix: "b" %s) { edges { node { contentId viewCount } } pageInfo { hasNextPage endCursor } } } }`
	first := s.ask(fmt.Sprintf(page, ""))
	texttest.Expect(t, first, `[{"node":{"contentId":"b1","viewCount":4}},{"node":{"contentId":"b2","viewCount":1}}],"pageInfo":{"hasNextPage":true`)
	texttest.Expect(t, s.ask(fmt.Sprintf(page, "after: "+regexp.MustCompile(`"endCursor":(".*?")`).FindStringSubmatch(first)[1])),
		`[{"node":{"contentId":"b3","viewCount":8}}],"pageInfo":{"hasNextPage":false`)
	texttest.Expect(t, s.ask(`{ service(serviceId: "") { viewCount } }`), "serviceId is empty", `"data":null`)
}

func TestSubscribersShareAReadButNotItsRights(t *testing.T) {
	s := newSite(t, core.Options{Access: access.Options{PrivateHistory: true}})
	const follow = `subscription { contentChanged(serviceId: "s", contentId: "c") { viewCount views(from: "2026-03-18T00:00:00Z", to: "2026-03-19T00:00:00Z") } }`
	roles := []access.Role{access.Admin, access.Anonymous, access.Analyst}
	var events []func() string
	for _, role := range roles {
		_, next := s.start(s.as(role), follow, nil)
		next()
		events = append(events, func() string { return encode(next()) })
	}
	s.add("s", "c", "1", 2, 0)
	before := s.store.sums.Load()
	for i, want := range []string{`"views":2`, `"FORBIDDEN"}}],"data":{"contentChanged":{"viewCount":2,"views":null}`, `"views":2`} {
		texttest.Expect(t, events[i](), want)
	}
	storetest.Equal(t, "reads", s.store.sums.Load()-before, 1)
}
