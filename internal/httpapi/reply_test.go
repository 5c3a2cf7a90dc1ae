package httpapi

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/99designs/gqlgen/graphql"

	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views/core"
)

func TestTheMediaTypeFollowsAccept(t *testing.T) {
	for accept, want := range map[string]string{
		"":                                     plainJSON,
		"text/html, */*;q=0.8":                 plainJSON,
		graphqlResponse:                        graphqlResponse,
		graphqlResponse + ";q=0, */*":          plainJSON,
		graphqlResponse + "; Q=0.0":            plainJSON,
		plainJSON + ";q=0, */*":                graphqlResponse,
		plainJSON + ", " + graphqlResponse:     graphqlResponse,
		graphqlResponse + ";q=.5," + plainJSON: plainJSON,
		eventStream:                            eventStream,
		eventStream + ";q=0":                   plainJSON,
		eventStream + ";q=0, " + plainJSON:     plainJSON,
		plainJSON + ";q=0, " + eventStream:     eventStream,
		graphqlResponse + ", " + eventStream:   graphqlResponse,
	} {
		storetest.Equal(t, accept, negotiate(&http.Request{Header: http.Header{"Accept": {accept}}}), want)
	}
}

func TestResponseExtensionsReachTheClient(t *testing.T) {
	s := newSite(t, core.Options{}, Options{})
	s.handler.api.exec.AroundResponses(func(ctx context.Context, next graphql.ResponseHandler) *graphql.Response {
		graphql.RegisterExtension(ctx, "note", 7)
		return next(ctx)
	})
	const query, answer = `{ __typename }`, `{"data":{"__typename":"Query"},"extensions":{"note":7}}`
	storetest.Equal(t, "a POST", s.post(query), answer)
	storetest.Equal(t, "a batch", s.do(http.MethodPost, "/graphql", "["+payload(query, nil)+"]").body, "["+answer+"]")
	texttest.Expect(t, s.post(`{ nothing }`), `}],"extensions":{"note":7}}`)
	texttest.Expect(t, s.post(query, "Accept: "+eventStream), answer)
	ws, err := s.dial(listed, "{}")
	storetest.Equal(t, "dialling", err, nil)
	ws.start(1, follow)
	texttest.Expect(t, ws.next(), `"extensions":{"note":7}`)
}

func TestAnAnswerIsNotLostToTheTimeThatTheStoreTook(t *testing.T) {
	s := newSite(t, core.Options{}, Options{})
	hasty := httptest.NewUnstartedServer(s.handler)
	hasty.Config.WriteTimeout = time.Nanosecond
	hasty.Start()
	defer hasty.Close()
	through := &site{Server: hasty, t: t}
	storetest.Equal(t, "a mutation", through.post(increment), counted1)
	storetest.Equal(t, "a beacon", strings.TrimSpace(through.do(http.MethodPost, "/beacon", beacon).body), `{"outcome":"ACCEPTED"}`)
}
