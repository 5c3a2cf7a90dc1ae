package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/vektah/gqlparser/v2/ast"

	"viewcount/resolvers"
	"viewcount/views"
)

const maxPerSocket = 100

// wantsSocket is false for other upgrades, such as the h2c that Java's client offers with a POST.
func wantsSocket(r *http.Request) bool {
	return strings.EqualFold(r.Header.Get("Upgrade"), "websocket")
}

// A session is what one WebSocket has running.
type session struct {
	mu         sync.Mutex
	operations int
	closing    bool
	replies    sync.WaitGroup // of queries and mutations
}

// socket returns once the handshake is over, so that net/http lets go of its buffers for the connection.
func (a *api) socket(w http.ResponseWriter, r *http.Request) {
	if err := a.origins.check(r); err != nil {
		refuse(w, err)
		return
	}
	answered := make(chan struct{})
	release := sync.OnceFunc(func() { close(answered) })
	a.sockets.Add(1)
	go a.converse(w, r, release)
	<-answered
}

// converse serves graphql-transport-ws through gqlgen, adding the deadlines and the cap that it lacks.
// It calls release when it has no more use for w.
func (a *api) converse(w http.ResponseWriter, r *http.Request, release func()) {
	defer a.sockets.Done()
	defer release()
	defer func() {
		if cause := recover(); cause != nil {
			a.log.Error("a WebSocket panicked", "cause", fmt.Sprint(cause), "stack", string(debug.Stack()))
		}
	}()

	s, request := &session{}, &resolvers.Request{Caller: a.callers.of(r)}
	ctx, cancel := context.WithCancel(resolvers.WithRequest(context.WithoutCancel(r.Context()), request))
	defer cancel()
	defer context.AfterFunc(a.streaming, func() { s.drain(); cancel() })()

	transport.Websocket{
		Implementation: acceptor{release},
		InitTimeout:    10 * time.Second,
		InitFunc: func(ctx context.Context, payload transport.InitPayload) (context.Context, *transport.InitPayload, error) {
			// A browser cannot set a header on a WebSocket.
			request.Caller.Role = max(request.Caller.Role, a.callers.role(payload.Authorization()))
			return ctx, nil, nil
		},
		PingPongInterval:      keepAlive,
		KeepAlivePingInterval: keepAlive,
		PayloadReadLimit:      new(int64(maxBody)),
	}.Do(w, r.WithContext(ctx), counted{a.exec, s})
}

// drain refuses new operations, and waits until those that end by themselves have their replies.
func (s *session) drain() {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.replies.Wait()
}

// begin counts an operation until ctx ends, which gqlgen sees to once its last message is sent.
func (s *session) begin(ctx context.Context, kind ast.Operation) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.operations == maxPerSocket {
		return views.Errorf(views.LimitExceeded, "a WebSocket has at most %d operations open; end some, or open another", maxPerSocket)
	}
	if kind != ast.Subscription {
		if s.closing {
			return views.Errorf(views.Unavailable, "the server is shutting down, and did nothing; reconnect and try again")
		}
		s.replies.Add(1)
	}
	s.operations++
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.operations--; kind != ast.Subscription {
			s.replies.Done()
		}
	})
	return nil
}

// counted is the executor as a WebSocket sees it.
type counted struct {
	graphql.GraphExecutor
	session *session
}

func (c counted) DispatchOperation(ctx context.Context, op *graphql.OperationContext) (graphql.ResponseHandler, context.Context) {
	if err := c.session.begin(ctx, op.Operation.Operation); err != nil {
		return graphql.OneShot(resolvers.Refusal(err)), ctx
	}
	return c.GraphExecutor.DispatchOperation(ctx, op)
}
