package cost

import (
	"sync/atomic"

	"viewcount/views"
)

const (
	// statementKeys is the price of a read of a service's statements, which is a query however few it finds.
	statementKeys = 10
	digestBytes   = 64
	// How much of a statement a creator's lines are spread over shows only once a request runs, so
	// these are spent then. Each is a look-up, or some hundreds of lines.
	maxStatementReads = 2000
)

// StatementRead charges for one read of a statement's lines. It is safe for concurrent use.
func (b *Budget) StatementRead() error {
	if atomic.AddInt64(&b.statementReads, 1) > maxStatementReads {
		return views.Errorf(views.LimitExceeded, "the request reads more than %d parts of statements; ask for fewer statements or lines, or run `viewcount statement`", maxStatementReads)
	}
	return nil
}

func listStatements(c *call) int {
	n := c.number("first", maxList)
	c.keys(max(n, statementKeys))
	return n
}

func listLines(c *call) {
	c.inner.page = c.number("first", maxList)
	c.keys(max(c.inner.page, scanKeys))
}

// tagsOfLine prices the tags that are no longer declared in bytes alone.
func tagsOfLine(c *call) int {
	n := max(len(c.tags), 1)
	c.spare = views.MaxTags - n
	return n
}
