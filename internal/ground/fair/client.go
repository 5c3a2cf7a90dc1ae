// Package fair shares a server among its clients, so that one client's flood leaves the others room: a
// [Tally] of places that are taken or refused at once, a [Pool] of bytes that are waited for, and a [Rate].
package fair

import (
	"context"
	"net/netip"
)

// A Client is one party among those that share the server. The zero Client is the server itself.
type Client struct {
	kind byte
	addr netip.Addr
	name string
}

// Named returns the client that is one party wherever it calls from.
func Named(name string) Client { return Client{name: name} }

// At returns the client of one kind at an address. An IPv6 /64 is one address: one subscriber holds it
// whole, and could otherwise be a new client for every request.
func At(addr netip.Addr, kind byte) Client {
	if addr = addr.Unmap(); addr.Is6() {
		addr = netip.PrefixFrom(addr, 64).Masked().Addr()
	}
	return Client{kind: kind + 1, addr: addr}
}

// A Caller is whoever work is done for.
type Caller interface{ Client() Client }

// Client makes a bare client a [Caller].
func (c Client) Client() Client { return c }

type callerKey struct{}

// WithCaller returns a context whose work counts against caller's shares.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns the caller that ctx works for, which may be the server itself.
func CallerOf(ctx context.Context) Caller {
	if caller, ok := ctx.Value(callerKey{}).(Caller); ok {
		return caller
	}
	return Client{}
}
