package httpapi

import (
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/realclientip/realclientip-go"
	"golang.org/x/time/rate"
)

var forwardingHeaders = []string{"X-Forwarded-For", "Forwarded", "X-Real-Ip"}

// addresses tells which address a request is charged to.
type addresses struct {
	proxies  []netip.Prefix
	believed []forwardingHeader
	log      *slog.Logger
	logging  rate.Sometimes
}

type forwardingHeader struct {
	name string
	list realclientip.Strategy // nil for a header that holds one address
}

func newAddresses(opts Options) *addresses {
	a := &addresses{proxies: opts.TrustedProxies, log: opts.Log, logging: rate.Sometimes{Interval: time.Minute}}
	var ranges []net.IPNet
	for _, p := range opts.TrustedProxies {
		ranges = append(ranges, net.IPNet{IP: p.Masked().Addr().AsSlice(), Mask: net.CIDRMask(p.Bits(), p.Addr().BitLen())})
	}
	names := forwardingHeaders
	if opts.ClientIPHeader != "" {
		names = []string{http.CanonicalHeaderKey(opts.ClientIPHeader)}
	}
	for _, name := range names {
		var strategy realclientip.Strategy
		if name == "X-Forwarded-For" || name == "Forwarded" {
			// A client can write the left of a list, so it is read from the right, past our own proxies.
			strategy = realclientip.Must(realclientip.NewRightmostTrustedRangeStrategy(name, ranges))
		}
		a.believed = append(a.believed, forwardingHeader{name, strategy})
	}
	return a
}

// of returns no address for a program on this host that is not a proxy.
func (a *addresses) of(r *http.Request) netip.Addr {
	peer := peerOf(r)
	switch {
	case a.trusts(peer):
		return a.forwarded(r, peer)
	case peer.IsLoopback() && r.Header[a.believed[0].name] == nil &&
		!slices.ContainsFunc(forwardingHeaders, func(name string) bool { return r.Header[name] != nil }):
		return netip.Addr{}
	default:
		return peer
	}
}

func peerOf(r *http.Request) netip.Addr {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr) // the server's own text for a TCP peer
	return remote.Addr().Unmap().WithZone("")
}

func (a *addresses) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(a.proxies, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// forwarded charges the proxy itself where headers disagree: the client wrote one, and nothing says which.
func (a *addresses) forwarded(r *http.Request, proxy netip.Addr) netip.Addr {
	charged, unreadable := proxy, ""
	for _, header := range a.believed {
		if r.Header[header.name] == nil {
			continue
		}
		addr, err := header.client(r)
		switch addr = addr.Unmap().WithZone(""); {
		case err != nil && header.list == nil:
			unreadable = header.name
		case err != nil || addr == charged:
		case a.trusts(charged):
			charged = addr
		case !a.trusts(addr): // the last of a chain of proxies may name the one before it
			a.warn("forwarding headers disagree", "name the header that your proxy sets in --client-ip-header")
			return proxy
		}
	}
	if charged == proxy && unreadable != "" {
		a.warn(unreadable+" holds no address", "have the proxy write one address there, or name another header in --client-ip-header")
	}
	return charged
}

func (a *addresses) warn(cause, cure string) {
	a.logging.Do(func() { a.log.Warn(cause+", so some requests share the proxy's rate limit", "cure", cure) })
}

// client reads the address in a header that r has.
func (h forwardingHeader) client(r *http.Request) (netip.Addr, error) {
	if h.list != nil {
		return netip.ParseAddr(h.list.ClientIP(r.Header, r.RemoteAddr))
	}
	values := r.Header[h.name]
	text := values[len(values)-1]
	addr, err := netip.ParseAddr(strings.Trim(text, "[]"))
	// CloudFront always adds a port, with no brackets, so a short one would pass for the end of an IPv6 address.
	if port := strings.LastIndexByte(text, ':'); port > 0 && (err != nil || h.name == "Cloudfront-Viewer-Address") {
		return netip.ParseAddr(strings.Trim(text[:port], "[]"))
	}
	return addr, err
}
