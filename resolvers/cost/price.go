package cost

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"viewcount/resolvers/fields"
	"viewcount/views"
)

// A Model prices the operations of one schema. It is safe for concurrent use.
type Model struct {
	schema *ast.Schema
	types  map[string]*objectType
	kept   func() time.Duration
	zones  views.Zones
	tags   views.DeclaredTags
}

type objectType struct {
	// names are those by which a fragment can apply to it: its own, then its interfaces' and unions'.
	names []string
	rules map[string]rule
}

// New returns the model of a schema, on a server whose history is as long as kept says. Its error lists
// the fields that lack a whole rule: the model works all the same, and refuses them.
func New(schema *ast.Schema, kept func() time.Duration, tags views.DeclaredTags) (*Model, error) {
	m := &Model{schema, map[string]*objectType{}, kept, views.NewZones(), tags}
	declared := rules()
	var faults []string
	for name, def := range schema.Types {
		if def.Kind != ast.Object {
			continue
		}
		t := &objectType{[]string{name}, map[string]rule{"__typename": {text: fixed(len(name))}}}
		for _, abstract := range schema.GetImplements(def) {
			t.names = append(t.names, abstract.Name)
		}
		if m.types[name] = t; strings.HasPrefix(name, "__") {
			continue // priced by what the schema holds: see introspect
		}
		for _, f := range def.Fields {
			if r, ok := declared[name][f.Name]; ok && m.covers(r, f.Type) {
				t.rules[f.Name] = r
			} else {
				faults = append(faults, name+"."+f.Name)
			}
		}
	}
	if faults != nil {
		return m, fmt.Errorf("resolvers/cost/rules.go has no rule that bounds %s", strings.Join(faults, ", "))
	}
	return m, nil
}

// covers reports whether a rule bounds a value of a type.
func (m *Model) covers(r rule, t *ast.Type) bool {
	if t.Elem != nil && (r.length == nil || t.Elem.Elem != nil) {
		return false
	}
	def := m.schema.Types[t.Name()]
	return def.IsCompositeType() || r.text != nil || leafBytes(def) > 0
}

// leafBytes is the longest value of a type, or 0 if that depends on the field.
func leafBytes(def *ast.Definition) (n int) {
	switch def.Name {
	case "Boolean":
		return len("false")
	case "Int":
		return len("-2147483648")
	case "Float":
		return len("-2.2250738585072014e-308")
	case "Int64":
		return len("-9223372036854775808")
	case "Time":
		return len(`"2006-01-02T15:04:05.999999999+07:00"`)
	}
	for _, value := range def.EnumValues {
		n = max(n, len(value.Name)+len(`""`), len("null"))
	}
	return n
}

// Price charges a valid operation to a budget, with the lengths of its lists and ids as its variables
// give them. It returns an upper bound on the bytes of its response, or of one event of a subscription.
func (m *Model) Price(op *graphql.OperationContext, budget *Budget) (replyBytes int, err error) {
	if err := checkVariables(op); err != nil {
		return 0, err
	}
	root := m.schema.Query
	switch op.Operation.Operation {
	case ast.Mutation:
		root = m.schema.Mutation
	case ast.Subscription:
		root = m.schema.Subscription
	case ast.Query:
	}
	// gqlgen panics on the one fault that validation cannot see: a variable that has a default, and is set to null.
	defer func() {
		if cause := recover(); cause != nil {
			if text, _ := cause.(string); !strings.Contains(text, "argument 'if'") {
				panic(cause)
			}
			err = views.Errorf(views.BadInput, "the `if` of @skip and @include must be true or false, not null")
		}
	}()
	p := &pricing{Model: m, op: op, budget: budget}
	p.selections(root, op.Operation.SelectionSet, scope{objects: 1, ids: anyIDs(), root: true})

	// One more error may say that others were left out, or that the request failed as a whole.
	replyBytes = p.bytes + min(p.readErrorBytes, MaxReadErrorBytes) + ErrorOverhead + MaxMessageBytes
	if budget.ReplyBytes += replyBytes; budget.ReplyBytes > MaxReplyBytes {
		p.fail(views.Errorf(views.LimitExceeded, "the reply could take more than %d MiB; select fewer fields, or split the request", MaxReplyBytes>>20))
	}
	return replyBytes, p.err
}

