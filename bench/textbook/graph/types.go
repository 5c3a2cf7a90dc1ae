// Package graph holds the textbook server's types and its generated executor.
package graph

// An Episode's count is left to a resolver.
type Episode struct {
	ServiceID, ContentID, EpisodeID string
}

// A Content's total is left to a resolver.
type Content struct {
	ServiceID, ContentID string
}
