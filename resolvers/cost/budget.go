// Package cost prices an operation before any of it runs, and refuses a request that is past a limit.
//
// rules.go declares what each field costs. A field that it does not know is refused.
package cost

import (
	"slices"

	"viewcount/views"
)

// The limits of one request. docs/api.md lists them.
const (
	maxQueryBytes    = 256 << 10
	maxNameBytes     = 128
	maxTokens        = 15_000
	maxSelections    = 10_000 // in the text, with its fragments spread
	maxDefinitions   = 100
	maxDepth         = 30
	maxRepeats       = 50
	maxVariableBytes = 4 << 10

	maxList        = 1000
	maxKeys        = 10_000
	maxWrites      = 1000
	maxFields      = 50_000 // in the response
	maxHistoryDays = 2000
	maxSummedDays  = 500_000 // of one episode or content each, in `views`
	maxRankings    = 20
	maxZones       = 3 // of topEpisodes: each has the episodes read again for the days that its periods cut

	// MaxReplyBytes bounds what a request's reply could take, were every stored id as long as an id can be.
	MaxReplyBytes = 16 << 20
)

// A response's errors are priced by these, and whoever presents them must keep to them.
const (
	// MaxMessageBytes is the longest message, as JSON.
	MaxMessageBytes = 600
	// ErrorOverhead is what an error takes beside its message and its path.
	ErrorOverhead = 140
	// MaxReadErrorBytes bounds all the errors of a response but those of writes, which are never left out.
	MaxReadErrorBytes = 512 << 10
)

// A Budget is what a request has spent. Its operations are admitted one at a time.
type Budget struct {
	Keys, Writes, Fields, HistoryDays, SummedDays, Rankings, ReplyBytes int

	document Size
	paidFor  []string // the valid documents, each of which is validated and charged once
	zones    []string // of topEpisodes

	groupTotals, groupDays, statementReads int64 // atomic
}

// Document charges for a text before it is validated, unless the request has paid for it. Whether an
// earlier request left it in a cache makes no difference.
func (b *Budget) Document(query string, size Size) error {
	if slices.Contains(b.paidFor, query) {
		return nil
	}
	if err := b.document.addTokens(size.tokens); err != nil {
		return err
	}
	return b.document.addSelections(size.selections)
}

// Valid notes that a text which was charged for proved valid.
func (b *Budget) Valid(query string) {
	if !slices.Contains(b.paidFor, query) {
		b.paidFor = append(b.paidFor, query)
	}
}

// spend adds n to one of a budget's sums, and refuses the request if that passes its limit.
func spend(sum *int, n, limit int, what string) error {
	if *sum += n; *sum > limit {
		return views.Errorf(views.LimitExceeded, "the request has more than %d %s; split it into smaller ones", limit, what)
	}
	return nil
}
