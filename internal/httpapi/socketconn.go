package httpapi

import (
	"bufio"
	"net"
	"net/http"
	"time"

	"github.com/99designs/gqlgen/graphql/handler/transport"
	"github.com/coder/websocket"
)

// An acceptor opens WebSockets that have small buffers, and whose writes cannot block for ever.
type acceptor struct{ accepted func() }

type guardedConn struct {
	transport.WebsocketConn
	transport.WebsocketReadLimiter
	transport.WebsocketReadDeadliner
}

func (a acceptor) Accept(w http.ResponseWriter, r *http.Request, opts transport.WebsocketAcceptOptions) (transport.WebsocketConn, error) {
	// The origin has been checked, against our own list.
	conn, err := transport.CoderWebsocketImplementation{AcceptOptions: websocket.AcceptOptions{InsecureSkipVerify: true}}.Accept(smallBuffers{w}, r, opts)
	if err != nil {
		return nil, err
	}
	a.accepted()
	return guardedConn{conn, conn.(transport.WebsocketReadLimiter), conn.(transport.WebsocketReadDeadliner)}, nil
}

func (c guardedConn) WriteJSON(message any) error {
	// A read deadline in the past is gqlgen's way to drop a connection at once.
	stalled := time.AfterFunc(writeStall, func() { _ = c.SetReadDeadline(time.Unix(1, 0)) })
	defer stalled.Stop()
	return c.WebsocketConn.WriteJSON(message)
}

// smallBuffers replaces net/http's 8 KiB for each connection: a count's message is about 100 bytes.
type smallBuffers struct{ http.ResponseWriter }

func (w smallBuffers) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil && buffers.Reader.Buffered() == 0 {
		buffers = bufio.NewReadWriter(bufio.NewReaderSize(conn, 256), bufio.NewWriterSize(conn, 512))
	}
	return conn, buffers, err
}
