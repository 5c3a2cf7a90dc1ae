package direct

import (
	"context"
	"io"
	"slices"
	"strconv"

	"github.com/99designs/gqlgen/graphql"

	"viewcount/resolvers/loaders"
)

type (
	operation = *graphql.OperationContext
	field     = graphql.CollectedField

	// A writer appends what is selected of one value. It is nil for a selection that is not plain.
	writer[T any] func(*reply, *T)
	// A compiler returns the writer of a field's selections.
	compiler[T any] func(operation, field) writer[T]
)

// A reply is the JSON of one field.
type reply struct {
	ctx    context.Context // the field's
	json   []byte
	failed bool
}

// MarshalGQL implements [graphql.Marshaler].
func (r *reply) MarshalGQL(w io.Writer) {
	_, _ = w.Write(r.json) // gqlgen writes to memory
}

// Write implements [io.Writer].
func (r *reply) Write(text []byte) (int, error) {
	r.json = append(r.json, text...)
	return len(text), nil
}

func (r *reply) text(s string) {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' {
			graphql.MarshalString(s).MarshalGQL(r)
			return
		}
	}
	r.json = append(append(append(r.json, '"'), s...), '"')
}

func (r *reply) number(n int64) { r.json = strconv.AppendInt(r.json, n, 10) }

func numberOrNull[T int32 | int64](r *reply, n *T) {
	if n == nil {
		r.json = append(r.json, "null"...)
		return
	}
	r.number(int64(*n))
}

func (r *reply) count(n *int64, err error) {
	if err != nil {
		r.failed = true
		return
	}
	numberOrNull(r, n)
}

func (r *reply) name(text *string, err error) {
	if r.failed = r.failed || err != nil; text == nil {
		r.json = append(r.json, "null"...)
		return
	}
	r.text(*text)
}

func one[T any](ctx context.Context, value *T, compile compiler[T]) any {
	write := compile(graphql.GetOperationContext(ctx), graphql.GetFieldContext(ctx).Field)
	if write == nil || value == nil {
		return value
	}
	r := &reply{ctx: ctx, json: make([]byte, 0, 64)}
	if write(r, value); r.failed {
		return value
	}
	return r
}

func many[T any](ctx context.Context, values []*T, compile compiler[T]) any {
	if !slices.Contains(values, nil) {
		if r := list(ctx, values, compile(graphql.GetOperationContext(ctx), graphql.GetFieldContext(ctx).Field)); r != nil {
			return r
		}
	}
	return values
}

// list returns nil for what it leaves to gqlgen.
func list[T any](ctx context.Context, values []T, write func(*reply, T)) *reply {
	if write == nil || len(values) == 0 {
		return nil
	}
	r, separator := &reply{ctx: ctx, json: make([]byte, 0, 64)}, byte('[')
	for i, value := range values {
		r.json, separator = append(r.json, separator), ','
		if write(r, value); r.failed {
			return nil
		}
		if i == 0 {
			r.json = slices.Grow(r.json, (len(r.json)+2)*len(values)) // the others are much like it
		}
	}
	r.json = append(r.json, ']')
	return r
}

// object returns the writer of an object, given that of each of its fields.
func object[T any](op operation, parent field, typeName string, member func(field) writer[T]) writer[T] {
	fields := loaders.Fields(op, parent.Selections, typeName)
	members := make([]writer[T], len(fields))
	for i, f := range fields {
		if f.Name == "__typename" {
			members[i] = func(r *reply, _ *T) { r.text(typeName) }
		} else if members[i] = member(f); members[i] == nil {
			return nil
		}
	}
	return func(r *reply, value *T) {
		r.json = append(r.json, '{')
		for i, write := range members {
			if i > 0 {
				r.json = append(r.json, ',')
			}
			r.json = append(append(append(r.json, '"'), fields[i].Alias...), '"', ':') // a name needs no escape
			write(r, value)
		}
		r.json = append(r.json, '}')
	}
}

// through returns the writer of a field that is an object, and never null.
func through[T, U any](get func(*T) *U, write writer[U]) writer[T] {
	if write == nil {
		return nil
	}
	return func(r *reply, value *T) { write(r, get(value)) }
}
