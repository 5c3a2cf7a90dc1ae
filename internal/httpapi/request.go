package httpapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"

	"github.com/99designs/gqlgen/graphql"

	"viewcount/views"
)

const (
	maxBody  = 1 << 20
	maxBatch = 100
)

func badInput(format string, args ...any) error { return views.Errorf(views.BadInput, format, args...) }

// readBody holds room for a body before it reads more than a little of it.
func (q *request) readBody(r *http.Request) (text []byte, err error) {
	switch n := int(min(r.ContentLength, maxBody+1)); {
	case n > maxBody:
		_, _ = io.CopyN(io.Discard, r.Body, int64(n)) // a client that is still sending may not hear the answer
		return nil, errTooLarge
	case n <= 0:
		text, err = q.readUnsized(r.Context(), r.Body, func() {})
	default:
		if n > smallRequest {
			err = q.holdText(context.WithoutCancel(r.Context()), n)
		}
		if err == nil {
			text = make([]byte, n)
			_, err = io.ReadFull(r.Body, text)
		}
	}
	switch {
	case len(text) > maxBody || errors.As(err, new(*http.MaxBytesError)):
		return nil, errTooLarge
	case err != nil && views.CodeOf(err) == "":
		return nil, badInput("the body did not arrive whole; send it again")
	}
	return text, err
}

var errTooLarge = refusal{status: http.StatusRequestEntityTooLarge, error: views.Errorf(views.LimitExceeded, "the body is larger than 1 MiB; split the request")}

// readUnsized reads up to a byte past the limit. It takes a text that is not small for the largest, until
// it knows better, and calls holding once it has that room.
func (q *request) readUnsized(ctx context.Context, r io.Reader, holding func()) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, smallRequest+1))
	if err != nil || len(text) <= smallRequest {
		return text, err
	}
	if err := q.holdText(ctx, maxBody); err != nil {
		return nil, err
	}
	holding()
	text, err = io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(text), r), maxBody+1))
	q.text.Shrink(decodedSize(len(text)))
	return text, err
}

// readValue reads a GET's parameters, or a POST's JSON, unless the gate refuses it first.
func (q *request) readValue(r *http.Request) (any, error) {
	switch r.Method {
	case http.MethodGet:
		err := q.pass([]byte(r.URL.RawQuery))
		if err == nil && q.size > smallRequest {
			err = q.holdText(r.Context(), q.size)
		}
		if err != nil {
			return nil, err
		}
		return readParameters(r.URL.RawQuery)
	case http.MethodPost:
		// Holding to JSON makes a browser ask before it posts from another origin.
		if !isJSON(r.Header.Get("Content-Type")) {
			return nil, refusal{status: http.StatusUnsupportedMediaType, error: badInput("send the request with Content-Type: application/json, in UTF-8")}
		}
		text, err := q.readBody(r)
		if err == nil {
			err = q.pass(text)
		}
		if err != nil {
			return nil, err
		}
		return decodeJSON(text)
	default:
		return nil, refusal{status: http.StatusMethodNotAllowed, error: badInput("use GET or POST")}
	}
}

// readOperations reads one operation, or an array of them.
func (q *request) readOperations(r *http.Request) (ops []*graphql.RawParams, err error) {
	value, err := q.readValue(r)
	if err != nil {
		return nil, err
	}
	var list []any
	if list, q.batch = value.([]any); !q.batch {
		list = []any{value}
	}
	if len(list) == 0 {
		return nil, badInput("the batch is empty")
	}
	if len(list) > maxBatch {
		return nil, views.Errorf(views.LimitExceeded, "the batch has %d operations, and a batch has at most %d; split it", len(list), maxBatch)
	}
	ops = make([]*graphql.RawParams, len(list))
	for i, item := range list {
		if ops[i], err = readOperation(item); err != nil {
			return nil, err
		}
	}
	return ops, nil
}

func isJSON(contentType string) bool {
	if contentType == "application/json" {
		return true
	}
	mediaType, _, _ := mime.ParseMediaType(contentType)
	return mediaType == "application/json"
}

func readParameters(rawQuery string) (any, error) {
	params, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, badInput("the URL's query string cannot be read: %.100s", err.Error())
	}
	fields := map[string]any{}
	for name := range params {
		switch text := params.Get(name); {
		case text == "":
		case name == "variables" || name == "extensions":
			if fields[name], err = decodeJSON([]byte(text)); err != nil {
				return nil, badInput("%s: %s", name, err.Error())
			}
		default:
			fields[name] = text
		}
	}
	return fields, nil
}

func readOperation(value any) (*graphql.RawParams, error) {
	fields, ok := value.(map[string]any)
	if !ok {
		return nil, badInput(`a request is a JSON object, such as {"query": "{ services }"}`)
	}
	op := &graphql.RawParams{}
	err := errors.Join(
		member(fields, "query", "a string", &op.Query),
		member(fields, "operationName", "a string", &op.OperationName),
		member(fields, "variables", "an object", &op.Variables),
		member(fields, "extensions", "an object", &op.Extensions),
	)
	if err == nil && op.Query == "" && op.Extensions["persistedQuery"] == nil {
		err = badInput("the request has no query; GraphiQL, at /, has examples")
	}
	return op, err
}

func member[T any](fields map[string]any, name, kind string, into *T) error {
	value := fields[name]
	var ok bool
	if *into, ok = value.(T); !ok && value != nil {
		return badInput("%s must be %s", name, kind)
	}
	return nil
}
