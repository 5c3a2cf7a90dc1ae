package cli

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"viewcount/views"
)

// tagFlags are each given once for a tag. A variable holds several with a semicolon between them.
type tagFlags struct {
	Tag        []string `sep:";" placeholder:"NAME=V1,V2" help:"Declares a tag and its values, such as country=KR,JP,US. Any other value counts as other."`
	TrustedTag []string `placeholder:"NAME" help:"A tag that only a writer, an admin or a token's claim may set, and only an analyst or an admin may read."`
	TagHeader  []string `placeholder:"NAME=HEADER" help:"Takes a tag from a header that a trusted proxy sets, such as country=CF-IPCountry."`
}

// read returns the declarations, and the header of each tag that has one.
func (f tagFlags) read(hasProxies bool) (views.DeclaredTags, map[string]string, error) {
	var list []views.TagDeclaration
	trusted := entries(f.TrustedTag)
	for _, entry := range entries(f.Tag) {
		name, values, ok := strings.Cut(entry, "=")
		if name = strings.TrimSpace(name); !ok {
			return nil, nil, fmt.Errorf("--tag is %q; give a name and its values, such as country=KR,JP,US", entry)
		}
		list = append(list, views.TagDeclaration{Name: name, Values: entries(strings.Split(values, ",")), Trusted: slices.Contains(trusted, name)})
	}
	declared, err := views.DeclareTags(list...)
	if err != nil {
		return nil, nil, fmt.Errorf("--tag: %w", err)
	}
	for _, name := range trusted {
		if _, err := declared.Need(name); err != nil {
			return nil, nil, fmt.Errorf("--trusted-tag: %w", err)
		}
	}
	headers := map[string]string{}
	for _, entry := range entries(f.TagHeader) {
		name, header, _ := strings.Cut(entry, "=")
		switch d, err := declared.Need(name); {
		case header == "" || !headerName.MatchString(header):
			return nil, nil, fmt.Errorf("--tag-header is %q; give a tag and one header, such as country=CF-IPCountry", entry)
		case err != nil:
			return nil, nil, fmt.Errorf("--tag-header: %w", err)
		case d.Trusted:
			return nil, nil, fmt.Errorf("--tag-header: the tag %s is trusted, so it comes only from a writer, an admin or a token's claim", name)
		case headers[name] != "":
			return nil, nil, fmt.Errorf("--tag-header names two headers for the tag %s; keep one", name)
		case !hasProxies:
			return nil, nil, fmt.Errorf("--tag-header needs --trusted-proxies, or any client could set %s", header)
		}
		headers[name] = http.CanonicalHeaderKey(header)
	}
	return declared, headers, nil
}

// claimTags returns the `tags` claim for some NAME=VALUE.
func claimTags(list []string) (map[string]string, error) {
	claim := map[string]string{}
	for _, entry := range entries(list) {
		name, value, _ := strings.Cut(entry, "=")
		if _, err := views.DeclareTags(views.TagDeclaration{Name: name, Values: []string{value}}); err != nil {
			return nil, fmt.Errorf("--tags takes NAME=VALUE, such as access=paid: %w", err)
		}
		if claim[name] != "" {
			return nil, fmt.Errorf("--tags gives the tag %s twice, and a view has one value for each", name)
		}
		claim[name] = value
	}
	return claim, nil
}
