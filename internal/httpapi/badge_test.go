package httpapi

import (
	"encoding/xml"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"viewcount/internal/testkit/storetest"
	"viewcount/views/core"
)

func TestBadge(t *testing.T) {
	s := newSite(t, core.Options{}, Options{})
	s.post(increment)
	s.post(`mutation { incrementView(serviceId: "s", contentId: "c", episodeId: "other", by: 1234566) { outcome } }`, asAdmin)

	const content, markup = "serviceId=s&contentId=c", `</text><script>"&'조회`
	for _, c := range []struct {
		query, label, value string
		status              int
	}{
		{content, "views", "1,234,567", http.StatusOK},
		{content + "&episodeId=e&label=" + url.QueryEscape(markup), markup, "1", http.StatusOK},
		{content + "&episodeId=unseen", "views", "0", http.StatusOK},
		{content + "&episodeId=", "views", "episodeId is empty", http.StatusBadRequest},
		{content + "&episodeId=e&v=2", "views", "1", http.StatusOK},
		{content + "&episodeId=50%off", "views", "the query is malformed; write % as %25", http.StatusBadRequest},
		{content + "&amp;episodeId=e", "views", "the query is malformed", http.StatusBadRequest},
		{content + "&episode=e", "views", `"episode" is not serviceId`, http.StatusBadRequest},
		{content + "&%00%ff<=e", "views", `"\x00\xff<" is not serviceId`, http.StatusBadRequest},
		{content + "&episodeId=e&episodeId=other", "views", "episodeId is given more than once", http.StatusBadRequest},
		{"contentId=c", "views", "serviceId is empty", http.StatusBadRequest},
		{"serviceId=s", "views", "contentId is empty", http.StatusBadRequest},
		{content + "&label=%00", "views", "label must be UTF-8", http.StatusBadRequest},
		{content + "&label=%ff", "views", "label must be UTF-8", http.StatusBadRequest},
		{content + "&label=" + strings.Repeat("x", 65), "views", "label has 65 characters", http.StatusBadRequest},
	} {
		got := s.do(http.MethodGet, "/badge.svg?"+c.query, "")
		var picture struct {
			Texts []string `xml:"g>text"`
		}
		storetest.Equal(t, "parsing "+c.query, xml.Unmarshal([]byte(got.body), &picture), nil)
		if got.status != c.status || len(picture.Texts) != 2 || picture.Texts[0] != c.label || !strings.HasPrefix(picture.Texts[1], c.value) {
			t.Errorf("%s: status %d, with the texts %q", c.query, got.status, picture.Texts)
		}
		storetest.Equal(t, "caching "+c.query, strings.HasPrefix(got.header.Get("Cache-Control"), "public, max-age=60"), c.status == http.StatusOK)
	}
	s.expectCount(1)
}