// A pricing is the walk over one operation. It stops at its first error.
type pricing struct {
	*Model
	op     *graphql.OperationContext
	budget *Budget
	err    error

	bytes, readErrorBytes int
	call                  call // reused, since a rule does not keep it
}

// A scope is the objects that a selection set applies to.
type scope struct {
	objects int
	// episodes is how many of them are episodes, where they are of an interface or a union that a rule has looked into.
	episodes int
	mixed    bool
	page     int // the length of the lists inside a connection or a ranking
	// sums is how many reads it takes to sum them all over a span of time. Without it, each takes one.
	sums func() int
	ids  idBytes
	path int // the bytes of an error's path to them
	root bool
}

func (p *pricing) fail(err error) {
	if p.err == nil {
		p.err = err
	}
}

func (p *pricing) countFields(n int) {
	p.fail(spend(&p.budget.Fields, n, maxFields, "fields in its response"))
}

// selections prices an interface or a union as each type that it could be.
func (p *pricing) selections(def *ast.Definition, set ast.SelectionSet, in scope) {
	if def.IsAbstractType() {
		for _, possible := range p.schema.GetPossibleTypes(def) {
			these := in
			switch {
			case in.mixed && possible.Name == "Episode":
				these.objects = in.episodes
			case in.mixed:
				these.objects -= in.episodes
			}
			if these.objects > 0 {
				p.selections(possible, set, these)
			}
		}
		return
	}
	t := p.types[def.Name]
	for _, f := range fields.Collect(p.op, set, t.names) {
		if p.countFields(in.objects); p.err != nil {
			return
		}
		p.bytes += in.objects * (len(f.Alias) + len(`"":,`))
		r, ok := t.rules[f.Name]
		switch {
		case !ok:
			p.fail(views.Errorf(views.LimitExceeded, "%s.%s has no known cost, so it is not served", def.Name, f.Name))
		case f.Name == "__typename":
			p.bytes += in.objects * (r.text(in.ids) + len(`""`))
		default:
			p.field(r, f, in)
		}
	}
}

func (p *pricing) field(r rule, f graphql.CollectedField, in scope) {
	const argumentPath = 40 // an error in an argument adds its name and an index
	t, c := f.Definition.Type, &p.call
	*c = call{pricing: p, field: f, in: in, inner: scope{page: in.page, sums: in.sums, ids: in.ids, path: in.path + len(f.Alias) + len(`"",`)}}
	length := 1
	if r.length != nil {
		length = r.length(c)
		c.inner.path += len("99999,")
		p.bytes += in.objects * len("null")
	}
	if r.charge != nil && p.err == nil {
		r.charge(c)
	}
	inner, spare, before := c.inner, c.spare, p.bytes
	// Even an empty list is priced as one element, which bounds this walk.
	inner.objects = min(in.objects*max(length, 1), maxFields+1)

	failures := 0
	if !t.NonNull || len(f.Definition.Arguments) > 0 || r.guarded {
		failures = in.objects
	}
	if t.Elem != nil && !t.Elem.NonNull {
		failures += in.objects * length
	}
	if bytes := failures * (ErrorOverhead + MaxMessageBytes + inner.path + argumentPath); in.root && p.op.Operation.Operation == ast.Mutation {
		p.bytes += bytes
	} else {
		p.readErrorBytes += bytes
	}

	def, each := p.schema.Types[t.Name()], len("null")
	if r.text != nil {
		each = max(each, r.text(inner.ids)+len(`""`))
	}
	p.bytes += in.objects * length * (cmp.Or(leafBytes(def), each) + len(","))
	if def.IsCompositeType() && !strings.HasPrefix(def.Name, "__") && p.err == nil {
		p.selections(def, f.Selections, inner)
	}
	if spare > 0 {
		p.bytes += ((p.bytes-before)/length + 1) * spare
	}
}

// checkVariables looks once at each variable that any number of fields may go on to read.
func checkVariables(op *graphql.OperationContext) error {
	for _, v := range op.Operation.VariableDefinitions {
		value := op.Variables[v.Variable]
		if text, _ := textOf(value); len(text) > maxVariableBytes {
			return views.Errorf(views.BadInput, "$%s has %d bytes, and is too long to be a valid %s", v.Variable, len(text), v.Type.Name())
		}
	}
	return nil
}
