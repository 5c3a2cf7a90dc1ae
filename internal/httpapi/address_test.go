package httpapi

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views/access"
	"viewcount/views/core"
)

func TestTheAddressThatIsCharged(t *testing.T) {
	const proxy, reader, forged, exempt = "192.0.2.1", "203.0.113.9", "198.51.100.1", "invalid IP"
	const cloudFront = "CloudFront-Viewer-Address"
	const xff, realIP, cf = "X-Forwarded-For: ", "X-Real-IP: ", "CF-Connecting-IP: "
	for _, tt := range []struct {
		name, believed, peer string
		headers              []string
		want                 string
	}{
		{"a program on this host", "", "127.0.0.1", nil, exempt},
		{"the same by IPv6", "", "[::1]", nil, exempt},
		{"an unlisted proxy on this host", "", "127.0.0.1", []string{xff + reader}, "127.0.0.1"},
		{"the same with a header of its own", "CF-Connecting-IP", "127.0.0.1", []string{cf + reader}, "127.0.0.1"},
		{"a listed proxy on this host", "", "127.0.0.2", nil, "127.0.0.2"},
		{"a stranger who claims to be local", "", reader, []string{xff + "127.0.0.1"}, reader},
		{"a stranger with the believed header", "X-Real-IP", reader, []string{realIP + forged}, reader},
		{"a chain", "", proxy, []string{xff + forged + ", " + reader + ", 192.0.2.2"}, reader},
		{"a chain on two lines", "", proxy, []string{xff + forged, xff + reader}, reader},
		{"Forwarded", "", "[::ffff:192.0.2.1]", []string{`Forwarded: for="[2001:db8::1]:80"`}, "2001:db8::1"},
		{"X-Real-IP", "", proxy, []string{realIP + reader}, reader},
		{"nonsense", "", proxy, []string{xff + "nonsense"}, proxy},
		{"nonsense beside the truth", "", proxy, []string{xff + "nonsense", realIP + reader}, reader},
		{"headers that agree", "", proxy, []string{xff + reader, realIP + reader}, reader},
		{"a proxy that names the one before it", "", proxy, []string{xff + reader + ", 192.0.2.2", realIP + "192.0.2.2"}, reader},
		{"a forged X-Forwarded-For", "", proxy, []string{xff + forged, realIP + reader}, proxy},
		{"a forged Forwarded", "", proxy, []string{xff + reader, "Forwarded: for=" + forged}, proxy},
		{"one believed header", "x-real-ip", proxy, []string{xff + forged, realIP + reader}, reader},
		{"a CDN's header", "CF-Connecting-IP", proxy, []string{xff + forged, cf + reader}, reader},
		{"CloudFront", cloudFront, proxy, []string{cloudFront + ": " + reader + ":46532"}, reader},
		{"CloudFront by IPv6", cloudFront, proxy, []string{cloudFront + ": 2001:db8:1:2:3:4:5:6:46532"}, "2001:db8:1:2:3:4:5:6"},
		{"CloudFront with a port that could be a group", cloudFront, proxy, []string{cloudFront + ": 2001:db8::1:2:3:4:443"}, "2001:db8::1:2:3:4"},
		{"CloudFront with brackets", cloudFront, proxy, []string{cloudFront + ": [2001:db8::1]:443"}, "2001:db8::1"},
		{"its value in another header", "", proxy, []string{realIP + "2001:db8::1:46532"}, "2001:db8::1"},
		{"IPv6 with no port", "", proxy, []string{realIP + "2001:db8::1:443"}, "2001:db8::1:443"},
		{"the believed header is absent", "X-Real-IP", proxy, []string{xff + forged}, proxy},
	} {
		r := &http.Request{RemoteAddr: tt.peer + ":1", Header: http.Header{}}
		for _, header := range tt.headers {
			name, value, _ := strings.Cut(header, ": ")
			r.Header.Add(name, value)
		}
		got := newAddresses(Options{
			TrustedProxies: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("127.0.0.2/32")},
			ClientIPHeader: tt.believed, Log: slog.New(slog.DiscardHandler),
		}).of(r)
		if got.String() != tt.want {
			t.Errorf("%s: got %s, want %s", tt.name, got, tt.want)
		}
	}
}

// behindProxy makes the test's own address a proxy, so that X-Real-IP tells its clients apart.
func behindProxy(opts Options) Options {
	opts.TrustedProxies = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}
	return opts
}

func TestAClientCannotChooseItsAddress(t *testing.T) {
	for _, believed := range []string{"", "X-Real-IP"} {
		rules := core.Options{Access: access.Options{RateLimit: 0.5}, Now: func() time.Time { return time.Unix(1_800_000_000, 0) }}
		s := newSite(t, rules, behindProxy(Options{ClientIPHeader: believed}))
		for i := range 40 {
			s.post(increment, "X-Real-IP: 203.0.113.9", fmt.Sprint("X-Forwarded-For: 198.51.100.", i))
		}
		s.expectCount(5)
		storetest.Equal(t, "another reader", s.post(increment, "X-Real-IP: 203.0.113.10"), counted1)
	}
}

func TestTheLogAdvisesOnlyWhatIsLeftToDo(t *testing.T) {
	logOf := func(opts Options, header string) string {
		var log strings.Builder
		opts.Log = slog.New(slog.NewTextHandler(&log, nil))
		s := newSite(t, core.Options{Access: access.Options{RateLimit: 0.001}}, opts)
		s.post(increment, header)
		texttest.Expect(t, s.post(increment, header), "RATE_LIMITED")
		s.Close() // which waits for the handlers that log
		return log.String()
	}
	const advice, unreadable = "set --trusted-proxies", "holds no address"
	texttest.Expect(t, logOf(Options{}, "X-Real-IP: 203.0.113.9"), advice)
	for value, want := range map[string]bool{"203.0.113.9": false, "203.0.113.9, 198.51.100.1": true} {
		log := logOf(behindProxy(Options{ClientIPHeader: "X-Client"}), "X-Client: "+value)
		texttest.Expect(t, log, "--rate-limit", "X-Client")
		storetest.Equal(t, log, []bool{strings.Contains(log, advice), strings.Contains(log, unreadable), strings.Contains(log, "203.0")}, []bool{false, want, false})
	}
}
