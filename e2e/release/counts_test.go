package release_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"viewcount/internal/testkit/apptest"
)

// Dated views lie in this span. Any other in the history is a live one, whose hour a test cannot know.
const oldest, newest = 96 * time.Hour, 3 * time.Hour

// figures holds every number that is not 0, under the name of what it counts.
type figures map[string]int64

func (f figures) add(n int64, name ...string) {
	key := fmt.Sprint(name)
	if f[key] += n; f[key] == 0 {
		delete(f, key)
	}
}

func when(t time.Time) string {
	if time.Since(t) < newest-time.Hour {
		return "live"
	}
	return t.UTC().Format("2006-01-02T15")
}

func (s *site) wanted() figures {
	want := figures{}
	for _, v := range s.views {
		for _, episode := range []string{v.Episode, "all"} {
			want.add(v.By, v.Service, v.Content, episode, "total")
			switch {
			case v.undated:
			case v.At.IsZero():
				want.add(v.By, v.Service, v.Content, episode, "live")
			default:
				want.add(v.By, v.Service, v.Content, episode, when(v.At))
			}
		}
	}
	return want
}

// served reads the total and the hours of each content, and of each episode that the server lists.
func (s *site) served(server *apptest.Server) figures {
	s.Helper()
	type counts struct {
		EpisodeID string
		ViewCount int64
		History   []struct {
			Start time.Time
			Views int64
		}
	}
	got, read := figures{}, map[[2]string]bool{}
	for _, v := range s.views {
		if read[[2]string{v.Service, v.Content}] {
			continue
		}
		read[[2]string{v.Service, v.Content}] = true
		var data struct {
			Content struct {
				counts
				Episodes struct{ Nodes []counts }
			}
		}
		server.Call(s, apptest.Request{
			Query: `query($service: ID!, $content: ID!, $from: Time!, $to: Time!) { content(serviceId: $service, contentId: $content) {
				viewCount history(from: $from, to: $to, step: HOUR) { start views }
				episodes(first: 40) { nodes { episodeId viewCount history(from: $from, to: $to, step: HOUR) { start views } } }
			} }`,
			Variables: map[string]any{"service": v.Service, "content": v.Content, "from": time.Now().Add(-oldest), "to": time.Now().Add(time.Hour)},
		}, &data)
		data.Content.EpisodeID = "all"
		for _, c := range append(data.Content.Episodes.Nodes, data.Content.counts) {
			got.add(c.ViewCount, v.Service, v.Content, c.EpisodeID, "total")
			for _, hour := range c.History {
				got.add(hour.Views, v.Service, v.Content, c.EpisodeID, when(hour.Start))
			}
		}
	}
	return got
}

// verify waits until no write is open and the server's figures are those of the site's views.
func (s *site) verify(server *apptest.Server) {
	s.Helper()
	want, got := s.wanted(), figures{}
	defer func() {
		all := maps.Clone(want)
		maps.Copy(all, got)
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if got[name] != want[name] {
				s.Errorf("%s is %d, want %d", name, got[name], want[name])
			}
		}
	}()
	if s.cluster == nil {
		got = s.served(server)
		return
	}
	apptest.Eventually(s, "every count is right, and no write is open", func() bool {
		time.Sleep(200 * time.Millisecond)
		if s.metric(server, "viewcount_unsettled_writes") > 0 {
			return false
		}
		got = s.served(server)
		return maps.Equal(got, want)
	})
	if n := s.metric(server, settlements("alarm")); n > 0 {
		s.Errorf("the server raised %v alarms", n)
	}
}

// A figure is a total, and the part of it that has a time.
type figure struct{ ViewCount, Views int64 }

func span() map[string]any {
	return map[string]any{"from": time.Now().Add(-oldest), "to": time.Now().Add(time.Hour)}
}

func (s *site) wantedServices() map[string]figure {
	want := map[string]figure{}
	for _, v := range s.views {
		f := want[v.Service]
		if f.ViewCount += v.By; !v.undated {
			f.Views += v.By
		}
		want[v.Service] = f
	}
	return want
}

// verifyServices checks the sums of whole services.
func (s *site) verifyServices(server *apptest.Server) {
	s.Helper()
	for service, want := range s.wantedServices() {
		var data struct{ Service figure }
		server.Call(s, apptest.Request{
			Query:     fmt.Sprintf(`query($from: Time!, $to: Time!) { service(serviceId: %q) { viewCount views(from: $from, to: $to) } }`, service),
			Variables: span(),
		}, &data)
		if data.Service != want {
			s.Errorf("the service %s has %+v, want %+v", service, data.Service, want)
		}
	}
}
