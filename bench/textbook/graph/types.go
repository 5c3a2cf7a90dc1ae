// Package graph holds the textbook server's types and its generated executor.
package graph

// An Episode leaves its count to a resolver.
type Episode struct {
	ServiceID, ContentID, EpisodeID string
}

// A Content leaves its total to a resolver.
type Content struct {
	ServiceID, ContentID string
}
