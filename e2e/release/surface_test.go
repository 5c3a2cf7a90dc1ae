package release_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"viewcount/internal/testkit/apptest"
)

// keeps fails for each of the release's facts that is not one of today's. The sample shows that the
// facts were read at all.
func keeps(t testing.TB, release, today []string, sample string) {
	t.Helper()
	if !slices.Contains(release, sample) {
		t.Fatalf("%q is not among the release's %q", sample, release)
	}
	for _, fact := range release {
		if !slices.Contains(today, fact) {
			t.Errorf("gone or changed since the release: %s", fact)
		}
	}
}

var (
	flagStart = regexp.MustCompile(`(?m)^ +(?:-\w, )?--`)
	// A placeholder is not a default, and may change.
	flagHead = regexp.MustCompile(`^[\w-]+(?:(=)("[^"]*"|\d\S*)?)?`)
	variable = regexp.MustCompile(`\$VIEWCOUNT_\w+`)
)

// help returns each flag in each command's help, with its default and its variable.
func (s *site) help(commit string, commands []string) (facts []string) {
	for _, command := range commands {
		for _, entry := range flagStart.Split(s.run(commit, append(strings.Fields(command), "--help")...), -1)[1:] {
			facts = append(facts, fmt.Sprint(command, " --", flagHead.FindString(entry), " ", variable.FindString(entry)))
		}
	}
	return facts
}

func TestFlagsAndVariablesStay(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		s, commands := embeddedSite(t, release), []string{"serve", "demo", "migrate", "import", "export"}
		if release == apptest.Format2 {
			commands = append(commands, "upgrade", "check", "backup", "token", "reshard begin", "reshard finish")
		}
		keeps(t, s.help(release, commands), s.help(today, commands), "serve --cassandra-resend-after=25s $VIEWCOUNT_CASSANDRA_RESEND_AFTER")
	})
}

type typeRef struct {
	Kind, Name string
	OfType     *typeRef
}

func (r typeRef) String() string {
	switch r.Kind {
	case "NON_NULL":
		return r.OfType.String() + "!"
	case "LIST":
		return "[" + r.OfType.String() + "]"
	default:
		return r.Name
	}
}

type input struct {
	Name         string
	Type         typeRef
	DefaultValue json.RawMessage
}

// schema returns a line for each type, field, argument and enum value. What must not even grow has a
// line as a whole: the inputs that are required, and the outcomes, which clients switch on.
func (s *site) schema(commit string) (facts []string) {
	var data struct {
		Schema struct {
			Types []struct {
				Kind, Name string
				Fields     []struct {
					Name string
					Type typeRef
					Args []input
				}
				InputFields []input
				EnumValues  []struct{ Name string }
			}
		} `json:"__schema"`
	}
	program(s, commit).Start(s).Call(s, apptest.Request{Query: `{ __schema { types { kind name
			fields(includeDeprecated: true) { name type { ...T } args { ...I } } inputFields { ...I } enumValues(includeDeprecated: true) { name } } } }
		fragment I on __InputValue { name type { ...T } defaultValue }
		fragment T on __Type { kind name ofType { kind name ofType { kind name ofType { kind name } } } }`}, &data)
	add := func(format string, args ...any) { facts = append(facts, fmt.Sprintf(format, args...)) }
	inputs := func(of string, list []input) {
		var required []string
		for _, in := range list {
			add("%s(%s: %s = %s)", of, in.Name, in.Type, in.DefaultValue)
			if in.Type.Kind == "NON_NULL" && string(in.DefaultValue) == "null" {
				required = append(required, in.Name)
			}
		}
		add("%s requires %s", of, slices.Sorted(slices.Values(required)))
	}
	for _, t := range data.Schema.Types {
		if strings.HasPrefix(t.Name, "__") {
			continue
		}
		add("%s %s", t.Kind, t.Name)
		inputs(t.Name, t.InputFields)
		for _, f := range t.Fields {
			add("%s.%s: %s", t.Name, f.Name, f.Type)
			inputs(t.Name+"."+f.Name, f.Args)
		}
		outcomes := 0
		for _, value := range t.EnumValues {
			// Only a client that asks for a deferred view is answered ACCEPTED.
			if add("%s.%s", t.Name, value.Name); t.Name == "Outcome" && value.Name != "ACCEPTED" {
				outcomes++
			}
		}
		if outcomes > 0 {
			add("Outcome has %d values", outcomes)
		}
	}
	return facts
}

func TestSchemaOnlyGrows(t *testing.T) {
	eachRelease(t, func(t *testing.T, release string) {
		s := embeddedSite(t, release)
		keeps(t, s.schema(release), s.schema(today), `Query.topContents(period: Period! = "LAST_24_HOURS")`)
	})
}
