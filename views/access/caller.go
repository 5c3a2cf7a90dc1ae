package access

import (
	"context"
	"net/netip"
	"strconv"

	"viewcount/internal/ground/fair"
	"viewcount/internal/ground/telemetry"
	"viewcount/views"
)

// A Role is what a caller's token allows. Each has idempotency keys of its own, hashed under its
// value, so the values are a stored format. Their order means nothing.
type Role byte

// The roles. docs/access.md says what each may do.
const (
	Anonymous Role = 0
	Writer    Role = 1 // a site's backend: single views, with no rate limit
	Admin     Role = 2
	Viewer    Role = 3 // one reader, whom the site vouches for
	Analyst   Role = 4 // reads private history
)

var roleNames = [...]string{Anonymous: "anonymous", Writer: "writer", Admin: "admin", Viewer: "viewer", Analyst: "analyst"}

func (r Role) String() string { return roleNames[r] }

// A Caller is who sent a request. Its token may be confined, and may end while the request lasts, so
// ask a [Policy] what it may do, each time, and never its Role.
type Caller struct {
	Role Role
	// Subject is a signed token's `sub`, or the fingerprint of a fixed token.
	Subject string
	// Addr is charged for an anonymous caller's views. The zero Addr is exempt.
	Addr netip.Addr
	// Robot marks a crawler or a prefetch.
	Robot bool
	// ProxyTags are what a trusted proxy's headers say of the reader.
	ProxyTags views.Tags
	// Trace is the request's span, if it has one, for writes that outlive its context.
	Trace telemetry.Origin

	grant *grant // nil for an anonymous caller, and for the server's own work
	flaw  flaw   // of the token that an anonymous caller sent
	// viewer is the `sub` of a viewer's genuine token, even one that is expired or out of scope. Its keys
	// stay its own, or a view that is sent again after its token has ended would count twice.
	viewer string
}

// A flaw is why a token was not accepted, worded to follow "the token is".
type flaw string

const (
	missing    flaw = ""
	expired    flaw = "expired"
	outOfScope flaw = "out of scope"
	unchecked  flaw = "unchecked" // its groups could not be read
)

// Actor names the caller in a record of what it did.
func (c Caller) Actor() string {
	if c.Subject == "" {
		return c.Role.String()
	}
	return c.Subject
}

// KeySpace sets a caller's idempotency keys apart, so that nobody uses up those of a more trusted role,
// and no viewer another's. It holds no NUL. It is a stored format.
func (c Caller) KeySpace() string {
	if c.viewer != "" {
		return strconv.Itoa(int(Viewer)) + ":" + c.viewer
	}
	return strconv.Itoa(int(c.Role))
}

// IsRobot reports whether the caller's views are ignored. A backend's agent says nothing of its reader.
func (c Caller) IsRobot() bool { return c.Robot && c.Role != Writer && c.Role != Admin }

// WithoutToken returns the caller as it stands where its role counts for nothing.
func (c Caller) WithoutToken() Caller {
	if c.Role == Anonymous {
		return c
	}
	return c.anonymous(outOfScope + flaw(" here: its role is "+c.Role.String()))
}

func (c Caller) anonymous(why flaw) Caller {
	return Caller{Addr: c.Addr, Robot: c.Robot, ProxyTags: c.ProxyTags, Trace: c.Trace, flaw: why, viewer: c.viewer}
}

var errUnchecked = views.Errorf(views.Unavailable, "the store is unavailable, so the token's groups could not be looked up and nothing was done; try again")

// refusal says what a caller needs, and what is wrong with what it sent.
func (c Caller) refusal(need string) error {
	why := "the token is " + string(c.flaw)
	switch {
	case c.flaw == unchecked:
		return errUnchecked
	case c.Role != Anonymous:
		why = "the token is out of scope: its role is " + c.Role.String()
	case c.flaw == missing:
		why = `the token is missing: send it as "Authorization: Bearer"`
	}
	return views.Errorf(views.Forbidden, "%s; %s", need, why)
}

// WithCaller returns a context whose work is done for caller, and counts against its shares.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return fair.WithCaller(ctx, caller)
}

// CallerOf returns the caller that ctx works for, if it works for one and not for the server itself.
func CallerOf(ctx context.Context) (Caller, bool) {
	caller, ok := fair.CallerOf(ctx).(Caller)
	return caller, ok
}

// Client returns the party that c's work counts against. A viewer is one party wherever it calls from.
func (c Caller) Client() fair.Client {
	if c.Role == Viewer {
		return fair.Named(c.Subject)
	}
	return fair.At(c.Addr, byte(c.Role))
}

// TwinKeySpace is the other [Caller.KeySpace] that the caller's keys are known in, or "". Writers and admins
// share their keys, so that an admin can replay what a writer has relayed.
func (c Caller) TwinKeySpace() string {
	switch {
	case c.viewer == "" && c.Role == Writer:
		return Caller{Role: Admin}.KeySpace()
	case c.viewer == "" && c.Role == Admin:
		return Caller{Role: Writer}.KeySpace()
	}
	return ""
}
