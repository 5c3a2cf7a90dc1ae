package httpapi

import (
	"cmp"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/errcode"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"viewcount/views"
)

// A reason is a kind of refusal. The values are a metric's labels.
type reason string

const (
	badOrigin   reason = "origin"
	badValue    reason = "bad_input"
	badDocument reason = "bad_document"
	badProtocol reason = "bad_protocol"
	tooLarge    reason = "limit_exceeded"
	forbidden   reason = "forbidden"
	rateLimited reason = "rate_limited"
	overloaded  reason = "overloaded"
	overShare   reason = "over_share"
	unavailable reason = "unavailable"
)

// cures go in the log in place of a refusal's own message, which may quote a client's ids.
var cures = map[reason]string{
	badOrigin:   "if the page is yours, add its origin to --cors-origins",
	badValue:    "a client sent a malformed request, a bad id or a service outside --services; its reply names the field",
	badDocument: "a client's query does not fit the schema; try it in GraphiQL, at /",
	badProtocol: "a WebSocket client broke graphql-transport-ws; its close frame says how",
	tooLarge:    "a client's request is past a limit in docs/api.md, and must be split",
	forbidden:   "a client's token is missing, expired, unknown or out of scope; its reply says which",
	rateLimited: "raise --rate-limit, if the views are real",
	overloaded:  "requests are waiting longer than --max-delay; add servers, or nodes if viewcount_store_seconds has risen",
	overShare:   "one client has too many large requests or unread replies",
	unavailable: "the store is failing or its queues are full; see the log's other warnings",
}

// A refusal says what its error's code does not. Each field is optional.
type refusal struct {
	error
	reason reason
	status int    // of HTTP
	origin string // for the log, if it is the cause
}

func (e refusal) Unwrap() error { return e.error }

// reasonOfCode is "" for an unknown outcome and an unknown persisted query, which refuse nothing.
func reasonOfCode(code string) reason {
	switch code {
	case string(views.BadInput):
		return badValue
	case errcode.ParseFailed, errcode.ValidationFailed:
		return badDocument
	case string(views.LimitExceeded):
		return tooLarge
	case string(views.Forbidden):
		return forbidden
	case string(views.RateLimited):
		return rateLimited
	case string(views.Unavailable):
		return unavailable
	default:
		return ""
	}
}

// refusals counts every refusal, and logs each kind at most once a minute.
type refusals struct {
	log   *slog.Logger
	kinds map[reason]*refusalKind
}

type refusalKind struct {
	cure    string
	total   prometheus.Counter
	logging rate.Sometimes
}

func newRefusals(opts Options) refusals {
	total := promauto.With(opts.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "viewcount_refusals_total", Help: "Requests and operations refused in whole or in part, by reason.",
	}, []string{"reason"})
	r := refusals{opts.Log, map[reason]*refusalKind{}}
	for why, cure := range cures {
		r.kinds[why] = &refusalKind{cure: cure, total: total.WithLabelValues(string(why)), logging: rate.Sometimes{Interval: time.Minute}}
	}
	// Readers who are taken for one client share its limits.
	apart := "; behind a proxy, set --trusted-proxies and --client-ip-header to tell clients apart"
	if len(opts.TrustedProxies) > 0 {
		apart = "; if many readers are taken for one, a proxy is missing from --trusted-proxies, or does not send " + cmp.Or(opts.ClientIPHeader, forwardingHeaders[0])
	}
	r.kinds[rateLimited].cure += apart
	r.kinds[overShare].cure += apart
	return r
}

func (r refusals) count(why reason, details ...any) {
	if kind := r.kinds[why]; kind != nil {
		kind.total.Inc()
		kind.logging.Do(func() {
			r.log.Warn("refusing requests", append([]any{"reason", string(why), "cure", kind.cure}, details...)...)
		})
	}
}

func (r refusals) countError(err error) {
	e, _ := errors.AsType[refusal](err)
	switch why := cmp.Or(e.reason, reasonOfCode(string(views.CodeOf(err)))); e.origin {
	case "":
		r.count(why)
	case hiddenOrigin:
		r.count(why, "origin", e.origin, "hidden", hiddenOriginCure)
	default:
		r.count(why, "origin", e.origin)
	}
}

// countIn counts a response once for each reason among its errors.
func (r refusals) countIn(response *graphql.Response) {
	var seen []reason
	for _, err := range response.Errors {
		code, _ := err.Extensions["code"].(string)
		if why := reasonOfCode(code); !slices.Contains(seen, why) {
			seen = append(seen, why)
			r.count(why)
		}
	}
}
