package transfer_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestABackupHasTheLatestViewers(t *testing.T) {
	s, dir := serve(t, "--unique-viewers", "UTC"), t.TempDir()
	for batch := range 10 {
		var list strings.Builder
		for i := range 100 {
			fmt.Fprintf(&list, `{serviceId: "tv", contentId: "a", episodeId: "1", viewerId: "%d-%d"}`, batch, i)
		}
		s.ask(`mutation { incrementViews(views: [` + list.String() + `]) { outcome } }`)
	}
	s.run(true, []string{"backup", dir})

	query := fmt.Sprintf(`{ episode(serviceId: "tv", contentId: "a", episodeId: "1") { viewCount uniqueViewers(from: %q, to: %q) } }`, daysAgo(1), daysAgo(-1))
	want := s.ask(query)
	if strings.Contains(want, ":0") {
		t.Fatalf("the server itself answers %s", want)
	}
	serve(t, "--unique-viewers", "UTC", "--data-dir", dir).answers(query, want)
}
