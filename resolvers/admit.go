package resolvers

import (
	"cmp"
	"context"
	"maps"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"viewcount/resolvers/cost"
)

// MaxReplyBytes is the most that [ReplyBytes] adds up to over the admitted operations of one budget.
const MaxReplyBytes = cost.MaxReplyBytes

// A Budget is what a request has spent.
type Budget = cost.Budget

type budgetKey struct{}

// WithBudget returns a context whose operations share a budget, as those of a batch do. Without one, each has its own.
func WithBudget(ctx context.Context, budget *Budget) context.Context {
	return context.WithValue(ctx, budgetKey{}, budget)
}

func budgetOf(ctx context.Context) *Budget {
	if budget, ok := ctx.Value(budgetKey{}).(*Budget); ok {
		return budget
	}
	return &Budget{}
}

// replyBytes names an admitted operation's bound in its statistics.
const replyBytes = "replyBytes"

// CreateOperationContext admits an operation: it validates it, and charges it to its request's budget.
func (e *Executor) CreateOperationContext(ctx context.Context, params *graphql.RawParams) (*graphql.OperationContext, gqlerror.List) {
	scanned := takeScannedKeys(params.Variables)
	lists := shortenKeyLists(params.Variables)
	op, errs := e.Executor.CreateOperationContext(ctx, params)
	if errs != nil {
		return op, errs[:min(len(errs), maxErrors)]
	}
	maps.Copy(op.Variables, lists)

	budget := budgetOf(ctx)
	budget.Valid(op.RawQuery)
	if !restoreScannedKeys(op, scanned) {
		maps.Copy(params.Variables, lists)
		maps.Copy(params.Variables, asObjects(scanned))
		return e.CreateOperationContext(ctx, params)
	}
	bytes, err := e.costs.Price(op, budget)
	if err != nil {
		return op, gqlerror.List{coded(err)}
	}
	op.Stats.SetExtension(replyBytes, bytes)
	return op, nil
}

// ReplyBytes is an upper bound on the JSON of an operation's response, or of one event of a subscription.
func ReplyBytes(op *graphql.OperationContext) int {
	if op != nil {
		if n, admitted := op.Stats.GetExtension(replyBytes).(int); admitted {
			return n
		}
	}
	return maxErrors * (cost.ErrorOverhead + cost.MaxMessageBytes)
}

// documentLimits refuses a document before it is validated.
type documentLimits struct {
	sizes graphql.Cache[cost.Size]
}

func (documentLimits) ExtensionName() string                   { return "DocumentLimits" }
func (documentLimits) Validate(graphql.ExecutableSchema) error { return nil }

func (l documentLimits) MutateOperationParameters(ctx context.Context, params *graphql.RawParams) *gqlerror.Error {
	size, measured := l.sizes.Get(ctx, params.Query)
	budget := budgetOf(ctx)
	refusal := budget.Document(params.Query, cost.Size{}) // once it is spent, nothing more is measured
	if !measured && refusal == nil {
		if refusal = size.Measure(params.Query); refusal == nil {
			l.sizes.Add(ctx, params.Query, size)
		}
	}
	// A text that is refused has taken its time too.
	if err := cmp.Or(refusal, budget.Document(params.Query, size)); err != nil {
		return coded(err)
	}
	return nil
}
