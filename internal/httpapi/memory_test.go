package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"viewcount/internal/ground/fair"
	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views/core"
)

func (s *site) expectNothingHeld() {
	m := s.handler.api.memory
	apptest.Eventually(s.t, "the pools are empty", func() bool {
		return m.requests.Holds()+m.replies.Holds()+m.largeReplies.Holds()+m.subscriptions.Holds() == 0
	})
}

// An unreadReply is a client that does not read until it is told to.
type unreadReply struct {
	*httptest.ResponseRecorder
	built *atomic.Int64
	read  <-chan struct{}
}

func (w unreadReply) WriteHeader(status int) {
	w.built.Add(1)
	<-w.read
	w.ResponseRecorder.WriteHeader(status)
}

func TestUnreadRepliesHoldOnlyTheirClientsShare(t *testing.T) {
	s := newSite(t, core.Options{}, behindProxy(Options{}))
	s.handler.api.memory.largeReplies = fair.NewPool(3<<20, 1<<20, errOverShare)
	// Each reply is over 400 KB, so a share has room for two.
	large := payload(`query($k: [EpisodeKey!]!) { episodes(serviceId: "s", keys: $k) {`+texttest.Repeat(40, strings.Repeat("a", 100)+`#: episodeId`)+`} }`, map[string]any{"k": keyList(100)})

	var built atomic.Int64
	var serving sync.WaitGroup
	reading, read := context.WithCancel(t.Context())
	defer read()
	replies := make([]unreadReply, 16)
	for i := range replies {
		replies[i] = unreadReply{httptest.NewRecorder(), &built, reading.Done()}
		r := s.request(http.MethodPost, "/graphql", large)
		r.RemoteAddr = "203.0.113.1:1"
		serving.Go(func() { s.handler.ServeHTTP(replies[i], r) })
	}
	apptest.Eventually(t, "all have arrived", func() bool { return built.Load() > 0 && s.handler.api.memory.largeReplies.Holds() == len(replies) })

	other := s.do(http.MethodPost, "/graphql", large, "X-Real-IP: 203.0.113.2")
	storetest.Equal(t, "another client's large reply", []any{other.status, len(other.body) > 400_000}, []any{http.StatusOK, true})
	storetest.Equal(t, "the same client's view", s.post(increment, "X-Real-IP: 203.0.113.1"), counted1)
	if n := built.Load(); n > 2 {
		t.Errorf("%d replies were built while none was read", n)
	}

	read()
	serving.Wait()
	for i, w := range replies {
		storetest.Equal(t, fmt.Sprint("reply ", i, " is whole"), w.Body.String() == other.body, true)
	}
	s.expectNothingHeld()
}
