package resolvers

import (
	"bytes"
	"context"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"viewcount/resolvers/loaders"
	"viewcount/resolvers/scalar"
	"viewcount/views"
)

// shortcut answers an operation that is one page of episodes or one view, which most are, without gqlgen.
// It returns nil for what it leaves to gqlgen. If the field has run by then, gqlgen is given its result,
// so nothing is counted twice and errors have one source.
func (r *root) shortcut(ctx context.Context, op *graphql.OperationContext) *graphql.Response {
	object := "Query"
	if op.Operation.Operation == ast.Mutation {
		object = "Mutation"
	}
	if op.Operation.Operation == ast.Subscription || len(op.Operation.SelectionSet) != 1 || ctx.Err() != nil {
		return nil
	}
	roots := loaders.Fields(op, op.Operation.SelectionSet, object)
	if len(roots) != 1 {
		return nil
	}
	f := roots[0]
	var resolver graphql.Resolver
	switch f.Name {
	case "episodes":
		resolver = r.plainPage(f.Arguments, op.Variables)
	case "incrementView":
		resolver = r.plainView(f.Arguments, op.Variables)
	}
	if resolver == nil {
		return nil
	}

	value, err := r.recovering(graphql.WithFieldContext(ctx, &graphql.FieldContext{Object: object, Field: f}), op, resolver)
	if written, ok := value.(graphql.Marshaler); ok {
		data := bytes.NewBuffer(make([]byte, 0, 96))
		data.WriteString(`{"` + f.Alias + `":`)
		written.MarshalGQL(data)
		data.WriteByte('}')
		return &graphql.Response{Data: data.Bytes()}
	}
	op.ResolverMiddleware = func(ctx context.Context, next graphql.Resolver) (any, error) {
		if graphql.GetFieldContext(ctx).Object == object {
			return value, err
		}
		return r.resolve(ctx, next)
	}
	return nil
}

func (r *root) recovering(ctx context.Context, op *graphql.OperationContext, resolver graphql.Resolver) (value any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			value, err = nil, op.RecoverFunc(ctx, cause)
		}
	}()
	return r.resolve(ctx, resolver)
}

// plainPage returns nil if an argument cannot be read.
func (r *root) plainPage(args ast.ArgumentList, variables map[string]any) graphql.Resolver {
	id, _ := args.ForName("serviceId").Value.Value(variables)
	list, _ := args.ForName("keys").Value.Value(variables)
	service, isText := id.(string)
	items, isList := list.([]any)
	if !isText || !isList {
		return nil
	}
	keys := make([]*scalar.EpisodeKey, len(items))
	for i, item := range items {
		var read bool
		if keys[i], read = item.(*scalar.EpisodeKey); !read {
			if keys[i] = new(scalar.EpisodeKey); keys[i].UnmarshalGQL(item) != nil {
				return nil
			}
		}
	}
	return func(ctx context.Context) (any, error) { return query{r}.Episodes(ctx, service, keys) }
}

// plainView returns nil unless every argument is the tags, `deferred` or an id, given as a string or left out.
func (r *root) plainView(args ast.ArgumentList, variables map[string]any) graphql.Resolver {
	view := views.View{By: 1}
	for _, arg := range args {
		value, _ := arg.Value.Value(variables)
		id, isText := value.(string)
		switch {
		case value == nil && (arg.Name == "viewerId" || arg.Name == "idempotencyKey" || arg.Name == "tags"):
		case arg.Name == "tags":
			tags, err := scalar.UnmarshalTags(value)
			if err != nil {
				return nil
			}
			view.Tags = scalar.Tags(tags)
		case arg.Name == "deferred":
			view.Deferred = value == true
		case !isText:
			return nil
		case arg.Name == "serviceId":
			view.Service = id
		case arg.Name == "contentId":
			view.Content = id
		case arg.Name == "episodeId":
			view.Episode = id
		case arg.Name == "viewerId":
			view.ViewerID = new(id)
		case arg.Name == "idempotencyKey":
			view.IdempotencyKey = new(id)
		default:
			return nil
		}
	}
	return func(ctx context.Context) (any, error) { return mutation{r}.one(ctx, view) }
}
