package release_test

import (
	"fmt"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

func TestSlicesAddUpBesideAServerThatKnowsNoTags(t *testing.T) {
	t.Parallel()
	s := cassandraSite(t, cassandratest.Shared(t), apptest.Format2)
	old, next := s.serve(apptest.Format2), s.serve(today, "--tag", "country=KR")
	s.count(old, live("1"), keyed("1"))
	s.ask(next, `mutation { incrementView(serviceId: "webtoon", contentId: "tower", episodeId: "1", by: 10, tags: {name: "country", value: "kr"}) { outcome } }`)
	s.count(old, live("1"))
	s.expect(next, keyed("1"), "ALREADY_APPLIED")

	span := fmt.Sprintf(`from: %q, to: %q`, time.Now().Add(-time.Hour).Format(time.RFC3339), time.Now().Add(time.Hour).Format(time.RFC3339))
	for _, tt := range []struct {
		*apptest.Server
		fields, want string
	}{
		{old, `viewCount views(` + span + `)`, `"viewCount":13,"views":13`},
		{next, `breakdown(by: "country", ` + span + `) { value views }`, `"breakdown":[{"value":"KR","views":10},{"value":null,"views":3}]`},
	} {
		if got := s.ask(tt.Server, `{ content(serviceId: "webtoon", contentId: "tower") { `+tt.fields+` } }`); got != `{"content":{`+tt.want+`}}` {
			t.Errorf("got %s, want %s", got, tt.want)
		}
	}
	s.refused(apptest.Format2, "format", s.on("serve", "--listen", "127.0.0.1:0")...)
}
