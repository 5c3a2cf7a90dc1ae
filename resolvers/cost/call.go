package cost

import (
	"encoding/json"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"viewcount/resolvers/scalar"
	"viewcount/views"
)

// A call is one field, with its arguments, asked of every object in a scope.
type call struct {
	*pricing
	field graphql.CollectedField
	in    scope
	inner scope // of its own selections
	spare int   // elements past a list's length that it may have. They are priced in bytes alone.
}

// arg returns an argument's value, or its default. [Size.Measure] has refused the literals that fail.
func (c *call) arg(name string) (value any) {
	if arg := c.field.Arguments.ForName(name); arg != nil {
		value, _ = arg.Value.Value(c.op.Variables)
	}
	if value == nil {
		value, _ = c.field.Definition.Arguments.ForName(name).DefaultValue.Value(nil)
	}
	return value
}

// list returns a list argument, or nothing if it is too long.
func (c *call) list(name string, limit int) []any {
	list := graphql.CoerceList(c.arg(name))
	if len(list) > limit {
		c.fail(views.Errorf(views.LimitExceeded, "%s has %d entries, and a list has at most %d; split it", name, len(list), limit))
		return nil
	}
	return list
}

// number returns an argument that must be from 0 to limit.
func (c *call) number(name string, limit int) int {
	n, err := graphql.UnmarshalInt(c.arg(name))
	switch {
	case err != nil || n < 0:
		c.fail(views.Errorf(views.BadInput, "%s must be a whole number from 0 to %d", name, limit))
	case n > limit:
		c.fail(views.Errorf(views.LimitExceeded, "%s is %d, and %s gives at most %d", name, n, c.field.Name, limit))
	default:
		return n
	}
	return 0
}

// span returns from, and the time between it and to. Times that are wrong are left for the resolver to refuse,
// but for a literal list or object, which would be built again for every object in the scope.
func (c *call) span() (time.Time, time.Duration) {
	var ends [2]time.Time
	for i, name := range [...]string{"from", "to"} {
		var err error
		if ends[i], err = scalar.UnmarshalTime(c.arg(name)); err != nil {
			if kind := c.field.Arguments.ForName(name).Value.Kind; kind == ast.ListValue || kind == ast.ObjectValue {
				c.fail(err)
			}
			return time.Time{}, 0
		}
	}
	return ends[0], max(ends[1].Sub(ends[0]), 0)
}

// These charge n for each object in the scope.

func (c *call) keys(n int)   { c.fail(spend(&c.budget.Keys, c.in.objects*n, maxKeys, "keys")) }
func (c *call) writes(n int) { c.fail(spend(&c.budget.Writes, c.in.objects*n, maxWrites, "writes")) }

// history charges for some reads of a span, and returns the price of each in days. A day may be 25 hours long.
func (c *call) history(reads int, span time.Duration) (days int) {
	days = (int(max(min(span, c.kept())-time.Hour-1, 0)/(24*time.Hour)) + 1) * c.dayPrice()
	c.fail(spend(&c.budget.HistoryDays, reads*days, maxHistoryDays, "days of history"))
	return days
}

// idBytes are the longest ids in a scope, as JSON without its quotes.
type idBytes struct {
	service, content, episode int
}

// anyID is an id that comes from the store: every byte of it may need an escape.
const anyID = 2 * views.MaxIDBytes

func anyIDs() idBytes { return idBytes{anyID, anyID, anyID} }

// idSize bounds an id that the client sent. One that is invalid is never sent back.
func idSize(value any) int {
	id, ok := textOf(value)
	if !ok {
		return len("-9223372036854775808")
	}
	return textSize(id)
}

func textSize(id string) int {
	if len(id) > views.MaxIDBytes {
		return 0
	}
	return escaped(id)
}

func escaped(id string) int {
	n := len(id)
	for i := range len(id) {
		if id[i] == '"' || id[i] == '\\' {
			n++
		}
	}
	return n
}

func textOf(value any) (string, bool) {
	if number, ok := value.(json.Number); ok {
		return string(number), true
	}
	text, ok := value.(string)
	return text, ok
}

// longest bounds one member of a list of input objects or, if member is "", a list of ids.
func longest(list []any, member string) (n int) {
	for _, item := range list {
		if member != "" {
			fields, _ := item.(map[string]any)
			item = fields[member]
		}
		n = max(n, idSize(item))
	}
	return n
}

// named gives the field's objects the ids that its arguments name.
func (c *call) named() {
	for _, arg := range c.field.Arguments {
		var size *int
		switch arg.Name {
		case "serviceId":
			size = &c.inner.ids.service
		case "contentId":
			size = &c.inner.ids.content
		case "episodeId":
			size = &c.inner.ids.episode
		default:
			continue
		}
		if value := c.arg(arg.Name); value != nil {
			*size = idSize(value)
		}
	}
}
