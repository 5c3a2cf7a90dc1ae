// Package release_test holds today's program to the releases' promises: what they stored still opens, what
// was written against them still works, and the last can be replaced under traffic. It runs the releases
// themselves, built from history.
package release_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

const token = "admin-token-of-the-release-tests"

func TestMain(m *testing.M) { apptest.Main(m) }

// A site is one store, which one program created, and the views that it should hold.
type site struct {
	*testing.T
	// maker is the commit of that program, or today.
	maker string
	store []string
	// cluster is nil for the embedded store.
	cluster *cassandratest.Cluster
	table   string
	views   []view
}

const today = ""

func program(t testing.TB, commit string) apptest.Program {
	t.Helper()
	if commit == today {
		return apptest.Binary(t)
	}
	return apptest.ReleaseAt(t, commit)
}

func embeddedSite(t *testing.T, maker string) *site {
	return &site{T: t, maker: maker, store: apptest.Embedded(t)}
}

func cassandraSite(t *testing.T, cluster *cassandratest.Cluster, maker string, migrate ...string) *site {
	s := &site{T: t, maker: maker, cluster: cluster, table: cluster.Table()}
	s.store = append(apptest.CassandraFlags(cluster, s.table), "--cassandra-timeout", "30s", "--cassandra-resend-after", "1s")
	s.must(program(t, maker).Migrate(t.Context(), slices.Concat(s.store, migrate)...))
	return s
}

func eachRelease(t *testing.T, test func(t *testing.T, release string)) {
	t.Parallel()
	t.Run("format 1", func(t *testing.T) { t.Parallel(); test(t, apptest.Format1) })
	t.Run("format 2", func(t *testing.T) { t.Parallel(); test(t, apptest.Format2) })
}

func (s *site) serve(commit string, flags ...string) *apptest.Server {
	s.Helper()
	return program(s, commit).Start(s, slices.Concat(s.store, []string{"--admin-token", token}, flags)...)
}

// ask returns the data of an admin's request, which must succeed.
func (s *site) ask(server *apptest.Server, query string) string {
	s.Helper()
	var data json.RawMessage
	server.Call(s, apptest.Request{Query: query, Token: token}, &data)
	return string(data)
}

// run runs a command that must succeed, and returns what it printed.
func (s *site) run(commit string, args ...string) string {
	s.Helper()
	result, err := program(s, commit).Run(s.Context(), args...)
	if err != nil || result.Code != 0 {
		s.Fatalf("%s: %v, exit %d\n%s", args[0], err, result.Code, result.Stderr)
	}
	return result.Stdout
}

// refused runs a command that must fail, and name the cause.
func (s *site) refused(commit, cause string, args ...string) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), 2*time.Minute)
	defer cancel()
	result, err := program(s, commit).Run(ctx, args...)
	if err != nil || result.Code == 0 || !strings.Contains(result.Stderr, cause) {
		s.Fatalf("%s: %v, exit %d; want a refusal that says %q\n%s", args[0], err, result.Code, cause, result.Stderr)
	}
}

// on returns a command line for the site's store.
func (s *site) on(command string, flags ...string) []string {
	return slices.Concat([]string{command}, s.store, flags)
}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// A view is the input of incrementViews.
type view struct {
	Service string    `json:"serviceId"`
	Content string    `json:"contentId"`
	Episode string    `json:"episodeId"`
	By      int64     `json:"by"`
	Viewer  string    `json:"viewerId,omitempty"`
	Key     string    `json:"idempotencyKey,omitempty"`
	At      time.Time `json:"at,omitzero"`
	undated bool
}

func live(episode string) view {
	return view{Service: "webtoon", Content: "tower", Episode: episode, By: 1}
}

func keyed(episode string) view {
	v := live(episode)
	v.Key = "key of " + episode
	return v
}

// send returns the view's outcome, its error's code, or why no answer came.
func (s *site) send(server *apptest.Server, v view) string {
	response, err := server.Post(s.Context(), apptest.Request{
		Query: `mutation($v: ViewInput!) { incrementViews(views: [$v]) { outcome } }`, Variables: map[string]any{"v": v}, Token: token,
	})
	if err != nil {
		return err.Error()
	}
	if len(response.Errors) > 0 {
		return response.Errors[0].Extensions.Code
	}
	var data struct{ IncrementViews [1]struct{ Outcome string } }
	_ = json.Unmarshal(response.Data, &data) // no data is no outcome
	return data.IncrementViews[0].Outcome
}

// expect sends a view that must get one of the answers.
func (s *site) expect(server *apptest.Server, v view, answers ...string) {
	s.Helper()
	if got := s.send(server, v); !slices.Contains(answers, got) {
		s.Fatalf("%+v was answered %s, want %s", v, got, strings.Join(answers, " or "))
	}
}

// count sends new views, which the store should hold from now on.
func (s *site) count(server *apptest.Server, views ...view) {
	s.Helper()
	for _, v := range views {
		s.expect(server, v, "COUNTED")
		s.views = append(s.views, v)
	}
}

func (s *site) metric(server *apptest.Server, name string) float64 {
	s.Helper()
	samples, err := server.Metrics(s.Context())
	s.must(err)
	value, ok := samples[name]
	if !ok {
		s.Fatalf("there is no metric %s", name)
	}
	return value
}

func settlements(action string) string {
	return fmt.Sprintf(`viewcount_settlements_total{action=%q}`, action)
}

func (s *site) upgrade(want string) {
	s.Helper()
	if got := s.run(today, s.on("upgrade", hasty...)...); got != want {
		s.Errorf("upgrade printed %q, want %q", got, want)
	}
}

const upgraded, upToDate = "The store now has format 3.\n", "The store already has format 3, the newest.\n"

// checkTotals ignores the exit code, which on Cassandra also judges the test node's settings.
func (s *site) checkTotals() {
	s.Helper()
	if result := apptest.Run(s, s.on("check")...); !strings.Contains(result.Stdout, "contents equal the sums of their episodes") {
		s.Errorf("check: %+v", result)
	}
}
