package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"viewcount/resolvers"
	"viewcount/views"
)

const graphqlResponse = "application/graphql-response+json"

// An operation is admitted, or has the response that refuses it.
type operation struct {
	*graphql.OperationContext
	response *graphql.Response
}

func (op operation) is(kind ast.Operation) bool {
	return op.response == nil && op.Operation.Operation == kind
}

// admit reads a request, and validates and prices its operations under one budget.
func (a *api) admit(r *http.Request) (ctx context.Context, ops []operation, batch bool, err error) {
	params, batch, err := readOperations(r)
	if err != nil {
		return nil, nil, false, err
	}
	ctx = resolvers.WithRequest(graphql.StartOperationTrace(r.Context()), &resolvers.Request{Caller: a.callers.of(r), Budget: &resolvers.Budget{}})
	ops = make([]operation, len(params))
	for i := range ops {
		op, errs := a.exec.CreateOperationContext(ctx, params[i])
		if ops[i].OperationContext = op; errs != nil {
			ops[i].response = a.exec.DispatchError(graphql.WithOperationContext(ctx, op), errs)
		}
		if r.Method == http.MethodGet && ops[i].is(ast.Mutation) {
			return nil, nil, false, statusError{badInput("send a mutation by POST: caches and crawlers repeat a GET"), http.StatusMethodNotAllowed}
		}
	}
	return ctx, ops, batch, nil
}

// graphql follows the GraphQL over HTTP specification, and adds array batches.
func (a *api) graphql(w http.ResponseWriter, r *http.Request) {
	contentType := "application/json"
	if strings.Contains(r.Header.Get("Accept"), graphqlResponse) {
		contentType = graphqlResponse
	}
	w.Header()["Content-Type"] = []string{contentType + "; charset=utf-8"}
	ctx, ops, batch, err := a.admit(r)
	if err != nil {
		refuse(w, err)
		return
	}
	a.run(ctx, ops)

	status, first := http.StatusOK, ops[0].response
	// A client that is told a persisted query is unknown goes on to send it, unless the status is an error.
	if !batch && first.Data == nil && contentType == graphqlResponse && first.Errors[0].Message != "PersistedQueryNotFound" {
		status = http.StatusBadRequest
	}
	if maxAge := int(a.opts.CacheMaxAge.Seconds()); r.Method == http.MethodGet && maxAge > 0 && len(first.Errors) == 0 && r.Header["Authorization"] == nil {
		w.Header().Set("Cache-Control", fmt.Sprintf("public, max-age=%d", maxAge))
		w.Header().Add("Vary", "Accept, Accept-Encoding")
	}
	reply(w, r, status, func(body []byte) []byte {
		if !batch {
			return appendResponse(body, first)
		}
		separator := byte('[')
		for _, op := range ops {
			body, separator = appendResponse(append(body, separator), op.response), ','
		}
		return append(body, ']')
	})
}

// run gives every operation its response. A batch with a mutation runs in order, and others at once.
func (a *api) run(ctx context.Context, ops []operation) {
	if len(ops) == 1 || slices.ContainsFunc(ops, func(op operation) bool { return op.is(ast.Mutation) }) {
		for i := range ops {
			ops[i].response = a.respond(ctx, ops[i])
		}
		return
	}
	var running sync.WaitGroup
	for i := range ops {
		running.Go(func() { ops[i].response = a.respond(ctx, ops[i]) })
	}
	running.Wait()
}

func (a *api) respond(ctx context.Context, op operation) *graphql.Response {
	if op.response != nil {
		return op.response
	}
	if op.is(ast.Subscription) {
		return resolvers.Refusal(badInput("a subscription needs a WebSocket (graphql-transport-ws), or Accept: text/event-stream"))
	}
	next, ctx := a.exec.DispatchOperation(ctx, op.OperationContext)
	if response := next(ctx); response != nil {
		return response
	}
	return resolvers.Refusal(views.Errorf(views.Unavailable, "the request was cancelled"))
}
