package cost

import (
	"sync/atomic"

	"viewcount/views"
	"viewcount/views/catalogue"
)

const (
	// A name's quotes and backslashes are escaped.
	maxTitleBytes = 2 * catalogue.MaxNameBytes
	// A group's size shows only once a request runs, so these two are spent then.
	maxGroupTotals = 100_000
	maxGroupDays   = 1_000_000 // of one content each
	// A ranking of a span may have to read every content's, or every episode's, rows for each of its days.
	contentSpanReads, episodeSpanReads = 2, 5
)

// GroupTotals charges for reading the totals of n contents of a group. It is safe for concurrent use.
func (b *Budget) GroupTotals(n int) error {
	if atomic.AddInt64(&b.groupTotals, int64(n)) > maxGroupTotals {
		return views.Errorf(views.LimitExceeded, "the request adds up more than %d contents of groups; split it into smaller ones", maxGroupTotals)
	}
	return nil
}

// GroupDays charges for reading n days of a group's contents. It is safe for concurrent use.
func (b *Budget) GroupDays(n int) error {
	if atomic.AddInt64(&b.groupDays, int64(n)) > maxGroupDays {
		return views.Errorf(views.LimitExceeded, "the request reads more than %d days of history, over all the contents of its groups; ask for shorter spans", maxGroupDays)
	}
	return nil
}

func describe(c *call) { c.writes(max(len(c.list("entries", maxList)), correctionWrites)) }

// described reads an episode's entries, and whether its content is hidden.
func described(c *call) { c.keys(2) }

func groupsOfContent(*call) int { return catalogue.MaxGroups }

func groupsOfService(c *call) int {
	n := c.number("first", maxList)
	c.keys(max(n, 10))
	return n
}

func rankOfContent(c *call) {
	c.keys(1)
	c.fail(spend(&c.budget.Rankings, 1, maxRankings, "rankings"))
}

// rankedSpan charges for a ranking's from and to, if it has them.
func rankedSpan(c *call, reads int) {
	if c.arg("from") != nil && c.arg("to") != nil {
		_, span := c.span()
		c.history(reads, span)
	}
}
