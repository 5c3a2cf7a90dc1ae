package resolvers

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/vektah/gqlparser/v2/ast"

	"viewcount/graph"
	"viewcount/internal/testkit/storetest"
	"viewcount/resolvers/scalar"
	"viewcount/views"
	"viewcount/views/catalogue"
)

// An author writes random valid documents from the schema itself, so a new field is tested unasked.
type author struct {
	*rand.Rand
	schema *ast.Schema
	now    time.Time
	// plain keeps mostly to the fields that have no arguments.
	plain   bool
	longest int // of lists
	aliases int
}

// The service "down" fails every read.
func someServices() []string { return []string{"s", strings.Repeat(`"`, views.MaxIDBytes), "down"} }
func someIDs() []string {
	return []string{"1", "10화", `a\<b>`, strings.Repeat(`\`, views.MaxIDBytes)}
}

func newAuthor(s *site, seed uint64) *author {
	if seed == 0 {
		var list []views.View
		for _, service := range someServices() {
			for i, content := range someIDs() {
				for j, episode := range someIDs() {
					list = append(list, views.View{Service: service, Key: views.Key{Content: content, Episode: episode}, By: 1 << (10 + 5*i + j)})
				}
			}
		}
		s.addAll(list...)
		name := catalogue.To(strings.Repeat(`"`, catalogue.MaxNameBytes))
		for _, v := range list[:len(list)/2] {
			storetest.Equal(s.t, "describing", s.domain.Catalogue.Describe(s.t.Context(), v.Service, []catalogue.Description{
				{Key: v.Key, Name: name, Position: catalogue.To(-1 / float64(v.By))}, {Key: views.Key{Content: v.Content}, Name: name},
			}), nil)
		}
		s.store.failFor("down")
	}
	return &author{Rand: rand.New(rand.NewPCG(seed, 1)), schema: graph.NewExecutableSchema(graph.Config{}).Schema(), now: s.now()}
}

func pick[T any](a *author, list ...T) T { return list[a.IntN(len(list))] }

func (a *author) document() string {
	if a.IntN(5) == 0 {
		return "mutation" + a.selections(a.schema.Mutation, 0)
	}
	return a.selections(a.schema.Query, 0)
}

// shortcut writes an operation that is one page or one view.
func (a *author) shortcut() string {
	if a.IntN(2) == 0 {
		return "{" + a.call(a.schema.Query.Fields.ForName("episodes"), 0) + "}"
	}
	view := *a.schema.Mutation.Fields.ForName("incrementView")
	view.Arguments = slices.DeleteFunc(slices.Clone(view.Arguments), func(arg *ast.ArgumentDefinition) bool {
		return arg.Type.Name() != "ID" && a.IntN(4) > 0
	})
	return "mutation {" + a.call(&view, 0) + "}"
}

func (a *author) selections(def *ast.Definition, depth int) string {
	var set []string
	for range 1 + a.IntN(4) {
		switch {
		case def.IsAbstractType() || a.IntN(12) == 0 && depth < 6:
			on := pick(a, a.schema.GetPossibleTypes(def)...)
			set = append(set, fmt.Sprintf("... on %s @skip(if: %t) %s", on.Name, a.IntN(9) == 0, a.selections(on, depth+1)))
		case a.IntN(12) == 0:
			set = append(set, "__typename")
		default:
			set = append(set, a.field(def, depth))
		}
	}
	return "{" + strings.Join(set, " ") + "}"
}

func (a *author) field(parent *ast.Definition, depth int) string {
	fields := slices.DeleteFunc(slices.Clone(parent.Fields), func(f *ast.FieldDefinition) bool {
		if parent == a.schema.Mutation {
			return !strings.HasPrefix(f.Name, "incrementView")
		}
		return depth > 5 && a.schema.Types[f.Type.Name()].IsCompositeType() || a.plain && depth > 0 && len(f.Arguments) > 0 && a.IntN(4) > 0
	})
	if len(fields) == 0 {
		return "__typename"
	}
	return a.call(pick(a, fields...), depth)
}

func (a *author) call(f *ast.FieldDefinition, depth int) string {
	a.aliases++
	text := fmt.Sprintf("%s%d: %s", strings.Repeat("a", pick(a, 1, 1, 1, 120)), a.aliases, f.Name)
	var args []string
	for _, arg := range f.Arguments {
		if arg.Type.NonNull && arg.DefaultValue == nil || a.IntN(3) == 0 && arg.Name != "after" && arg.Name != "at" {
			args = append(args, arg.Name+": "+a.value(arg.Name, arg.Type))
		}
	}
	if args != nil {
		text += "(" + strings.Join(args, ", ") + ")"
	}
	if def := a.schema.Types[f.Type.Name()]; def.IsCompositeType() {
		text += a.selections(def, depth+1)
	}
	return text
}

func (a *author) value(name string, t *ast.Type) string {
	if t.Elem != nil {
		list := make([]string, pick(a, 0, 1, 2, 5, a.IntN(a.longest)))
		for i := range list {
			list[i] = a.value(name, t.Elem)
		}
		return "[" + strings.Join(list, " ") + "]"
	}
	ref := scalar.Ref{Service: pick(a, someServices()...), Key: views.Key{Content: pick(a, someIDs()...), Episode: pick(a, append(someIDs(), "", "")...)}}
	switch def := a.schema.Types[t.Name()]; {
	case def.Kind == ast.Enum:
		return pick(a, def.EnumValues...).Name
	case def.Kind == ast.InputObject:
		var members []string
		for _, f := range def.Fields {
			if f.Type.NonNull {
				members = append(members, f.Name+": "+a.value(f.Name, f.Type))
			}
		}
		return "{" + strings.Join(members, " ") + "}"
	case def.Name == "_Any":
		return fmt.Sprintf("{__typename: %q serviceId: %q contentId: %q episodeId: %q}", pick(a, "Episode", "Content"), ref.Service, ref.Content, ref.Episode)
	case def.Name == "Boolean":
		return "true"
	case def.Name == "Int":
		return strconv.Itoa(pick(a, 0, 1, 2, 4, 4, a.IntN(a.longest)))
	case def.Name == "Time":
		away := time.Duration(a.Int64N(int64(pick(a, time.Hour, 50*time.Hour, 500*time.Hour))))
		if name == "from" {
			away = -away
		}
		return strconv.Quote(a.now.Add(away).Format(time.RFC3339))
	case name == "id" || name == "ids":
		return strconv.Quote(pick(a, ref.NodeID(), ref.NodeID(), "other"))
	case name == "serviceId":
		return strconv.Quote(ref.Service)
	case name == "timeZone":
		return strconv.Quote(pick(a, "America/New_York", "Asia/Kathmandu", strings.Repeat("<", 200)))
	case name == "name":
		return `"Query"`
	case a.IntN(200) == 0:
		return `""`
	default:
		return strconv.Quote(ref.Content)
	}
}
