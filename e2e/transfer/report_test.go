package transfer_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

// A datedRow is a row of the service tv.
type datedRow struct {
	content, episode string
	views            int64
	at               time.Time
}

// fortnight returns views of six contents with five episodes each, as rows and as a file.
func fortnight() (rows []datedRow, file string) {
	random, now := rand.New(rand.NewPCG(5, 6)), time.Now().UTC().Truncate(15*time.Minute)
	file = header + ",at\n"
	for i := range 600 {
		r := datedRow{fmt.Sprint("c", i%6), fmt.Sprint(i % 5), 1 + random.Int64N(99), now.Add(-time.Duration(random.IntN(14*96)) * 15 * time.Minute)}
		rows = append(rows, r)
		file += fmt.Sprintf("tv,%s,%s,%d,%s\n", r.content, r.episode, r.views, r.at.Format(time.RFC3339))
	}
	return rows, file
}

func TestExportsAreTheSameOnEveryStore(t *testing.T) {
	rows, file := fortnight()
	// Episode "moved" has a count of 0 and history. The episodes called "gone" have neither.
	file += "tv,c1,undated,7,\ntv,c1,gone,0,\ntv,gone,gone,4," + daysAgo(3) + "\ntv,gone,gone,-4," + daysAgo(3) + "\n" +
		"tv,c1,moved,2," + daysAgo(30) + "\ntv,c1,moved,-2,\nradio,c1,1,5," + daysAgo(30) + "\n"
	reference := serve(t)
	reference.imports(file)
	for name, store := range map[string]func(testing.TB) []string{"embedded": apptest.Embedded, "cassandra": apptest.Cassandra} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, store(t)...)
			s.imports(file)
			for _, flags := range [][]string{nil, {"--history"}, {"--by", "content"}} {
				got := s.export(flags...)
				if got != reference.export(flags...) {
					t.Errorf("export %s differs between two stores with the same data:\n%.1000s", flags, got)
				}
				if strings.Contains(got, "gone") || flags == nil && !strings.Contains(got, "tv,c1,moved,0\n") {
					t.Errorf("export %s must leave out just what has no count and no history:\n%.1000s", flags, got)
				}
			}
			s.settles(rows, "Asia/Kathmandu")
			s.confinesAnalysts()
		})
	}
}

// settles checks a span's export against the rows that were imported, and against the API.
func (s site) settles(rows []datedRow, zoneName string) {
	zone, err := time.LoadLocation(zoneName)
	if err != nil {
		s.t.Fatal(err)
	}
	year, month, day := time.Now().In(zone).Date()
	from, to := time.Date(year, month, day-9, 0, 0, 0, 0, zone), time.Date(year, month, day-2, 0, 0, 0, 0, zone)
	want := map[string]int64{"c1,undated": 0, "c1,moved": 0}
	for _, r := range rows {
		if r.at.Before(from) || !r.at.Before(to) {
			r.views = 0
		}
		want[r.content] += r.views
		want[r.content+","+r.episode] += r.views
	}

	files := map[bool]string{false: "service_id,content_id,views\n", true: "service_id,content_id,episode_id,views\n"}
	for ids, views := range want {
		content, episode, byEpisode := strings.Cut(ids, ",")
		files[byEpisode] += fmt.Sprintf("tv,%s,%d\n", ids, views)
		field := fmt.Sprintf(`content(serviceId: "tv", contentId: %q)`, content)
		if byEpisode {
			field = fmt.Sprintf(`episode(serviceId: "tv", contentId: %q, episodeId: %q)`, content, episode)
		}
		var got struct{ It struct{ Views int64 } }
		s.Call(s.t, apptest.Request{Query: fmt.Sprintf(`{ it: %s { views(from: %q, to: %q) } }`, field, from.Format(time.RFC3339), to.Format(time.RFC3339))}, &got)
		if got.It.Views != views {
			s.t.Errorf("the API gives %s %d views, and the export must have %d", ids, got.It.Views, views)
		}
	}
	span := []string{"--service", "tv", "--from", from.Format(time.DateOnly), "--to", to.Format(time.DateOnly), "--time-zone", zoneName}
	s.exports(files[false], append(span, "--by", "content")...)
	s.exports(files[true], span...)
	s.refuses(files[true], "lacks view_count")
}

