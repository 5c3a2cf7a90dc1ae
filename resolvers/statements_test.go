package resolvers

import (
	"regexp"
	"testing"
	"time"

	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/core"
)

func TestStatementsAreClosedAndRead(t *testing.T) {
	const day = 24 * time.Hour
	s := newSite(t, core.Options{Access: access.Options{Tags: storetest.Declare(t, "country=KR,US")}})
	s.add("s", "a", "1", 10, 30*day)
	s.addAll(views.View{Service: "s", Key: views.Key{Content: "b", Episode: "1"}, By: 4, At: new(s.now().Add(-30 * day)), Tags: []views.Tag{{Name: "country", Value: "kr"}}})
	s.add("s", "a", "1", 7, 10*day)
	s.expect(`mutation { closeStatement(serviceId: "s", name: "feb", from: "2026-02-01T00:00:00+09:00", to: "2026-03-01T00:00:00+09:00") { name from to closedAt actor views adjustments } }`,
		`{"closeStatement":{"name":"feb","from":"2026-01-31T15:00:00Z","to":"2026-02-28T15:00:00Z","closedAt":"`+noon+`","actor":"admin","views":14,"adjustments":0}}`)

	const clearing = `mutation ($dry: Boolean!) { clearViews(serviceId: "s", contentId: "b", where: {name: "country", value: "KR"}, above: 1, dryRun: $dry, reason: "r", idempotencyKey: "k") { views id } }`
	storetest.Equal(t, "a dry run", s.ask(clearing, map[string]any{"dry": true}), `{"data":{"clearViews":{"views":-3,"id":null}}}`)
	id := regexp.MustCompile(`"views":-3,"id":("\w+")`).FindStringSubmatch(s.ask(clearing, map[string]any{"dry": false}))[1]
	s.ask(`mutation { closeStatement(serviceId: "s", name: "mar", from: "2026-02-28T15:00:00Z", to: "` + noon + `") { name } }`)
	revert := regexp.MustCompile(`"id":("\w+")`).FindStringSubmatch(s.ask(`mutation { revertCorrection(serviceId: "s", id: ` + id + `, reason: "r", idempotencyKey: "undo") { id } }`))[1]
	s.expect(`{ corrections(serviceId: "s", first: 3) { nodes { kind views reverts revertedBy } } }`, `{"corrections":{"nodes":[`+
		`{"kind":"REVERT","views":3,"reverts":`+id+`,"revertedBy":null},{"kind":"STATEMENT","views":0,"reverts":null,"revertedBy":null},{"kind":"CLEAR","views":-3,"reverts":null,"revertedBy":`+revert+`}]}}`)

	s.expect(`{ service(serviceId: "s") { statements { name views adjustments } none: statement(name: "jan") { name } } }`,
		`{"service":{"statements":[{"name":"mar","views":7,"adjustments":-3},{"name":"feb","views":14,"adjustments":0}],"none":null}}`)
	lines := func(name, args string) string {
		return s.ask(`{ service(serviceId: "s") { statement(name: "` + name + `") { lines(` + args + `) { nodes { contentId episodeId tags { name value } adjusts views } pageInfo { hasNextPage endCursor } } } } }`)
	}
	first := lines("mar", "first: 1")
	texttest.Expect(t, first, `"nodes":[{"contentId":"a","episodeId":"1","tags":[],"adjusts":null,"views":7}]`, `"hasNextPage":true`)
	after := "after: " + regexp.MustCompile(`"endCursor":("[^"]+")`).FindStringSubmatch(first)[1]
	for _, args := range []string{after, `contentId: "b"`} {
		texttest.Expect(t, lines("mar", args), `"nodes":[{"contentId":"b","episodeId":"1","tags":[{"name":"country","value":"KR"}],"adjusts":"feb","views":-3}]`, `"hasNextPage":false`)
	}
	texttest.Expect(t, lines("mar", `group: "nobody"`), `"nodes":[]`)
	texttest.Expect(t, lines("feb", after), "not a cursor")

	for _, role := range []access.Role{access.Anonymous, access.Viewer, access.Writer} {
		_, next := s.start(s.as(role), `{ service(serviceId: "s") { statements { name } statement(name: "feb") { name } } }`, nil)
		texttest.Expect(t, encode(next()), "FORBIDDEN", `{"statements":null,"statement":null}`)
	}
}
