package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/storetest"
)

func token(t *testing.T, flags ...string) string {
	t.Helper()
	got := apptest.Run(t, append([]string{"token"}, flags...)...)
	storetest.Equal(t, "the status and complaints of token", []any{got.Code, got.Stderr}, []any{0, ""})
	return strings.TrimSuffix(got.Stdout, "\n")
}

func TestTheTokenCommandsFlagsAreItsClaims(t *testing.T) {
	claims := jwt.MapClaims{}
	_, err := jwt.ParseWithClaims(
		token(t, "--jwt-secret", jwtSecret, "--role", "analyst", "--sub", "kim", "--services", "s", "--contents", `a\,b,c`, "--exp", "2100-01-01T00:00:00Z", "--tags", "access=paid"),
		claims, func(*jwt.Token) (any, error) { return []byte(jwtSecret), nil })
	storetest.Equal(t, "verifying", err, nil)
	storetest.Equal(t, "the claims", claims, jwt.MapClaims{"role": "analyst", "sub": "kim", "services": []any{"s"}, "contents": []any{"a,b", "c"}, "exp": 4102444800.0, "tags": map[string]any{"access": "paid"}})

	for want, flags := range map[string][]string{
		"--sub is empty":      {"--role", "viewer"},
		"--contents is empty": {"--role", "analyst", "--contents", ""},
		`--exp is "30d"`:      {"--role", "admin", "--exp", "30d"},
		"--tags takes NAME=":  {"--role", "admin", "--tags", "paid"},
		"--role must be one":  {"--role", "root"},
		"32 bytes or more":    {"--role", "admin", "--jwt-secret", "short"},
	} {
		if got := apptest.Run(t, append([]string{"token", "--jwt-secret", jwtSecret}, flags...)...); got.Code == 0 || got.Stdout != "" || !strings.Contains(got.Stderr, want) {
			t.Errorf("%v: got %+v, want %q", flags, got, want)
		}
	}
}

// This follows docs/access.md.
func TestAnAppSendsItsOfflineViews(t *testing.T) {
	reader := token(t, "--jwt-secret", jwtSecret, "--role", "viewer", "--sub", "reader-17", "--services", "webtoon", "--contents", "tower")
	creator := token(t, "--jwt-secret", jwtSecret, "--role", "analyst", "--sub", "kim", "--services", "webtoon", "--contents", "tower", "--exp", "720h")
	apptest.EachStore(t, func(t *testing.T, store []string) {
		s := apptest.Serve(t, append(store, "--jwt-secret", jwtSecret, "--write-token", "backend", "--private-history")...)
		hour := time.Now().UTC().Truncate(time.Hour)
		ago := func(hours int) string { return hour.Add(-time.Duration(hours) * time.Hour).Format(time.RFC3339) }
		var views []map[string]any
		for i, v := range []struct {
			content string
			hours   int
		}{{"tower", 70}, {"tower", 30}, {"tower", 30}, {"tower", 3}, {"tower", 73}, {"invented", 3}} {
			views = append(views, map[string]any{
				"serviceId": "webtoon", "contentId": v.content, "episodeId": "1", "at": ago(v.hours), "idempotencyKey": fmt.Sprint(i), "viewerId": fmt.Sprint("invented-", i),
			})
		}
		for _, outcome := range []string{"COUNTED", "ALREADY_APPLIED"} {
			got, err := s.Post(t.Context(), apptest.Request{
				Token: reader, Query: `mutation($views: [ViewInput!]!) { incrementViews(views: $views) { outcome } }`, Variables: map[string]any{"views": views},
			})
			storetest.Equal(t, "posting", err, nil)
			storetest.Equal(t, "the outcomes", string(got.Data),
				strings.ReplaceAll(`{"incrementViews":[#,#,{"outcome":"REPEAT_VIEW"},#,null,null]}`, "#", `{"outcome":"`+outcome+`"}`))
			for _, want := range []string{"more than 72 hours old", "out of scope"} {
				storetest.Equal(t, want, strings.Contains(fmt.Sprint(got.Errors), want), true)
			}
		}

		var read struct {
			Content struct {
				History []struct {
					Start string
					Views int
				}
			}
			TopContents struct{ Entries []struct{ Views int } }
		}
		s.Call(t, apptest.Request{Token: creator, Variables: map[string]any{"from": ago(80), "to": ago(0)}, Query: `query($from: Time!, $to: Time!) {
			content(serviceId: "webtoon", contentId: "tower") { history(from: $from, to: $to, step: HOUR) { start views } }
			topContents(serviceId: "webtoon", period: LAST_7_DAYS) { entries { views } } }`}, &read)
		hours := map[string]int{}
		for _, interval := range read.Content.History {
			if interval.Views != 0 {
				hours[interval.Start] = interval.Views
			}
		}
		storetest.Equal(t, "the hours", hours, map[string]int{ago(70): 1, ago(30): 1, ago(3): 1})
		storetest.Equal(t, "the ranking", fmt.Sprint(read.TopContents.Entries), "[{3}]")
	})
}
