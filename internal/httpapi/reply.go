package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/klauspost/compress/gzhttp"
	"github.com/klauspost/compress/gzip"

	"viewcount/internal/httpapi/overload"
	"viewcount/resolvers"
	"viewcount/views"
)

const (
	// gzipFrom is about one packet: a shorter reply gains nothing.
	gzipFrom = 1400
	// writeStall is how long a client has to take a reply, or one message of a stream.
	writeStall = 30 * time.Second
)

// A body is a reply in pieces, so that a response's data is not copied.
type body [][]byte

func (b body) size() (n int) {
	for _, piece := range b {
		n += len(piece)
	}
	return n
}

func (b body) text(s string) body { return append(b, []byte(s)) }

// response leaves out "data" for a request that was never executed, as the specification asks.
func (b body) response(response *graphql.Response) body {
	head, tail := append(make([]byte, 0, 8), '{'), []byte(nil)
	if len(response.Errors) > 0 {
		errs, _ := json.Marshal(response.Errors) // strings, numbers and maps of them
		head = append(append(head, `"errors":`...), errs...)
	}
	if response.Data != nil {
		if len(response.Errors) > 0 {
			head = append(head, ',')
		}
		head = append(head, `"data":`...)
	}
	if len(response.Extensions) > 0 {
		if extensions, err := json.Marshal(response.Extensions); err == nil {
			tail = append([]byte(`,"extensions":`), extensions...)
		}
	}
	return append(b, head, response.Data, append(tail, '}'))
}

func (b body) bytes() []byte { return bytes.Join(b, nil) }

// writeTo has nobody to tell of an error, which means that the client has gone.
func (b body) writeTo(w io.Writer) {
	for _, piece := range b {
		_, _ = w.Write(piece)
	}
}

// These options are valid, so there is no error. A zstd encoder would take several times the memory.
var withGzip, _ = gzhttp.NewWrapper(gzhttp.MinSize(gzipFrom), gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.EnableZstd(false))

// A heldResponse keeps what is written to it, so that a client that does not read holds no compressor.
type heldResponse struct {
	http.ResponseWriter
	held bytes.Buffer
}

func (h *heldResponse) Write(p []byte) (int, error) { return h.held.Write(p) }
func (*heldResponse) WriteHeader(int)               {}

// reply sends a body, which no cache may keep unless the caller has said otherwise. It is compressed if
// r, which may be nil, asks for that.
func reply(w http.ResponseWriter, r *http.Request, status int, b ...[]byte) {
	h, content := w.Header(), body(b)
	if h["Content-Type"] == nil {
		h.Set("Content-Type", "application/json; charset=utf-8")
	}
	if h["Cache-Control"] == nil {
		h["Cache-Control"] = []string{"no-store"}
	}
	if r != nil && r.Header["Accept-Encoding"] != nil && content.size() >= gzipFrom {
		zipped := &heldResponse{ResponseWriter: w}
		withGzip(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { body(b).writeTo(w) }))(zipped, r)
		content = body{zipped.held.Bytes()}
	}
	h["Content-Length"] = []string{strconv.Itoa(content.size())}
	// The clock starts now, so no answer is lost to the time that the store took over it.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeStall))
	w.WriteHeader(status)
	content.writeTo(w)
}

var retryAfter = strconv.Itoa(int(overload.RetryAfter.Seconds()))

// refuse answers with an error in GraphQL's form, under the status that fits its code, and counts it.
func (a *api) refuse(w http.ResponseWriter, err error) {
	a.refusals.countError(err)
	refuse(w, err)
}

func refuse(w http.ResponseWriter, err error) {
	status := http.StatusBadRequest
	switch views.CodeOf(err) {
	case views.Forbidden:
		status = http.StatusForbidden
	case views.RateLimited:
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", retryAfter)
	case views.Unavailable:
		status = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", retryAfter)
	case views.OutcomeUnknown:
		status = http.StatusInternalServerError // a proxy may repeat a request that got 503
	default:
	}
	e, _ := errors.AsType[refusal](err)
	if status = cmp.Or(e.status, status); status == http.StatusMethodNotAllowed {
		w.Header().Set("Allow", "GET, POST")
	}
	reply(w, nil, status, body{}.response(resolvers.Refusal(err))...)
}

func say(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	reply(w, nil, status, []byte(text+"\n"))
}
