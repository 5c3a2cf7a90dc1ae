package httpapi

import (
	"errors"
	"mime"
	"net/http"
	"net/url"
	"strings"

	"github.com/99designs/gqlgen/graphql"

	"viewcount/views"
)

const maxBatch = 100

// A statusError is a refusal that HTTP has a status of its own for.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

func badInput(format string, args ...any) error { return views.Errorf(views.BadInput, format, args...) }

// readOperations reads a GET's parameters, or a POST's object or array of objects.
func readOperations(r *http.Request) (ops []*graphql.RawParams, batch bool, err error) {
	var value any
	switch r.Method {
	case http.MethodGet:
		value, err = readParameters(r.URL.RawQuery)
	case http.MethodPost:
		// Holding to JSON makes a browser ask before it posts from another origin.
		if !isJSON(r.Header.Get("Content-Type")) {
			return nil, false, statusError{badInput("send the request with Content-Type: application/json, in UTF-8"), http.StatusUnsupportedMediaType}
		}
		value, err = readJSON(r.Body)
	default:
		err = statusError{badInput("use GET or POST"), http.StatusMethodNotAllowed}
	}
	if err != nil {
		return nil, false, err
	}

	list, batch := value.([]any)
	if !batch {
		list = []any{value}
	}
	if len(list) == 0 {
		return nil, false, badInput("the batch is empty")
	}
	if len(list) > maxBatch {
		return nil, false, views.Errorf(views.LimitExceeded, "the batch has %d operations, and a batch has at most %d; split it", len(list), maxBatch)
	}
	ops = make([]*graphql.RawParams, len(list))
	for i, item := range list {
		if ops[i], err = readOperation(item); err != nil {
			return nil, false, err
		}
	}
	return ops, batch, nil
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
			if fields[name], err = readJSON(strings.NewReader(text)); err != nil {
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
