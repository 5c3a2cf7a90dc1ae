package httpapi

import (
	"net/http"
	"strings"

	"viewcount/internal/ground/telemetry"
	"viewcount/views/access"
)

// callers tells who sent a request.
type callers struct {
	keyring   *access.Keyring
	addresses *addresses
	robots    robots
}

func (c callers) of(r *http.Request) access.Caller {
	caller := access.Caller{Addr: c.addresses.of(r), Robot: c.robots.sent(r.Header), Trace: telemetry.OriginOf(r.Context())}
	return c.withToken(caller, r.Header.Get("Authorization"))
}

func (c callers) withToken(caller access.Caller, authorization string) access.Caller {
	scheme, token, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return caller
	}
	return c.keyring.Identify(caller, strings.TrimSpace(token))
}
