package release_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"viewcount/internal/testkit/apptest"
)

// A past is what a server has to remember of the release's writes, beside their counts.
type past struct {
	keyed, viewed, backfill view
	file                    string
	export                  []string
	// answers has requests of format 2 that must keep their answers.
	answers map[string]string
}

// fill has the release store one of everything.
func (s *site) fill(server *apptest.Server) past {
	s.Helper()
	ago := func(d time.Duration) time.Time { return time.Now().Add(-d).Truncate(time.Second) }
	p := past{keyed: keyed("1화"), viewed: live("2화"), backfill: keyed("backfill"), file: filepath.Join(s.TempDir(), "counts.csv")}
	p.viewed.Viewer = "reader-17"
	p.backfill.By, p.backfill.At = 40, ago(50*time.Hour)
	s.count(server, p.keyed, p.viewed, p.backfill, live("1화"),
		view{Service: "webtoon", Content: "a/b", Episode: "1", By: 7, At: ago(newest + time.Hour)},
		view{Service: "웹소설", Content: "tower", Episode: "1화", By: 3, At: ago(26 * time.Hour)})

	server.Call(s, apptest.Request{Query: `mutation { decrementView(serviceId: "webtoon", contentId: "a/b", episodeId: "2", by: 2) { outcome } }`, Token: token}, nil)
	imported := []view{
		{Service: "webtoon", Content: "tower", Episode: "1화", By: 5_000_000_000, undated: true},
		{Service: "blog", Content: "go, tips", Episode: "007", By: 42, At: ago(oldest - 5*time.Hour)},
	}
	s.must(os.WriteFile(p.file, fmt.Appendf(nil, "service_id,content_id,episode_id,view_count,at\nwebtoon,tower,1화,5000000000,\nblog,\"go, tips\",007,42,%s\n",
		imported[1].At.Format(time.RFC3339)), 0o600))
	s.run(s.maker, "import", p.file, "--url", server.URL, "--admin-token", token)
	s.views = append(append(s.views, imported...), view{Service: "webtoon", Content: "a/b", Episode: "2", By: -2})

	p.export = s.export(s.maker, server)
	if s.maker == apptest.Format2 {
		p.answers = s.fillFormat2(server)
	}
	s.verify(server)
	return p
}

// flags are those of a server that uses all that the site's maker could store.
func (s *site) flags(more ...string) []string {
	if s.maker == apptest.Format2 {
		more = append(more, "--unique-viewers", "UTC")
	}
	return more
}

func novel(content, episode string, by int64) view {
	return view{Service: "웹소설", Content: content, Episode: episode, By: by, At: time.Now().Add(-30 * time.Hour).Truncate(time.Hour)}
}

func unfinished() view { return novel("half", "half-cleared", 6) }

const unfinishedClearing = `mutation { clearViews(serviceId: "웹소설", contentId: "half", reason: "cut short", idempotencyKey: "half") { views } }`

// takeBack notes that a correction has taken an episode's views.
func (s *site) takeBack(of view) {
	for i, v := range s.views {
		if v.Service == of.Service && v.Content == of.Content && v.Episode == of.Episode {
			s.views[i].By = 0
		}
	}
}

func sketched(episode, viewer string) view {
	return view{Service: "웹소설", Content: "sketched", Episode: episode, By: 1, Viewer: viewer}
}

