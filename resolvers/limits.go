package resolvers

import (
	"context"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/gqlerror"

	"viewcount/views"
)

// The limits of one request. docs/api.md lists them.
const (
	maxQueryBytes  = 256 << 10
	maxNameBytes   = 128
	maxTokens      = 15_000
	maxSelections  = 10_000 // in the text, with its fragments spread
	maxDefinitions = 100
	maxDepth       = 30
	maxRepeats     = 50
	maxErrors      = 20 // reported of an invalid document

	maxList        = 1000
	maxKeys        = 10_000
	maxWrites      = 1000
	maxFields      = 50_000 // in the response
	maxHistoryDays = 2000
	maxRankings    = 20
)

// A Budget is what a request has spent. Its operations are admitted one at a time.
type Budget struct {
	tokens, selections                          int
	keys, writes, fields, historyDays, rankings int
}

// spend adds n to one of a budget's sums, and refuses the request if that passes its limit.
func spend(sum *int, n, limit int, what string) error {
	if *sum += n; *sum > limit {
		return views.Errorf(views.LimitExceeded, "the request has more than %d %s; split it into smaller ones", limit, what)
	}
	return nil
}

func budgetOf(ctx context.Context) *Budget {
	if b := requestOf(ctx).Budget; b != nil {
		return b
	}
	return &Budget{}
}

// documentLimits refuses a document before it is validated.
type documentLimits struct {
	known graphql.Cache[*ast.QueryDocument]
}

func (documentLimits) ExtensionName() string                   { return "DocumentLimits" }
func (documentLimits) Validate(graphql.ExecutableSchema) error { return nil }

func (l documentLimits) MutateOperationParameters(ctx context.Context, params *graphql.RawParams) *gqlerror.Error {
	if _, ok := l.known.Get(ctx, params.Query); ok {
		return nil
	}
	if err := checkDocument(params.Query, budgetOf(ctx)); err != nil {
		return coded(err)
	}
	return nil
}
