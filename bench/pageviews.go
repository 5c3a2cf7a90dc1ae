package main

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

const (
	relayedPerList, relayedLists = 1000, 4
	// relayLag is how far behind its queue a relay is.
	relayLag = time.Minute
)

func timedKey() string { return uuid.Must(uuid.NewV7()).String() }

// zipfEpisodes picks titles, and each title's episodes, by Zipf's law.
func zipfEpisodes(s *site, r *rand.Rand) func() int {
	contents, episodes := rand.NewZipf(r, 1.1, 1, uint64(len(s.contents)-1)), rand.NewZipf(r, 1.1, 1, uint64(s.episodesEach-1))
	return func() int { return int(contents.Uint64())*s.episodesEach + int(episodes.Uint64()) }
}

// deferring returns what a mutation's arguments end with, and the outcome of its views.
func deferring(deferred bool) (argument, outcome string) {
	if deferred {
		return ", deferred: true", "ACCEPTED"
	}
	return "", "COUNTED"
}

// A pageView is what /client.js sends: a view with a new key, from a new viewer.
type pageView struct {
	*view
	newKey func() string
}

func pageViews(name string, newKey func() string, deferred bool) workload {
	argument, outcome := deferring(deferred)
	return workload{name: name, deferred: deferred, open: func(s *site, r *rand.Rand) call {
		return pageView{&view{site: s, pick: zipfEpisodes(s, r), unique: true, fixed: fixed{
			opening("mutation View($serviceId: ID!, $contentId: ID!, $episodeId: ID!, $viewer: ID, $key: ID) { incrementView(serviceId: $serviceId, "+
				"contentId: $contentId, episodeId: $episodeId, viewerId: $viewer, idempotencyKey: $key"+argument+") { outcome } }") + `"viewer":"`,
			`{"data":{"incrementView":{"outcome":"` + outcome + `"}}}`,
		}}, newKey}
	}}
}

func (v pageView) next(b []byte) []byte {
	b = v.view.next(b)
	return append(append(append(b[:len(b)-len("}}")], `,"key":"`...), v.newKey()...), `"}}`...)
}

// relayed is lists of views from a backend's queue, each with a timed key and the time at which it happened.
func relayed(name string, withViewers bool) workload {
	return workload{name: name, mostConnections: relayedLists, viewsEach: relayedPerList, token: adminToken, open: func(s *site, r *rand.Rand) call {
		return newViewBatch(s, r, relayedPerList, false, func(b []byte) []byte {
			if withViewers {
				b = append(strconv.AppendInt(append(b, `,"viewerId":"`...), s.serial.Add(1), 10), '"')
			}
			b = append(append(b, `,"idempotencyKey":"`...), timedKey()...)
			return append(time.Now().Add(-relayLag).UTC().AppendFormat(append(b, `","at":"`...), time.RFC3339Nano), '"')
		})
	}}
}

// A viewBatch sends many views at once.
type viewBatch struct {
	fixed
	site *site
	pick func() int
	// appendRest appends a view's members other than its ids.
	appendRest func([]byte) []byte
	picked     []int
}

func newViewBatch(s *site, r *rand.Rand, n int, deferred bool, appendRest func([]byte) []byte) *viewBatch {
	argument, outcome := deferring(deferred)
	return &viewBatch{site: s, pick: zipfEpisodes(s, r), appendRest: appendRest, picked: make([]int, n), fixed: fixed{
		`{"query":"mutation Views($views: [ViewInput!]!) { incrementViews(views: $views` + argument + `) { outcome } }","variables":{"views":[`,
		`{"data":{"incrementViews":[` + strings.Repeat(`,{"outcome":"`+outcome+`"}`, n)[1:] + `]}}`,
	}}
}

func (v *viewBatch) next(b []byte) []byte {
	b = append(b, v.request...)
	for i := range v.picked {
		v.picked[i] = v.pick()
		v.site.record(v.picked[i], 0, 1)
		b = append(v.appendRest(v.site.appendKey(append(b, `{"serviceId":"`+service+`",`...), v.picked[i])), "},"...)
	}
	return append(b[:len(b)-1], "]}}"...)
}

// check leaves a batch that was not all counted in doubt, since each of its views has a fate of its own.
func (v *viewBatch) check(status int, reply []byte) error {
	err := v.fixed.check(status, reply)
	for i := 0; err == nil && i < len(v.picked); i++ {
		v.site.record(v.picked[i], 1, 0)
	}
	return err
}
