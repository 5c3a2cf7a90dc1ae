package httpapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/99designs/gqlgen/graphql"
	"github.com/klauspost/compress/gzip"

	"viewcount/resolvers"
	"viewcount/views"
)

// gzipFrom is about one packet: a shorter reply gains nothing.
const gzipFrom = 1400

var (
	bodies = sync.Pool{New: func() any { return new([]byte) }}
	// This level is valid, so there is no error.
	zippers = sync.Pool{New: func() any { z, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed); return z }}
)

// appendResponse leaves out "data" for a request that was never executed, as the specification asks.
func appendResponse(body []byte, response *graphql.Response) []byte {
	separator := byte('{')
	if len(response.Errors) > 0 {
		errs, _ := json.Marshal(response.Errors) // strings, numbers and maps of them
		body, separator = append(append(body, `{"errors":`...), errs...), ','
	}
	if response.Data != nil {
		body = append(append(append(body, separator), `"data":`...), response.Data...)
	}
	return append(body, '}')
}

// reply sends a body, which no cache may keep unless the caller has said otherwise. An error in
// writing means that the client has gone, so there is nobody to tell.
func reply(w http.ResponseWriter, r *http.Request, status int, appendBody func([]byte) []byte) {
	buffer := bodies.Get().(*[]byte)
	body := appendBody((*buffer)[:0])
	if cap(body) <= 64<<10 {
		*buffer = body
		defer bodies.Put(buffer)
	}
	h := w.Header()
	if h["Content-Type"] == nil {
		h.Set("Content-Type", "application/json; charset=utf-8")
	}
	if h["Cache-Control"] == nil {
		h["Cache-Control"] = []string{"no-store"}
	}
	if len(body) < gzipFrom || r == nil || !acceptsGzip(r) {
		h["Content-Length"] = []string{strconv.Itoa(len(body))}
		w.WriteHeader(status)
		_, _ = w.Write(body)
		return
	}
	h.Set("Content-Encoding", "gzip")
	w.WriteHeader(status)
	zipper := zippers.Get().(*gzip.Writer)
	defer zippers.Put(zipper)
	zipper.Reset(w)
	_, _ = zipper.Write(body)
	_ = zipper.Close()
}

func acceptsGzip(r *http.Request) bool {
	for coding := range strings.SplitSeq(r.Header.Get("Accept-Encoding"), ",") {
		if name, weight, _ := strings.Cut(strings.ReplaceAll(coding, " ", ""), ";q="); name == "gzip" {
			return weight == "" || strings.Trim(weight, "0.") != ""
		}
	}
	return false
}

// refuse answers with an error in GraphQL's form, under the status that fits its code.
func refuse(w http.ResponseWriter, err error) {
	status := http.StatusBadRequest
	switch views.CodeOf(err) {
	case views.BadInput, views.LimitExceeded:
	case views.Forbidden:
		status = http.StatusForbidden
	case views.RateLimited:
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", "1")
	case views.Unavailable:
		status = http.StatusServiceUnavailable
	case views.OutcomeUnknown:
		status = http.StatusInternalServerError // a proxy may repeat a request that got 503
	}
	if e, ok := errors.AsType[statusError](err); ok {
		status = e.status
	}
	if status == http.StatusMethodNotAllowed {
		w.Header().Set("Allow", "GET, POST")
	}
	reply(w, nil, status, func(body []byte) []byte { return appendResponse(body, resolvers.Refusal(err)) })
}

func say(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text+"\n")
}
