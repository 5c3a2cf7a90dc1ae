package resolvers

import (
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views/access"
	"viewcount/views/core"
)

const oneEpisode = `serviceId: "s", contentId: "c", episodeId: "e"`

// answerAs leaves out the quotes.
func (s *site) answerAs(role access.Role, query string) string {
	_, next := s.start(s.as(role), query, nil)
	return strings.ReplaceAll(encode(next()), `"`, "")
}

func (s *site) expectTotal(n string) {
	s.t.Helper()
	s.expect(`{ service(serviceId: "s") { viewCount } }`, `{"service":{"viewCount":`+n+`}}`)
}

func outcomeList(outcomes ...string) string {
	return "{data:{incrementViews:[{outcome:" + strings.Join(outcomes, "},{outcome:") + "}]}}"
}

func TestKeysAndViewersHoldAcrossDeferredAndDirectViews(t *testing.T) {
	s := newSite(t, core.Options{ViewerWindow: time.Hour})
	for _, step := range []struct {
		later             time.Duration
		args, want, total string
	}{
		{0, `deferred: true`, "ACCEPTED", "1"},
		{0, `deferred: false`, "COUNTED", "2"},
		{0, `deferred: true, idempotencyKey: "a", viewerId: "ann"`, "ACCEPTED", "3"},
		{0, `deferred: true, idempotencyKey: "a", viewerId: "ann"`, "ACCEPTED", "3"},
		{0, `idempotencyKey: "a", viewerId: "ann"`, "ALREADY_APPLIED", "3"},
		{0, `deferred: true, idempotencyKey: "a", viewerId: "bo"`, "ACCEPTED", "3"},
		{0, `deferred: true, idempotencyKey: "b", viewerId: "ann"`, "ACCEPTED", "3"},
		{2 * time.Hour, `idempotencyKey: "b", viewerId: "ann"`, "REPEAT_VIEW", "3"},
		{0, `idempotencyKey: "c", viewerId: "ann"`, "COUNTED", "4"},
		{0, `deferred: true, by: 2`, "FORBIDDEN", "4"},
		{0, `deferred: true, viewerId: ""`, "BAD_USER_INPUT", "4"},
	} {
		s.moved.Add(int64(step.later))
		texttest.Expect(t, s.answerAs(access.Anonymous, `mutation { incrementView(`+oneEpisode+`, `+step.args+`) { outcome } }`), step.want)
		s.expectTotal(step.total)
	}
}

func TestAListsKeyCountsItOnce(t *testing.T) {
	s := newSite(t, core.Options{})
	send := func(role access.Role, args string, n int) string {
		return s.answerAs(role, `mutation { incrementViews(`+args+`, views: [`+strings.Repeat(`{`+oneEpisode+`}`, n)+`]) { outcome } }`)
	}
	storetest.Equal(t, "at first", send(access.Writer, `idempotencyKey: "k"`, 2), outcomeList("COUNTED", "COUNTED"))
	storetest.Equal(t, "again", send(access.Writer, `idempotencyKey: "k"`, 2), outcomeList("ALREADY_APPLIED", "ALREADY_APPLIED"))
	storetest.Equal(t, "from an admin", send(access.Admin, `idempotencyKey: "k"`, 2), outcomeList("ALREADY_APPLIED", "ALREADY_APPLIED"))
	storetest.Equal(t, "deferred", send(access.Writer, `idempotencyKey: "k", deferred: true`, 2), outcomeList("ACCEPTED", "ACCEPTED"))
	texttest.Expect(t, send(access.Writer, `idempotencyKey: "k"`, 3), "BAD_USER_INPUT", "already used")
	texttest.Expect(t, send(access.Writer, `idempotencyKey: ""`, 1), "BAD_USER_INPUT", "idempotencyKey")
	s.expectTotal("2")
	storetest.Equal(t, "another key", send(access.Writer, `idempotencyKey: "l", deferred: true`, 2), outcomeList("ACCEPTED", "ACCEPTED"))
	s.expectTotal("4")
}

func TestAnAdminsReplayHasOneRecordOfWhatCounted(t *testing.T) {
	s := newSite(t, core.Options{})
	send := func(role access.Role, keys ...string) string {
		var list string
		for _, key := range keys {
			list += `{` + oneEpisode + `, at: "2026-03-18T11:00:00Z", idempotencyKey: "` + key + `"}`
		}
		return s.answerAs(role, `mutation { incrementViews(views: [`+list+`]) { outcome } }`)
	}
	storetest.Equal(t, "relayed", send(access.Writer, "a"), outcomeList("COUNTED"))
	storetest.Equal(t, "replayed", send(access.Admin, "a", "b", "c"), outcomeList("ALREADY_APPLIED", "COUNTED", "COUNTED"))
	storetest.Equal(t, "replayed again", send(access.Admin, "b", "c"), outcomeList("ALREADY_APPLIED", "ALREADY_APPLIED"))
	s.expectTotal("3")
	s.expect(`{ corrections(serviceId: "s") { nodes { views } } }`, `{"corrections":{"nodes":[{"views":2}]}}`)
}
