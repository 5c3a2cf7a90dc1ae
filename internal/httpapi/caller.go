package httpapi

import (
	"net/http"
	"strings"

	"viewcount/internal/ground/telemetry"
	"viewcount/views"
	"viewcount/views/access"
)

// callers tells who sent a request.
type callers struct {
	keyring    *access.Keyring
	addresses  *addresses
	robots     robots
	tags       views.DeclaredTags
	tagHeaders map[string]string
}

func (c callers) of(r *http.Request) access.Caller {
	caller := access.Caller{Addr: c.addresses.of(r), ProxyTags: c.proxyTags(r), Robot: c.robots.sent(r.Header), Trace: telemetry.OriginOf(r.Context())}
	return c.withToken(caller, r.Header.Get("Authorization"))
}

// proxyTags reads the last line of each header, since a proxy that adds its own leaves the client's before it.
func (c callers) proxyTags(r *http.Request) views.Tags {
	if len(c.tagHeaders) == 0 || !c.addresses.trusts(peerOf(r)) {
		return ""
	}
	var given []views.Tag
	for name, header := range c.tagHeaders {
		if lines := r.Header[header]; len(lines) > 0 {
			last := lines[len(lines)-1]
			given = append(given, views.Tag{Name: name, Value: strings.TrimSpace(last[strings.LastIndexByte(last, ',')+1:])})
		}
	}
	tags, _ := c.tags.Resolve(given) // each name is declared, and comes once
	return tags
}

func (c callers) withToken(caller access.Caller, authorization string) access.Caller {
	scheme, token, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return caller
	}
	return c.keyring.Identify(caller, strings.TrimSpace(token))
}
