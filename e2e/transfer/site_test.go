// Package transfer_test runs the import and export commands against running servers.
package transfer_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/transfer"
)

const (
	token     = "an-admin-token-for-tests"
	jwtSecret = "a-secret-for-tests-0123456789abcdef"
	header    = "service_id,content_id,episode_id,view_count"
)

func TestMain(m *testing.M) { apptest.Main(m) }

// A site is a server, and the address that commands reach it by.
type site struct {
	*apptest.Server
	t       *testing.T
	address string
}

func serve(t *testing.T, flags ...string) site {
	t.Helper()
	server := apptest.Serve(t, append([]string{"--admin-token", token, "--jwt-secret", jwtSecret}, flags...)...)
	return site{server, t, server.URL}
}

// behind returns the site as reached through a proxy, whose handler decides what reaches the server.
func (s site) behind(handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) site {
	target, err := url.Parse(s.URL)
	if err != nil {
		s.t.Fatal(err)
	}
	server := httputil.NewSingleHostReverseProxy(target)
	server.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, server) }))
	s.t.Cleanup(proxy.Close)
	s.address = proxy.URL
	return s
}

// eachPair runs test on one embedded server, as both sites, and on two servers that share a Cassandra.
func eachPair(t *testing.T, test func(t *testing.T, a, b site)) {
	t.Helper()
	t.Run("embedded", func(t *testing.T) { s := serve(t); test(t, s, s) })
	t.Run("cassandra", func(t *testing.T) { store := apptest.Cassandra(t); test(t, serve(t, store...), serve(t, store...)) })
}

// race runs a command through each site, and holds each at a step until all have reached it.
func race(t *testing.T, step string, sites []site, commands ...[]string) []apptest.Result {
	t.Helper()
	results := make([]apptest.Result, len(sites))
	var arrived, running sync.WaitGroup
	arrived.Add(len(sites))
	for i, s := range sites {
		arrive := sync.OnceFunc(arrived.Done)
		held := s.behind(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.URL.Query().Get("step") == step {
				arrive()
				arrived.Wait()
			}
			server.ServeHTTP(w, r)
		})
		program := apptest.Binary(t)
		running.Go(func() {
			defer arrive()
			var err error
			if results[i], err = program.Run(t.Context(), held.args(commands[i]...)...); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	return results
}

func isWrite(r *http.Request) bool { return r.URL.Query().Get("step") == transfer.StepWrite }

func (s site) args(args ...string) []string {
	return slices.Concat(args, []string{"--url", s.address, "--admin-token", token})
}

// run runs a command that must exit with 0 if ok, or else must not, and must print each of want.
func (s site) run(ok bool, args []string, want ...string) apptest.Result {
	s.t.Helper()
	result := apptest.Run(s.t, s.args(args...)...)
	output := result.Stdout + result.Stderr
	if (result.Code == 0) != ok || slices.ContainsFunc(want, func(w string) bool { return !strings.Contains(output, w) }) {
		s.t.Fatalf("%q exited with %d; want %q in:\n%.2000s", args, result.Code, want, output)
	}
	return result
}

func (s site) imports(file string, want ...string) {
	s.t.Helper()
	s.run(true, []string{"import", save(s.t, file)}, want...)
}

func (s site) refuses(file string, want ...string) {
	s.t.Helper()
	s.run(false, []string{"import", save(s.t, file)}, want...)
}

func (s site) export(flags ...string) string {
	s.t.Helper()
	return s.run(true, append([]string{"export"}, flags...)).Stdout
}

// exports fails the test unless an export has the lines of want, in any order.
func (s site) exports(want string, flags ...string) {
	s.t.Helper()
	if got, want := slices.Sorted(strings.Lines(s.export(flags...))), slices.Sorted(strings.Lines(want)); !slices.Equal(got, want) {
		s.t.Fatalf("the export has %d lines, not %d:\n%.1000s\nwant:\n%.1000s", len(got), len(want), strings.Join(got, ""), strings.Join(want, ""))
	}
}

// ask returns the data of an admin's request.
func (s site) ask(query string) string {
	s.t.Helper()
	var data json.RawMessage
	s.Call(s.t, apptest.Request{Query: query, Token: token}, &data)
	return string(data)
}

func (s site) answers(query, want string) {
	s.t.Helper()
	if got := s.ask(query); got != want {
		s.t.Errorf("%s\ngave %s\nwant %s", query, got, want)
	}
}

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "counts.csv")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// manyRows returns a file of n episodes, of which episode 0 of content c0 has 1 view.
func manyRows(n int) string {
	var file strings.Builder
	file.WriteString(header + "\n")
	for i := range n {
		fmt.Fprintf(&file, "tv,c%d,%d,%d\n", i%20, i, i+1)
	}
	return file.String()
}
