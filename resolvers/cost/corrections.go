package cost

import "viewcount/views/audit"

const (
	// correctionWrites is the price of a correction, which reads history and takes several round trips.
	correctionWrites = 50
	// A reason's quotes and line breaks are escaped.
	maxReasonBytes = 2 * audit.MaxReasonBytes
	recordIDBytes  = 40
)

func correction(c *call) { c.writes(correctionWrites) }

func listCorrections(c *call) {
	c.inner.page = c.number("first", maxList)
	c.keys(max(c.inner.page, scanKeys))
}

// viewers reads each object's sketches, day by day.
func viewers(c *call) {
	_, span := c.span()
	c.history(c.in.objects, span)
}