func (s site) confinesAnalysts() {
	exportAs := func(claims []string, flags ...string) apptest.Result {
		signed := apptest.Run(s.t, append([]string{"token", "--jwt-secret", jwtSecret, "--sub", "kim"}, claims...)...).Stdout
		return apptest.Run(s.t, append([]string{"export", "--url", s.URL, "--admin-token", strings.TrimSpace(signed)}, flags...)...)
	}
	kim := []string{"--role", "analyst", "--services", "tv", "--contents", "c1,c4,gone,absent"}
	oneEpisode := slices.Concat(kim, []string{"--episodes", "2"})
	span := []string{"--from", daysAgo(9), "--to", daysAgo(1)}
	expect := func(claims, flags []string, prefixes ...string) {
		want := slices.DeleteFunc(slices.Collect(strings.Lines(s.export(flags...))), func(line string) bool {
			return !slices.ContainsFunc(append(prefixes, "service_id,"), func(p string) bool { return strings.HasPrefix(line, p) })
		})
		got := exportAs(claims, flags...)
		if got.Code != 0 || len(want) < 3 || !slices.Equal(slices.Sorted(strings.Lines(got.Stdout)), slices.Sorted(slices.Values(want))) {
			s.t.Errorf("export %s with %s gave %.1000v", flags, claims, got)
		}
	}
	for _, flags := range [][]string{nil, {"--history"}, span, append(span, "--by", "content")} {
		expect(kim, flags, "tv,c1,", "tv,c4,")
	}
	expect(oneEpisode, []string{"--history"}, "tv,c1,2,", "tv,c4,2,")
	for _, got := range []apptest.Result{
		exportAs(kim, "--service", "radio"), exportAs(oneEpisode, "--by", "content"), exportAs([]string{"--role", "writer"}), exportAs([]string{"--role", "viewer"}),
	} {
		if got.Code != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, "out of scope") {
			s.t.Errorf("an export that is out of scope gave %+v", got)
		}
	}
}

func TestASpanIsCheckedAndExplained(t *testing.T) {
	s := serve(t)
	for want, flags := range map[string][]string{
		"go together":         {"--from", "2026-03-01"},
		"give the next day":   {"--from", "2026-03-01", "--to", "2026-03-01"},
		"with the year first": {"--from", "01/03/2026", "--to", "2026-04-01"},
		"before 1970":         {"--from", "0001-01-01", "--to", "0001-01-01"},
		"does not go with":    {"--history", "--by", "content"},
		"IANA name":           {"--time-zone", "Mars"},
	} {
		s.run(false, append([]string{"export"}, flags...), want)
	}
	s.run(true, []string{"export", "--from", "2020-03-08 00:10", "--to", "2020-03-09 00:10", "--time-zone", "America/New_York"},
		"from 2020-03-08T00:00:00-05:00 up to 2020-03-09T00:15:00-04:00", "the figures lack earlier views")
	if response, err := http.Get(s.URL + "/export"); err != nil || response.Body.Close() != nil || response.StatusCode != http.StatusForbidden { //nolint:noctx // The server answers at once.
		t.Errorf("an export without a token: %v, %v", response, err)
	}
}

// This is the way back from a store that the first release cannot open.
func TestTheFirstReleaseImportsAnExport(t *testing.T) {
	_, file := fortnight()
	file += "tv,c1,1,5000000000,\nblog,\"'\t=1+1\",Total,-4,\n"
	apptest.EachStore(t, func(t *testing.T, store []string) {
		s, release := serve(t, store...), apptest.Release(t)
		s.run(true, []string{"import", save(t, file), "--allow-negative"})
		dump := s.export("--history")

		server := release.Start(t, append(storeOf(t, release, store[0] != "--data-dir"), "--admin-token", token)...)
		old := site{server, t, server.URL}
		if got, err := release.Run(t.Context(), old.args("import", save(t, dump))...); err != nil || got.Code != 0 {
			t.Fatalf("%v: %+v", err, got)
		}
		old.exports(dump, "--history")
		old.run(false, []string{"export", "--by", "content"}, "update it to this version")
	})
}

// storeOf returns the flags of an empty store that a release has made.
func storeOf(t *testing.T, release apptest.Program, cassandra bool) []string {
	if !cassandra {
		return apptest.Embedded(t)
	}
	cluster := cassandratest.Shared(t)
	flags := apptest.CassandraFlags(cluster, cluster.Table())
	if err := release.Migrate(t.Context(), flags...); err != nil {
		t.Fatal(err)
	}
	return flags
}
