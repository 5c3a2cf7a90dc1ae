package httpapi

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views/access"
	"viewcount/views/core"
)

func taggingSite(t *testing.T, proxy string) *site {
	return newSite(t, core.Options{Access: access.Options{Tags: storetest.Declare(t, "access!=free,paid", "country=KR,JP")}},
		Options{TrustedProxies: []netip.Prefix{netip.MustParsePrefix(proxy)}, TagHeaders: map[string]string{"country": "Cf-Ipcountry"}})
}

func tagsToken(t *testing.T, role string, more jwt.MapClaims) string {
	more["role"], more["sub"], more["exp"] = role, "someone", time.Now().Add(time.Hour).Unix()
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, more).SignedString([]byte(jwtSecret))
	storetest.Equal(t, "signing", err, nil)
	return "Authorization: Bearer " + token
}

func breakdownOf(field, by string) string {
	return fmt.Sprintf(`{ x: %s { breakdown(by: %q, from: %q, to: %q) { value } } }`, field, by, time.Now().Add(-time.Hour).Format(time.RFC3339), time.Now().Add(time.Hour).Format(time.RFC3339))
}

func TestWhoDecidesAViewsTags(t *testing.T) {
	proxied, direct := taggingSite(t, "127.0.0.0/8"), taggingSite(t, "10.0.0.0/8")
	const fromJapan, asWriter = "CF-IPCountry: jp", "Authorization: Bearer backend"
	free := jwt.MapClaims{"access": "Free", "country": "KR", "undeclared": 1}
	for i, tt := range []struct {
		*site
		tags    string
		headers []string
		want    string // access and country, or the refusal
	}{
		{proxied, "country=KR", nil, `null "KR"`},
		{proxied, "country=", nil, `null null`},
		{proxied, "country=KR", []string{fromJapan}, `null "JP"`},
		{proxied, "", []string{"CF-IPCountry: KR, XX"}, `null "other"`},
		{direct, "", []string{fromJapan}, `null null`},
		{proxied, "access=paid", nil, "FORBIDDEN"},
		{proxied, "access=paid", []string{tagsToken(t, "viewer", jwt.MapClaims{})}, "FORBIDDEN"},
		{proxied, "access=paid", []string{tagsToken(t, "viewer", jwt.MapClaims{"tags": free}), fromJapan}, `"free" "KR"`},
		{proxied, "", []string{tagsToken(t, "viewer", jwt.MapClaims{"tags": free, "contents": []string{"another"}}), fromJapan}, `null "JP"`},
		{proxied, "", []string{tagsToken(t, "analyst", jwt.MapClaims{"tags": free})}, `null null`},
		{proxied, "access=paid", []string{tagsToken(t, "writer", jwt.MapClaims{"tags": free})}, `"free" "KR"`},
		{proxied, "access=paid", []string{tagsToken(t, "writer", jwt.MapClaims{"tags": []string{"staff"}})}, `"paid" null`},
		{proxied, "access=paid", []string{asWriter, fromJapan}, `"paid" null`},
	} {
		for _, route := range []string{"/graphql", "/beacon"} {
			content := fmt.Sprint("c", i, route)
			view := map[string]any{"serviceId": "s", "contentId": content, "episodeId": "e"}
			for _, tag := range storetest.Tags(tt.tags) {
				view["tags"] = []any{map[string]any{"name": tag.Name, "value": tag.Value}}
			}
			body, want := payload(`mutation ($v: [ViewInput!]!) { incrementViews(views: $v) { outcome } }`, map[string]any{"v": []any{view}}), tt.want
			if route == "/beacon" {
				if body = body[strings.Index(body, `"v":[`)+5 : len(body)-3]; i >= 10 { // a writer is a reader there
					want = "FORBIDDEN"
				}
			}
			got := tt.do(http.MethodPost, route, body, tt.headers...).body
			if want == "FORBIDDEN" {
				texttest.Expect(t, got, "FORBIDDEN", "is trusted")
				continue
			}
			for j, by := range []string{"access", "country"} {
				storetest.Equal(t, content+" by "+by, tt.post(breakdownOf(`content(serviceId: "s", contentId: "`+content+`")`, by), asAdmin),
					`{"data":{"x":{"breakdown":[{"value":`+strings.Fields(want)[j]+`}]}}}`)
			}
		}
	}
	texttest.Expect(t, direct.do(http.MethodPost, "/beacon", beacon[:len(beacon)-1]+`, "tags": {"country": "KR"}}`).body, "tags: give a list")
}

func TestAResendThroughAnotherProxyIsTheSameView(t *testing.T) {
	s, keyed := taggingSite(t, "127.0.0.0/8"), strings.Replace(increment, `"e"`, `"e", idempotencyKey: "k"`, 1)
	storetest.Equal(t, "the view", s.post(keyed, "CF-IPCountry: KR"), counted1)
	texttest.Expect(t, s.post(keyed, "CF-IPCountry: JP"), "ALREADY_APPLIED")
	s.expectCount(1)
}

func TestACreatorSeesTrustedTagsOfTheirOwnTitlesAlone(t *testing.T) {
	s := taggingSite(t, "127.0.0.0/8")
	s.post(`mutation { describe(serviceId: "s", entries: [{contentId: "mine", groups: "me"}, {contentId: "theirs", groups: "them"}]) }`, asAdmin)
	const paid = `where: {name: "access", value: "paid"}`
	for _, creator := range []string{tagsToken(t, "analyst", jwt.MapClaims{"contents": []string{"mine"}}), tagsToken(t, "analyst", jwt.MapClaims{"groups": []string{"me"}})} {
		for query, refused := range map[string]bool{
			breakdownOf(`content(serviceId: "s", contentId: "mine")`, "access"):                 false,
			breakdownOf(`content(serviceId: "s", contentId: "theirs")`, "access"):               true,
			breakdownOf(`service(serviceId: "s")`, "access"):                                    true,
			`{ topEpisodes(serviceId: "s", contentId: "mine", ` + paid + `) { asOf } }`:         false,
			`{ topContents(serviceId: "s", group: "me", ` + paid + `) { asOf } }`:               false,
			`{ topContents(serviceId: "s", group: "them", ` + paid + `) { asOf } }`:             true,
			`{ topContents(serviceId: "s", among: ["mine", "theirs"], ` + paid + `) { asOf } }`: true,
			`{ topContents(serviceId: "s", ` + paid + `) { asOf } }`:                            true,
		} {
			got := s.post(query, creator)
			storetest.Equal(t, query+" is refused, in "+got, []bool{strings.Contains(got, "errors"), strings.Contains(got, "FORBIDDEN")}, []bool{refused, refused})
		}
	}
}
