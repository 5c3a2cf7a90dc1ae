package httpapi

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views/access"
	"viewcount/views/core"
)

func TestTokens(t *testing.T) {
	s := newSite(t, core.Options{Access: access.Options{RequireToken: true, PrivateHistory: true}}, Options{})
	const asWriter, key = "Authorization: bearer backend", `serviceId: "s", contentId: "c", episodeId: "e"`
	for _, field := range []string{`incrementView(` + key + `, by: 2)`, `decrementView(` + key + `)`, `incrementView(` + key + `, at: "` + time.Now().Format(time.RFC3339) + `")`} {
		for _, header := range []string{"X: x", "Authorization: Bearer ", "Authorization: Bearer admi", "Authorization: admin", asWriter} {
			texttest.Expect(t, s.post(`mutation { `+field+` { outcome } }`, header), "FORBIDDEN", "--admin-token")
		}
		texttest.Expect(t, s.post(`mutation { `+field+` { outcome } }`, asAdmin), "COUNTED")
	}
	texttest.Expect(t, s.post(increment), "FORBIDDEN", "--write-token")
	storetest.Equal(t, "with the write token", s.post(increment, asWriter), counted1)
	s.expectCount(3)

	history := `{ episode(` + key + `) { history(from: "2026-01-01T00:00:00Z", to: "2026-01-02T00:00:00Z") { views } } }`
	texttest.Expect(t, s.post(history), "FORBIDDEN", `"history":null`)
	texttest.Expect(t, s.post(history, asAdmin), `"history":[{"views":0}]`)
	storetest.Equal(t, "export", s.do(http.MethodGet, "/export", "", asWriter).status, http.StatusForbidden)
	storetest.Equal(t, "import", s.do(http.MethodPost, "/import", "{}").status, http.StatusForbidden)
}

func TestAliasesAndBatchesDoNotDodgeTheRateLimit(t *testing.T) {
	s := newSite(t, core.Options{Access: access.Options{RateLimit: 0.5}, Now: func() time.Time { return time.Unix(1_800_000_000, 0) }}, Options{})
	three := payload(`mutation {`+texttest.Repeat(3, `a#: incrementView(serviceId: "s", contentId: "c", episodeId: "e") { outcome }`)+`}`, nil)
	got := s.do(http.MethodPost, "/graphql", "["+three+","+three+","+three+"]", "X-Forwarded-For: 203.0.113.9").body
	storetest.Equal(t, "refusals", strings.Count(got, "RATE_LIMITED"), 4)
	storetest.Equal(t, "a beacon", s.do(http.MethodPost, "/beacon", beacon, "X-Forwarded-For: 203.0.113.10").status, http.StatusTooManyRequests)
	storetest.Equal(t, "a loopback caller", s.post(increment), counted1)
	s.expectCount(6)
}

const beacon = `{"serviceId": "s", "contentId": "c", "episodeId": "e"}`

func TestBeacon(t *testing.T) {
	s := newSite(t, core.Options{ViewerWindow: time.Hour}, Options{})
	with := func(more string) string { return beacon[:len(beacon)-1] + "," + more + "}" }
	for _, tt := range []struct {
		body, header string
		status       int
		want         string
	}{
		{with(`"viewerId": 7`), "Origin: " + listed, 200, "ACCEPTED"},
		{with(`"viewerId": "7"`), "Origin: " + s.URL, 200, "ACCEPTED"},
		{with(`"viewerId": "7", "deferred": false`), "X: x", 200, "REPEAT_VIEW"},
		{with(`"viewerId": "8", "deferred": false`), "X: x", 200, "COUNTED"},
		{with(`"viewerId": "9", "deferred": "false"`), "X: x", 400, "deferred: give true or false"},
		{beacon, "User-Agent: Twitterbot/1.0", 200, "NOT_A_VIEWER"},
		{beacon, "Origin: https://other.example", 403, "--cors-origins"},
		{beacon, "Origin: null", 403, "keepalive"},
		{beacon, "Origin: null\nSec-Fetch-Site: cross-site", 403, "--cors-origins"},
		{beacon, "Origin: https://other.site.example\nSec-Fetch-Site: same-site", 403, "--cors-origins"},
		{with(`"viewerId": "7"`), "Origin: null\nSec-Fetch-Site: same-site", 200, "ACCEPTED"},
		{with(`"by": 5`), asAdmin, 403, "out of scope here: its role is admin"},
		{with(`"viewerID": "7"`), "X: x", 400, "viewerID: a view has no such field"},
		{`{"serviceId": "s", "contentId": "c"}`, "X: x", 400, "episodeId is empty"},
		{"[" + beacon + "]", "X: x", 400, "one JSON object"},
	} {
		got := s.do(http.MethodPost, "/beacon", tt.body, append(strings.Split(tt.header, "\n"), "Content-Type: text/plain;charset=UTF-8")...)
		texttest.Expect(t, got.body, tt.want)
		storetest.Equal(t, "the status of "+tt.want, got.status, tt.status)
	}
	s.expectCount(2)
}

func TestCORSCoversErrorsAndNoOtherOrigin(t *testing.T) {
	s := newSite(t, core.Options{}, Options{})
	preflight := s.do(http.MethodOptions, "/graphql", "", "Origin: "+listed, "Access-Control-Request-Method: POST",
		"Access-Control-Request-Headers: apollo-require-preflight,authorization,content-type")
	texttest.Expect(t, preflight.header.Get("Access-Control-Allow-Headers"), "authorization", "apollo-require-preflight")
	storetest.Equal(t, "max age", preflight.header.Get("Access-Control-Max-Age"), "7200")
	for _, body := range []string{payload(`{ services }`, nil), "not JSON", strings.Repeat(" ", maxBody+1)} {
		for origin, want := range map[string]string{listed: listed, listed + ".other.example": ""} {
			storetest.Equal(t, origin, s.do(http.MethodPost, "/graphql", body, "Origin: "+origin).header.Get("Access-Control-Allow-Origin"), want)
		}
	}
	storetest.Equal(t, "with no list", newOrigins(nil).OriginAllowed(s.request(http.MethodPost, "/", "", "Origin: "+listed)), false)
}
