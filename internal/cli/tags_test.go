package cli

import (
	"fmt"
	"strings"
	"testing"

	"viewcount/internal/testkit/storetest"
)

func TestWrongTagsAreNamed(t *testing.T) {
	values := func(n int) (list string) {
		for i := range n {
			list += fmt.Sprint("v", i, ",")
		}
		return list
	}
	for want, flags := range map[string]string{
		"give a name and its values":        "--tag country",
		`"Country" cannot name a tag`:       "--tag Country=KR",
		"declared twice":                    "--tag a=x --tag a=y",
		"has 0 values":                      "--tag a=",
		"has 301 values":                    "--tag a=" + values(301),
		"one value whatever their case":     "--tag a=kr,KR",
		`"b=y" cannot be a value`:           "--tag a=x,b=y",
		"1 to 32 bytes":                     "--tag a=" + strings.Repeat("x", 33),
		"there are 6 tags":                  "--tag a=x;b=x;c=x;d=x;e=x;f=x",
		"10100 combinations":                "--tag a=" + values(98) + " --tag b=" + values(99),
		`--trusted-tag: the tag "b" is not`: "--tag a=x --trusted-tag b",
		`--tag-header: the tag "b" is not`:  "--tag a=x --tag-header b=B",
		"give a tag and one header":         "--tag a=x --tag-header a",
		"the tag a is trusted":              "--tag a=x --trusted-tag a --tag-header a=A",
		"needs --trusted-proxies":           "--tag a=x --tag-header a=A",
	} {
		if _, err := serveWith(t, flags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", flags, err, want)
		}
	}
}

// serveWith describes the tags and the headers that serve would have.
func serveWith(t *testing.T, flags string) (string, error) {
	command, err := newParser().Parse(append([]string{"serve"}, strings.Fields(flags)...))
	storetest.Equal(t, "parsing", err, nil)
	rules, web, err := command.Selected().Target.Addr().Interface().(*serveCmd).options()
	var text string
	for _, d := range rules.Access.Tags {
		text += fmt.Sprintln(d.Name, d.Values, d.Trusted, web.TagHeaders[d.Name])
	}
	return text, err
}

func TestOneVariableDeclaresSeveralTags(t *testing.T) {
	t.Setenv("VIEWCOUNT_TAG", "country=KR, JP; access=paid")
	got, err := serveWith(t, "--trusted-tag access --tag-header country=CF-IPCountry --trusted-proxies 127.0.0.1")
	storetest.Equal(t, "the error", err, nil)
	storetest.Equal(t, "the tags", got, "country [KR JP] false Cf-Ipcountry\naccess [paid] true \n")
}
