package loaders

import (
	"context"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"viewcount/resolvers/fields"
	"viewcount/resolvers/scalar"
)

// Fields returns what a selection set asks of an object of one type.
func Fields(op *graphql.OperationContext, set ast.SelectionSet, typeName string) []graphql.CollectedField {
	if typeName == "Episode" || typeName == "Content" {
		return fields.Collect(op, set, []string{typeName, "Node", "_Entity"})
	}
	return fields.Collect(op, set, []string{typeName})
}

// expect queues the counts that ctx's field selects of the page's type, through any connection, ranking or
// result that holds it. It only gathers reads: a field that it misses makes its own.
func (p *page) expect(ctx context.Context, typeName string) {
	p.expectIn(graphql.GetOperationContext(ctx), graphql.GetFieldContext(ctx).Field, typeName)
}

func (p *page) expectIn(op *graphql.OperationContext, f graphql.CollectedField, typeName string) {
	switch name := f.Definition.Type.Name(); name {
	case typeName, "Node", "_Entity":
		p.queueSelected(op, Fields(op, f.Selections, typeName))
	default:
		for _, inner := range Fields(op, f.Selections, name) {
			if len(inner.Selections) > 0 {
				p.expectIn(op, inner, typeName)
			}
		}
	}
}

func (p *page) queueSelected(op *graphql.OperationContext, selected []graphql.CollectedField) {
	for _, f := range selected {
		if f.Name == "content" {
			p.contentsOfEpisodes()[0].page.queueSelected(op, Fields(op, f.Selections, "Content"))
		}
		if f.Name != "viewCount" {
			continue
		}
		var chosen any
		if len(f.Arguments) > 0 {
			chosen = f.ArgumentMap(op.Variables)["episodeIds"]
		}
		if chosen == nil {
			p.queueCounts()
			continue
		}
		var ids []string
		for _, value := range graphql.CoerceList(chosen) {
			id, _ := scalar.UnmarshalID(value) // "" fails the check
			ids = append(ids, id)
		}
		if set, err := newEpisodeSet(ids); err == nil {
			if _, queued := p.expected.Load(set); !queued {
				p.expected.Store(set, p.queueSet(p.Loaders, set))
			}
		}
	}
}
