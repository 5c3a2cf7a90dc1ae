package loaders

import (
	"context"

	"viewcount/resolvers/scalar"
	"viewcount/views"
)

// A Node is an [Episode] or a [Content].
type Node interface {
	ID() string
}

// ID resolves the field.
func (e element) ID() string {
	service, key := e.page.key(e.i)
	return scalar.Ref{Service: service, Key: key}.NodeID()
}

// Nodes returns a node for each ref, and nil for a zero one. The episodes are one page, and the contents another.
func Nodes(ctx context.Context, refs []scalar.Ref) []Node {
	var episodes, contents []int
	for i, ref := range refs {
		if ref.Episode != "" {
			episodes = append(episodes, i)
		} else if ref.Content != "" {
			contents = append(contents, i)
		}
	}
	nodes := make([]Node, len(refs))
	for i, e := range Episodes(ctx, len(episodes), func(i int) (string, views.Key) { return refs[episodes[i]].Service, refs[episodes[i]].Key }) {
		nodes[episodes[i]] = e
	}
	for i, c := range Contents(ctx, len(contents), func(i int) (string, views.Key) { return refs[contents[i]].Service, refs[contents[i]].Key }) {
		nodes[contents[i]] = c
	}
	return nodes
}
