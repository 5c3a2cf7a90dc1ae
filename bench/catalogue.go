package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"viewcount/internal/testkit/apptest"
)

// namesEach is how many names the catalogue has for each content with views.
const namesEach = 10

// catalogue holds a ranking within a group, and searches, against a page of counts.
func (l *lab) catalogue(ctx context.Context) error {
	d, names := ranked(l.RankedContents, time.Now()), inventNames(l.RankedContents*namesEach)
	d.name, d.episodesEach = "catalogue", 5
	var servers []*server
	l.say("%s names, of which %s have views and are in one group.", whole(len(names)), whole(d.contents))
	l.heading("store", "describe ms", "first search ms", "server MB so far")
	for _, kind := range l.Stores {
		srv, err := l.serveData(ctx, kind, d)
		if err != nil {
			return err
		}
		start := time.Now()
		if err := l.describe(ctx, srv, names, d.contents); err != nil {
			return err
		}
		described := time.Now()
		response, err := srv.app.Post(ctx, apptest.Request{Query: fmt.Sprintf(`{ service(serviceId: %q) { contents(search: "a") { nodes { name } } } }`, service)})
		if err != nil || len(response.Errors) > 0 {
			return fmt.Errorf("searching on %s: %v %w", srv.name, response.Errors, err)
		}
		wait := time.Since(described)
		used, err := usageOf(srv.pid)
		if err != nil {
			return err
		}
		l.line(srv.name, millis(described.Sub(start).Seconds()), millis(wait.Seconds()), whole(used.peak))
		if err := awaitRanking(ctx, srv, "topContents", "LAST_7_DAYS"); err != nil {
			return err
		}
		servers = append(servers, srv)
	}
	if err := awaitIdle(servers...); err != nil {
		return err
	}
	inGroup := topContents(servers[0].site, "", 0).open(nil, nil).(fixed)
	inGroup.request = strings.Replace(inGroup.request, "among: $among", `among: $among, group: \"viewed\"`, 1)
	workloads := l.chosen(always("top-group", inGroup),
		search("search-word", names, func(name string) string { return strings.Fields(name)[0] }),
		search("search-name", names, func(name string) string { return name }),
		search("search-none", names, func(name string) string {
			words := strings.Fields(name)
			return strings.Repeat(words[0]+" ", 3) + words[1]
		}))
	r, err := l.rounds(ctx, servers, append([]workload{page()}, workloads...), l.schedule())
	if err != nil {
		return err
	}
	l.printAgainstPage(r, map[string]float64{"top-group": 2, "search-word": 5, "search-name": 5, "search-none": 5})
	l.printFigures(r, l.schedule())
	return l.verifyAll(ctx, servers...)
}

// inventNames returns names of two to four words in lower case, half of them Korean. Some words are far commoner than others.
func inventNames(n int) []string {
	random := rand.New(rand.NewPCG(1, 1))
	syllables := [][]string{strings.Split("가나다라마바사아자하고노도로모보소오조호기니디리미비시이지히달별용왕검신", ""), strings.Fields("the an er on re ti st or al in le ma ro de co li sa ne ur ing")}
	var words [2][5000]string
	for language := range words {
		for i := range words[language] {
			for range 2 + random.IntN(2) {
				words[language][i] += syllables[language][random.IntN(len(syllables[language]))]
			}
		}
	}
	names, common := make([]string, n), rand.NewZipf(random, 1.1, 5, uint64(len(words[0])-1))
	for i := range names {
		var name []string
		for range 2 + random.IntN(3) {
			name = append(name, words[i%2][common.Uint64()])
		}
		names[i] = strings.Join(name, " ")
	}
	return names
}

// titleID ascends with i, and is contentID where that has room.
func titleID(i int) string {
	if i < maxIndex {
		return contentID(i)
	}
	return fmt.Sprintf("d%06d", i)
}

// describe loads names through the command. The first few contents are the group "viewed", and each ten have a creator.
func (l *lab) describe(ctx context.Context, srv *server, names []string, viewed int) error {
	text := []byte("service_id,content_id,name,groups\n")
	for i, name := range names {
		text = fmt.Appendf(text, "%s,%s,%s,creator%d|%s\n", service, titleID(i), name, i/10, map[bool]string{true: "viewed"}[i < viewed])
	}
	file := filepath.Join(l.dir, "names.csv")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return err
	}
	_, err := transfer(ctx, l.program, srv, io.Discard, "describe", file)
	return err
}

// search asks in turn for parts of 100 names, and expects what a plain scan finds.
func search(name string, names []string, part func(name string) string) workload {
	var calls []call
	for i := range 100 {
		text, nodes := part(names[i*7919%len(names)]), []string{}
		for j := 0; j < len(names) && len(nodes) < pageSize; j++ {
			if strings.Contains(names[j], text) {
				nodes = append(nodes, fmt.Sprintf(`{"contentId":%q,"name":%q}`, titleID(j), names[j]))
			}
		}
		quoted, _ := json.Marshal(text)
		calls = append(calls, fixed{
			opening("query Find($serviceId: ID!, $text: String) { service(serviceId: $serviceId) { contents(search: $text) { nodes { contentId name } } } }") + `"text":` + string(quoted) + "}}",
			`{"data":{"service":{"contents":{"nodes":[` + strings.Join(nodes, ",") + `]}}}}`,
		})
	}
	return workload{name: name, open: func(_ *site, r *rand.Rand) call {
		return &either{pick: func() call { return calls[r.IntN(len(calls))] }}
	}}
}
