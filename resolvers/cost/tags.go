package cost

import "viewcount/views"

const (
	// A day of tagged history has a row for each combination that was viewed, so each combinationsPerDay
	// that are declared cost as one more plain day. Few of a great many are ever viewed in one.
	combinationsPerDay, dearestTaggedDay = 250, 4
	// tagsPerKey prices `where`, which is read again for every object that it is asked of.
	tagsPerKey = 10
	// maxTagText is a name or a value as JSON.
	maxTagText = 2 * views.MaxTagBytes
)

// where charges for the argument of that name, if the field has it, and reports whether it filters.
func (c *call) where() bool {
	if c.field.Arguments.ForName("where") == nil {
		return false
	}
	n := len(c.list("where", views.MaxWhere))
	c.keys(n / tagsPerKey)
	return n > 0
}

// dayPrice is what one day of the field's history costs, in plain days.
func (c *call) dayPrice() int {
	if !c.where() && c.field.Name != "breakdown" {
		return 1
	}
	return TaggedDay(c.tags)
}

// TaggedDay is what a day of history costs that is read by tags, in plain days.
func TaggedDay(declared views.DeclaredTags) int {
	return min(2+declared.Combinations()/combinationsPerDay, dearestTaggedDay)
}

// breakdown has a slice for each declared value, for `other` and for none. Those of values that are no longer
// declared are priced in bytes alone.
func breakdown(c *call) int {
	sum(c)
	name, _ := c.arg("by").(string)
	d := c.tags.Find(name)
	if d == nil {
		return 0 // the resolver refuses it
	}
	c.spare = len(d.Values)
	return len(d.Values) + 2
}

func declaredValues(c *call) (n int) {
	for _, d := range c.tags {
		n = max(n, len(d.Values))
	}
	return n
}
