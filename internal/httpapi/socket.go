package httpapi

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/coder/websocket"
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

// socket serves graphql-transport-ws through gqlgen, adding the deadlines and the cap that it lacks.
func (a *api) socket(w http.ResponseWriter, r *http.Request) {
	if err := a.origins.check(r); err != nil {
		refuse(w, err)
		return
	}
	a.sockets.Add(1)
	defer a.sockets.Done()

	s, request := &session{}, &resolvers.Request{Caller: a.callers.of(r)}
	ctx, cancel := context.WithCancel(resolvers.WithRequest(r.Context(), request))
	defer cancel()
	defer context.AfterFunc(a.streaming, func() { s.drain(); cancel() })()

	transport.Websocket{
		Implementation: stallGuard{},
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

// stallGuard accepts WebSockets whose writes cannot block for ever.
type stallGuard struct{}

type guardedConn struct {
	transport.WebsocketConn
	transport.WebsocketReadLimiter
	transport.WebsocketReadDeadliner
}

func (stallGuard) Accept(w http.ResponseWriter, r *http.Request, opts transport.WebsocketAcceptOptions) (transport.WebsocketConn, error) {
	// The origin has been checked, against our own list.
	conn, err := transport.CoderWebsocketImplementation{AcceptOptions: websocket.AcceptOptions{InsecureSkipVerify: true}}.Accept(w, r, opts)
	if err != nil {
		return nil, err
	}
	return guardedConn{conn, conn.(transport.WebsocketReadLimiter), conn.(transport.WebsocketReadDeadliner)}, nil
}

func (c guardedConn) WriteJSON(message any) error {
	// A read deadline in the past is gqlgen's way to drop a connection at once.
	stalled := time.AfterFunc(writeStall, func() { _ = c.SetReadDeadline(time.Unix(1, 0)) })
	defer stalled.Stop()
	return c.WebsocketConn.WriteJSON(message)
}
