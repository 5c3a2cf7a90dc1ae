package httpapi

import (
	"bytes"
	"context"
	"net/http"
	"slices"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"viewcount/internal/ground/fair"
	"viewcount/internal/httpapi/overload"
	"viewcount/resolvers"
	"viewcount/views"
	"viewcount/views/access"
)

var errOverloaded = refusal{reason: overloaded, error: views.Errorf(views.Unavailable, "the server is overloaded, and did nothing; try again in a second")}

// An operation is valid, or has the response that refuses it.
type operation struct {
	*graphql.OperationContext
	response *graphql.Response
}

func (op operation) is(kind ast.Operation) bool {
	return op.response == nil && op.Operation.Operation == kind
}

// unavailable reports whether it got no room to run, or the store failed it.
func (op operation) unavailable() bool {
	return op.response == nil || len(op.response.Errors) > 0 && op.response.Errors[0].Extensions["code"] == string(views.Unavailable)
}

// A request is one HTTP request, or one operation of a WebSocket, on its way in. It passes the gate before
// it is parsed, and holds memory before it uses it. Release it when it has been answered.
type request struct {
	api    *api
	caller access.Caller
	size   int // of its text
	ops    []operation
	batch  bool
	spent  resolvers.Budget

	guessed                 bool // its class, from its text
	guess                   overload.Class
	text, persisted, answer fair.Hold
}

func (q *request) release() {
	q.text.Release()
	q.persisted.Release()
	q.answer.Release()
}

// holdText waits for room to decode n bytes.
func (q *request) holdText(ctx context.Context, n int) (err error) {
	q.text, err = q.api.memory.requests.Take(ctx, q.caller.Client(), decodedSize(n), poolWait)
	return err
}

// pass refuses an unparsed request that the server has no time for.
func (q *request) pass(text []byte) error {
	q.size = len(text)
	if !q.api.gate.Admit(q.caller.Client(), func() overload.Class {
		q.guessed, q.guess = true, guessClass(text)
		return q.guess
	}) {
		return errOverloaded
	}
	return nil
}

// reportMarks start the fields that read rankings and history. Without its bracket, one could be part of an id.
var reportMarks = []string{"history(", "topContents(", "topEpisodes(", "trendingContents(", "uniqueViewers(", "views(", "corrections("}

// guessClass gives a request the benefit of the doubt, since its true class is checked once it is priced.
func guessClass(text []byte) overload.Class {
	has := func(mark string) bool { return bytes.Contains(text, []byte(mark)) }
	switch {
	case has("mutation"), has("persistedQuery"):
		return overload.Views
	case slices.ContainsFunc(reportMarks, has):
		return overload.Reports
	default:
		return overload.Pages
	}
}

func (q *request) class() overload.Class {
	switch {
	case q.writes():
		return overload.Views
	case q.spent.HistoryDays+q.spent.SummedDays+q.spent.Rankings > 0:
		return overload.Reports
	default:
		return overload.Pages
	}
}

func (q *request) writes() bool {
	return slices.ContainsFunc(q.ops, func(op operation) bool { return op.is(ast.Mutation) })
}

// read takes in a GraphQL request over HTTP, and returns the context for its operations.
func (q *request) read(r *http.Request) (context.Context, error) {
	params, err := q.readOperations(r)
	if err != nil {
		return nil, err
	}
	ctx, err := q.parse(r.Context(), params)
	switch {
	case err != nil || !q.writes():
	case r.Method == http.MethodGet:
		err = refusal{status: http.StatusMethodNotAllowed, error: badInput("send a mutation by POST: caches and crawlers repeat a GET")}
	default:
		err = q.api.origins.check(r)
	}
	return ctx, err
}

// parse validates and prices operations under one budget, and returns the context for them.
func (q *request) parse(ctx context.Context, params []*graphql.RawParams) (_ context.Context, err error) {
	ctx = access.WithCaller(graphql.StartOperationTrace(ctx), q.caller)
	ctx = resolvers.WithBudget(ctx, &q.spent)
	q.ops = make([]operation, len(params))
	unsent := -q.size
	for i := range q.ops {
		op, errs := q.api.exec.CreateOperationContext(ctx, params[i])
		if q.ops[i].OperationContext = op; errs != nil {
			q.ops[i].response = q.api.exec.DispatchError(graphql.WithOperationContext(ctx, op), errs)
		}
		unsent += len(op.RawQuery)
	}
	if q.guessed && q.class() > q.guess && !q.api.gate.Admit(q.caller.Client(), q.class) {
		return nil, errOverloaded
	}
	// A persisted query is parsed before its size is known, so it cannot wait for room.
	if unsent > smallRequest {
		q.size += unsent
		q.persisted, err = q.api.memory.requests.Take(ctx, q.caller.Client(), decodedSize(unsent), 0)
	}
	return ctx, err
}

// replyBytes bounds the answer to the request, or one event of its subscription.
func (q *request) replyBytes() (n int) {
	for _, op := range q.ops {
		if op.response == nil {
			n += resolvers.ReplyBytes(op.OperationContext)
		}
	}
	return n
}

// holdAnswer waits for room to build n bytes of answer. A write waits on even if its client hangs up.
func (q *request) holdAnswer(ctx context.Context, from *fair.Pool, n int) (err error) {
	if q.writes() {
		ctx = context.WithoutCancel(ctx)
	}
	q.answer, err = from.Take(ctx, q.caller.Client(), n, poolWait)
	return err
}

// holdSubscription trades what the request holds for room that lasts as long as its subscription, since an
// event is built whenever it comes.
func (q *request) holdSubscription(ctx context.Context) (err error) {
	q.release()
	q.answer, err = q.api.memory.subscriptions.Take(ctx, q.caller.Client(), decodedSize(q.size)+q.replyBytes()-smallSubscription, 0)
	return err
}

// answered gives back all but the bytes that are yet to be sent.
func (q *request) answered(b body) body {
	q.ops, q.spent = nil, resolvers.Budget{}
	q.text.Release()
	q.persisted.Release()
	q.answer.Shrink(b.size())
	return b
}
