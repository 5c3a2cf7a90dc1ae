package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strconv"
)

// A call makes one connection's requests and checks the reply to each, byte for byte.
type call interface {
	// next appends a request's JSON to b.
	next(b []byte) []byte
	// check judges the reply to the last request. An error is errRefused, errFailed or a wrong reply.
	check(status int, reply []byte) error
}

var (
	errRefused = errors.New("refused")
	errFailed  = errors.New("no definite answer")
)

// fault sorts a reply that is not the one expected. An honest error is counted, and a wrong answer
// ends the suite.
func fault(status int, reply []byte, want string) error {
	has := func(s string) bool { return bytes.Contains(reply, []byte(s)) }
	switch {
	case status == http.StatusServiceUnavailable || has(`"UNAVAILABLE"`):
		return errRefused
	case has(`"errors"`) || has(`"PENDING"`):
		return fmt.Errorf("%w: status %d, %.300s", errFailed, status, reply)
	}
	return fmt.Errorf("wrong reply: want %.300s, got status %d, %.300s", want, status, reply)
}

// A fixed call always has the same request and reply.
type fixed struct{ request, want string }

func (f fixed) next(b []byte) []byte { return append(b, f.request...) }

func (f fixed) check(status int, reply []byte) error {
	if status == http.StatusOK && string(bytes.TrimSpace(reply)) == f.want {
		return nil
	}
	return fault(status, reply, f.want)
}

// opening returns a request for a document, up to the second of its variables.
func opening(document string) string {
	return `{"query":"` + document + `","variables":{"serviceId":"` + service + `",`
}

// A view counts one view, and keeps the site's ledger.
type view struct {
	fixed
	site    *site
	pick    func() int
	unique  bool
	episode int
}

// newView gives the argument called unique, unless that is "", a new value each time.
func newView(s *site, pick func() int, unique string) *view {
	declare, pass, member := "", "", ""
	if unique != "" {
		declare, pass, member = ", $unique: ID", ", "+unique+": $unique", `"unique":"`
	}
	return &view{site: s, pick: pick, unique: unique != "", fixed: fixed{
		opening("mutation View($serviceId: ID!, $contentId: ID!, $episodeId: ID!"+declare+") "+
			"{ incrementView(serviceId: $serviceId, contentId: $contentId, episodeId: $episodeId"+pass+") { outcome } }") + member,
		`{"data":{"incrementView":{"outcome":"COUNTED"}}}`,
	}}
}

func (v *view) next(b []byte) []byte {
	v.episode = v.pick()
	v.site.record(v.episode, 0, 1)
	b = append(b, v.request...)
	if v.unique {
		b = append(strconv.AppendInt(b, v.site.serial.Add(1), 10), `",`...)
	}
	return append(v.site.appendKey(b, v.episode), "}}"...)
}

func (v *view) check(status int, reply []byte) error {
	err := v.fixed.check(status, reply)
	if err == nil {
		v.site.record(v.episode, 1, 0)
	} else if errors.Is(err, errRefused) {
		v.site.record(v.episode, 0, -1)
	}
	return err
}

// A read asks for a list of episodes' counts or contents' totals. Each must include every view
// acknowledged before the request, and none that was sent after the reply.
type read struct {
	request, replyStart, itemStart string
	tallies                        []tally
	appendKey, appendID            func(b []byte, i int) []byte
	pick                           func(into []int)

	picked  []int
	floors  []int64
	scratch []byte
}

func readEpisodes(s *site, n int, pick func(into []int)) *read {
	return &read{
		request: opening("query Page($serviceId: ID!, $keys: [EpisodeKey!]!) "+
			"{ episodes(serviceId: $serviceId, keys: $keys) { episodeId viewCount } }") + `"keys":[`,
		replyStart: `{"data":{"episodes":[`, itemStart: `{"episodeId":"`,
		appendKey: func(b []byte, i int) []byte { return append(s.appendKey(append(b, '{'), i), '}') },
		appendID:  func(b []byte, i int) []byte { return appendID(b, 'e', i%s.episodesEach) },
		tallies:   s.episodes, pick: pick, picked: make([]int, n), floors: make([]int64, n),
	}
}

func readContents(s *site, n int, pick func(into []int)) *read {
	return &read{
		request: opening("query Totals($serviceId: ID!, $ids: [ID!]!) "+
			"{ contents(serviceId: $serviceId, contentIds: $ids) { contentId viewCount } }") + `"ids":[`,
		replyStart: `{"data":{"contents":[`, itemStart: `{"contentId":"`,
		appendKey: func(b []byte, i int) []byte { return append(appendID(append(b, '"'), 'c', i), '"') },
		appendID:  func(b []byte, i int) []byte { return appendID(b, 'c', i) },
		tallies:   s.contents, pick: pick, picked: make([]int, n), floors: make([]int64, n),
	}
}

func (r *read) next(b []byte) []byte {
	r.pick(r.picked)
	b = append(b, r.request...)
	for at, i := range r.picked {
		r.floors[at] = r.tallies[i].low.Load()
		b = append(r.appendKey(b, i), ',')
	}
	return append(b[:len(b)-1], "]}}"...)
}

func (r *read) check(status int, reply []byte) error {
	rest, before := bytes.TrimSpace(reply), r.replyStart
	for at, i := range r.picked {
		want := append(append(r.scratch[:0], before...), r.itemStart...)
		r.scratch, before = append(r.appendID(want, i), `","viewCount":`...), "},"
		digits, ok := bytes.CutPrefix(rest, r.scratch)
		end := max(0, bytes.IndexByte(digits, '}'))
		n, err := strconv.ParseInt(string(digits[:end]), 10, 64)
		if low, high := r.floors[at], r.tallies[i].high.Load(); !ok || err != nil || n < low || n > high {
			return fault(status, reply, fmt.Sprintf("%d to %d views for %s at place %d, not %.60s", low, high, r.appendKey(nil, i), at, rest))
		}
		rest = digits[end:]
	}
	if status != http.StatusOK || string(rest) != "}]}}" {
		return fault(status, reply, "status 200 and nothing after the list")
	}
	return nil
}