// fillFormat2 adds what the second release brought: corrections, hidden titles and sketches of viewers.
func (s *site) fillFormat2(server *apptest.Server) map[string]string {
	s.Helper()
	cleared, moved := novel("corrected", "cleared", 11), novel("corrected", "moved", 13)
	s.count(server, cleared, moved, unfinished(), novel("hidden", "1", 900), sketched("1", "kim"), sketched("1", "lee"))
	const record = "{ at kind actor reason contentId episodeId views toContentId toEpisodeId }"
	answers := map[string]string{}
	for _, query := range []string{
		`mutation { clearViews(serviceId: "웹소설", contentId: "corrected", episodeId: "cleared", reason: "fake", idempotencyKey: "clear") ` + record + ` }`,
		`mutation { moveEpisode(serviceId: "웹소설", from: {contentId: "corrected", episodeId: "moved"}, to: {contentId: "target", episodeId: "1"},
			reason: "misfiled", idempotencyKey: "move") ` + record + ` }`,
		`mutation { setHidden(serviceId: "웹소설", contentId: "hidden", hidden: true, reason: "a dispute") ` + record + ` }`,
		`{ corrections(serviceId: "웹소설", contentId: "corrected") { nodes ` + record + ` } }`,
		`{ corrections(serviceId: "blog") { nodes ` + record + ` } }`,
	} {
		answers[query] = s.ask(server, query)
	}
	s.takeBack(cleared)
	s.takeBack(moved)
	moved.Content, moved.Episode = "target", "1"
	s.views = append(s.views, moved)
	// Sketches wait in memory until a server stops.
	s.must(server.Stop())
	s.must(server.Restart(s.Context()))
	return answers
}

// rememberFormat2 also counts one of the sketched viewers in another episode, which adds no viewer.
func (s *site) rememberFormat2(server *apptest.Server, p past) {
	s.Helper()
	// A correction that ran again would take this view.
	s.count(server, novel("corrected", "cleared", 1), sketched(fmt.Sprint("episode-", len(s.views)), "kim"))
	for query, want := range p.answers {
		// The trail has grown by that view's own record.
		_, records, found := strings.Cut(want, `{"at"`)
		if got := s.ask(server, query); !found || !strings.HasSuffix(got, records) {
			s.Errorf("%s was answered\n%s\nand now\n%s", query, want, got)
		}
	}
	got := s.ask(server, fmt.Sprintf(`{ hidden: content(serviceId: "웹소설", contentId: "hidden") { hidden }
		content(serviceId: "웹소설", contentId: "sketched") { uniqueViewers(from: %q, to: %q) }
		topContents(serviceId: "웹소설", period: ALL_TIME) { entries { content { contentId } } } }`,
		time.Now().Add(-oldest).Format(time.RFC3339), time.Now().Add(time.Hour).Format(time.RFC3339)))
	if !strings.HasPrefix(got, `{"hidden":{"hidden":true},"content":{"uniqueViewers":2}`) || !strings.Contains(got, `"target"`) || strings.Contains(got, `"contentId":"hidden"`) {
		s.Errorf("want a hidden title that is in no ranking, and 2 unique viewers; got %s", got)
	}
}

func (s *site) export(commit string, server *apptest.Server) []string {
	s.Helper()
	return slices.Sorted(strings.Lines(s.run(commit, "export", "--history", "--url", server.URL, "--admin-token", token)))
}

// remember checks that a server of today knows the release's keys, viewers and import, and has its
// history to the quarter of an hour.
func (s *site) remember(server *apptest.Server, p past) {
	s.Helper()
	s.expect(server, p.keyed, "ALREADY_APPLIED")
	s.expect(server, p.backfill, "ALREADY_APPLIED")
	p.keyed.Episode = "another"
	s.expect(server, p.keyed, "BAD_USER_INPUT")
	s.expect(server, p.viewed, "REPEAT_VIEW")
	if out := s.run(today, "import", p.file, "--url", server.URL, "--admin-token", token); !strings.Contains(out, "already imported") {
		s.Errorf("a second import printed %q", out)
	}
	rows := s.export(today, server)
	for _, row := range p.export {
		if !slices.Contains(rows, row) {
			s.Errorf("the export lacks %q", row)
		}
	}

	if p.answers != nil {
		s.rememberFormat2(server, p)
	}

	var data struct {
		Services    []string
		Week, Total struct{ Entries []struct{ Views int64 } }
	}
	server.Call(s, apptest.Request{Query: `{ services
		week: topContents(serviceId: "blog", period: LAST_7_DAYS) { entries { views } }
		total: topEpisodes(serviceId: "webtoon", period: ALL_TIME, first: 2) { entries { views } } }`}, &data)
	if got, want := fmt.Sprint(data), "{[blog webtoon 웹소설] {[{42}]} {[{5000000002} {40}]}}"; got != want {
		s.Errorf("the services and rankings are %s, want %s", got, want)
	}
}
