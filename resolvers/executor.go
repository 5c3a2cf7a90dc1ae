// Package resolvers turns GraphQL operations into calls on a [core.Core], within stated limits.
package resolvers

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/executor"
	"github.com/99designs/gqlgen/graphql/handler/extension"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/vektah/gqlparser/v2/ast"
	"golang.org/x/time/rate"

	"viewcount/graph"
	"viewcount/resolvers/cost"
	"viewcount/resolvers/direct"
	"viewcount/resolvers/live"
	"viewcount/resolvers/loaders"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/core"
)

// An Executor runs operations for any transport. Each needs a context from [access.WithCaller].
type Executor struct {
	*executor.Executor
	root  *root
	costs *cost.Model
}

// New starts an executor. Close it before the core.
func New(domain *core.Core, log *slog.Logger, metrics prometheus.Registerer) *Executor {
	r := &root{domain: domain, feeds: live.New(domain, metrics), write: direct.Write, shortcuts: true}
	schema := graph.NewExecutableSchema(graph.Config{Resolvers: r})
	r.sdl = subgraphSDL(schema.Schema())
	costs, err := cost.New(schema.Schema(), domain.Reader.HistoryLength, domain.Policy.Tags())
	if err != nil {
		log.Error("some fields are refused", "cause", err)
	}
	exec := executor.New(schema)
	exec.SetQueryCache(newTextCache[*ast.QueryDocument](func(query string, _ *ast.QueryDocument) int { return len(query) }, 512<<10))
	exec.Use(extension.Introspection{})
	exec.Use(extension.AutomaticPersistedQuery{Cache: newTextCache[string](func(_, query string) int { return len(query) }, 4<<20)})
	exec.Use(documentLimits{newTextCache[cost.Size](func(query string, _ cost.Size) int { return len(query) }, 512<<10)})
	exec.AroundOperations(r.prepare)
	exec.SetErrorPresenter(present)
	logging := rate.Sometimes{Interval: time.Second} // every element of a list may panic alike
	exec.SetRecoverFunc(func(_ context.Context, cause any) error {
		logging.Do(func() { log.Error("a request panicked", "cause", fmt.Sprint(cause), "stack", string(debug.Stack())) })
		// It may have struck after a write.
		return views.Errorf(views.OutcomeUnknown, "the server met an internal error, which is in its log")
	})
	return &Executor{exec, r, costs}
}

// Close stops following counts for subscribers.
func (e *Executor) Close() { e.root.feeds.Close() }

type root struct {
	domain *core.Core
	feeds  *live.Feeds
	sdl    string // of the subgraph
	// write sees each field's value before gqlgen does.
	write func(ctx context.Context, value any) any
	// shortcuts is off only where a test compares them with gqlgen.
	shortcuts bool
}

func (r *root) Query() graph.QueryResolver               { return query{r} }
func (r *root) Mutation() graph.MutationResolver         { return mutation{r} }
func (r *root) Subscription() graph.SubscriptionResolver { return subscription{r} }

func callerOf(ctx context.Context) access.Caller {
	caller, _ := access.CallerOf(ctx)
	return caller
}

// prepare gives an operation its loaders, and cuts a mutation loose from its client.
func (r *root) prepare(ctx context.Context, next graphql.OperationHandler) graphql.ResponseHandler {
	op := graphql.GetOperationContext(ctx)
	// A mutation's writes outlast its client, and what it reads of them does not.
	newLoaders := loaders.New
	if op.Operation.Operation == ast.Query {
		newLoaders = loaders.ForQuery
	}
	load := newLoaders(ctx, r.domain)
	load.Budget, _ = ctx.Value(budgetKey{}).(*Budget)
	room := &errorRoom{mutation: op.Operation.Operation == ast.Mutation}
	if room.mutation {
		ctx = context.WithoutCancel(ctx)
	}
	op.ResolverMiddleware = r.resolve
	if op.Operation.Operation == ast.Query {
		r.gather(op, load)
	}
	ctx = load.Into(ctx)
	if r.shortcuts {
		if response := r.shortcut(ctx, op); response != nil {
			return graphql.OneShot(response)
		}
	}
	respond := next(context.WithValue(ctx, errorRoomKey{}, room))
	if op.Operation.Operation == ast.Subscription {
		respond = underRootField(op, respond)
	}
	return func(ctx context.Context) *graphql.Response { return room.close(respond(ctx)) }
}

// underRootField starts the paths of an event's errors at the subscription's field, which gqlgen leaves out.
func underRootField(op *graphql.OperationContext, respond graphql.ResponseHandler) graphql.ResponseHandler {
	fields := loaders.Fields(op, op.Operation.SelectionSet, "Subscription")
	if len(fields) != 1 {
		return respond // gqlgen has refused it
	}
	return func(ctx context.Context) *graphql.Response {
		return respond(graphql.WithFieldContext(ctx, &graphql.FieldContext{Object: "Subscription", Field: fields[0]}))
	}
}

func (r *root) resolve(ctx context.Context, next graphql.Resolver) (any, error) {
	value, err := next(ctx)
	if err != nil {
		return nil, err
	}
	return r.write(ctx, value), nil
}

// gather holds a query's reads until each of its root fields, which run side by side, has made its
// page or has failed. No root field's own resolver waits for a count, so none can wait for itself.
func (r *root) gather(op *graphql.OperationContext, load *loaders.Loaders) {
	fields := loaders.Fields(op, op.Operation.SelectionSet, "Query")
	if len(fields) < 2 {
		return
	}
	release := make(map[*ast.Field]func(), len(fields))
	for _, f := range fields {
		if f.Name != "__typename" {
			release[f.Field] = load.Hold()
		}
	}
	op.RootResolverMiddleware = func(ctx context.Context, next graphql.RootResolver) graphql.Marshaler {
		defer release[graphql.GetRootFieldContext(ctx).Field.Field]()
		return next(ctx)
	}
	op.ResolverMiddleware = func(ctx context.Context, next graphql.Resolver) (any, error) {
		field := graphql.GetFieldContext(ctx)
		if field.Object != "Query" {
			return r.resolve(ctx, next)
		}
		return r.resolve(ctx, func(ctx context.Context) (any, error) {
			defer release[field.Field.Field]()
			return next(ctx)
		})
	}
}
