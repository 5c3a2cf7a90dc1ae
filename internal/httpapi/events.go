package httpapi

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
)

const (
	keepAlive = 15 * time.Second
	// writeStall is how long a stream waits for a client that has stopped reading.
	writeStall = 30 * time.Second
)

// wantsEvents is false for a client, such as urql, that merely lists the type among others.
func wantsEvents(r *http.Request) bool {
	return strings.HasPrefix(r.Header.Get("Accept"), "text/event-stream")
}

// events serves one operation as server-sent events, in graphql-sse's distinct-connections mode.
// gqlgen's own transport can write to a response that has finished, which crashes the process.
func (a *api) events(w http.ResponseWriter, r *http.Request) {
	if err := a.origins.check(r); err != nil {
		refuse(w, err)
		return
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	ctx, ops, batch, err := a.admit(r)
	if err == nil && batch {
		err = badInput("an event stream carries one operation, not a batch")
	}
	if err != nil {
		refuse(w, err)
		return
	}
	a.stream(ctx, w, ops[0])
}

func (a *api) stream(ctx context.Context, w http.ResponseWriter, op operation) {
	var pinging sync.WaitGroup
	defer pinging.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Time{}) // the server's would end the stream
	var writing sync.Mutex
	write := func(text []byte) {
		writing.Lock()
		defer writing.Unlock()
		_ = control.SetWriteDeadline(time.Now().Add(writeStall))
		if _, err := w.Write(text); err != nil || control.Flush() != nil {
			cancel()
		}
	}
	send := func(response *graphql.Response) {
		write(append(appendResponse([]byte("event: next\ndata: "), response), "\n\n"...))
	}

	if !op.is(ast.Subscription) {
		send(a.respond(ctx, op))
	} else {
		defer context.AfterFunc(a.streaming, cancel)()
		pinging.Go(func() {
			for ctx.Err() == nil {
				write([]byte(":\n\n"))
				select {
				case <-ctx.Done():
				case <-time.After(keepAlive):
				}
			}
		})
		next, ctx := a.exec.DispatchOperation(ctx, op.OperationContext)
		for response := next(ctx); response != nil; response = next(ctx) {
			send(response)
		}
	}
	// A stream that ends without this event makes its client reconnect.
	if ctx.Err() == nil {
		write([]byte("event: complete\ndata:\n\n"))
	}
}
