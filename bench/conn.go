package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"net/netip"
	"strconv"
	"syscall"
	"time"
)

// patience bounds every wait for a server.
const patience = 2 * time.Minute

const userAgent = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"

// A conn speaks just enough HTTP/1.1 to post JSON. net/http's client costs more than some of the
// servers that it would share the cores with.
type conn struct {
	net.Conn
	raw     syscall.RawConn
	reader  *bufio.Reader
	request []byte
	head    int
	reply   bytes.Buffer
	// closing says that the server will take no more requests here.
	closing bool
}

func dial(ctx context.Context, addr string) (*conn, error) {
	to, err := netip.ParseAddrPort(addr)
	if err != nil {
		return nil, err
	}
	c, err := (&net.Dialer{Timeout: patience}).DialTCP(ctx, "tcp", netip.AddrPort{}, to)
	if err != nil {
		return nil, err
	}
	raw, err := c.SyscallConn()
	if err != nil {
		return nil, err
	}
	head := "POST /graphql HTTP/1.1\r\nHost: " + addr + "\r\nContent-Type: application/json\r\n" +
		"User-Agent: " + userAgent + "\r\nContent-Length: "
	return &conn{Conn: c, raw: raw, reader: bufio.NewReader(c), request: []byte(head), head: len(head)}, nil
}

// authorize has every later request bear a token.
func (c *conn) authorize(token string) {
	c.request = bytes.Replace(c.request[:c.head], []byte("\r\n"), []byte("\r\nAuthorization: Bearer "+token+"\r\n"), 1)
	c.head = len(c.request)
}

// post returns a reply that is valid until the next call.
func (c *conn) post(body []byte) (status int, reply []byte, err error) {
	c.request = strconv.AppendInt(c.request[:c.head], int64(len(body)), 10)
	c.request = append(append(c.request, "\r\n\r\n"...), body...)
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return 0, nil, err
	}
	if err := c.send(); err != nil {
		return 0, nil, err
	}
	status, length, err := c.readHead()
	if err != nil {
		return 0, nil, err
	}
	c.reply.Reset()
	if length >= 0 {
		c.reply.Grow(length)
		reply = c.reply.AvailableBuffer()[:length]
		_, err = io.ReadFull(c.reader, reply)
		return status, reply, err
	}
	if _, err := c.reply.ReadFrom(httputil.NewChunkedReader(c.reader)); err != nil {
		return 0, nil, err
	}
	_, err = c.reader.Discard(len("\r\n"))
	return status, c.reply.Bytes(), err
}

// send writes the request and waits until there is something to read. A plain Read would first
// spend a system call on finding nothing.
func (c *conn) send() error {
	var sent bool
	var writeErr error
	waitErr := c.raw.Read(func(uintptr) (done bool) {
		if sent {
			return true
		}
		sent = true
		_, writeErr = c.Write(c.request)
		return writeErr != nil
	})
	return cmp.Or(writeErr, waitErr)
}

// readHead returns a length of -1 for a chunked reply.
func (c *conn) readHead() (status, length int, err error) {
	line, err := c.reader.ReadSlice('\n')
	if err != nil {
		return 0, 0, err
	}
	code, ok := bytes.CutPrefix(line, []byte("HTTP/1.1 "))
	if !ok || len(code) < 3 {
		return 0, 0, fmt.Errorf("%q is no status line", line)
	}
	status, err = strconv.Atoi(string(code[:3]))
	for length = -1; err == nil && len(line) > len("\r\n"); {
		if line, err = c.reader.ReadSlice('\n'); err != nil {
			break
		}
		switch name, value, _ := bytes.Cut(line, []byte(":")); {
		case bytes.EqualFold(name, []byte("Content-Length")):
			length, err = strconv.Atoi(string(bytes.TrimSpace(value)))
		case bytes.EqualFold(name, []byte("Connection")):
			c.closing = bytes.Contains(value, []byte("close"))
		}
	}
	return status, length, err
}
