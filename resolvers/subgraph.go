package resolvers

import (
	"slices"
	"strings"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/formatter"
)

// subgraphSDL is the part of the schema that we offer to a federated graph, with every type that it
// reaches. It leaves out the names that a site's catalogue is likely to own. A field that is added here
// can stop a site's graph from composing.
func subgraphSDL(schema *ast.Schema) string {
	offered := map[string]struct{ key, fields string }{
		"Query":    {fields: "topContents topEpisodes trendingContents"},
		"Mutation": {fields: "incrementView incrementViews"},
		"Episode":  {"serviceId contentId episodeId", "viewCount history views uniqueViewers"},
		"Content":  {"serviceId contentId", "viewCount history views uniqueViewers"},
	}
	var doc ast.SchemaDocument
	var add func(name string)
	add = func(name string) {
		def := *schema.Types[name]
		if def.BuiltIn || doc.Definitions.ForName(name) != nil {
			return
		}
		if part, ok := offered[name]; ok {
			def.Description, def.Interfaces = "", nil // the catalogue's description is the one to show
			def.Fields = slices.DeleteFunc(slices.Clone(def.Fields), func(f *ast.FieldDefinition) bool {
				return !slices.Contains(strings.Fields(part.key+" "+part.fields), f.Name)
			})
			if part.key != "" {
				def.Directives = ast.DirectiveList{{Name: "key", Arguments: ast.ArgumentList{
					{Name: "fields", Value: &ast.Value{Kind: ast.StringValue, Raw: part.key}},
				}}}
			}
		}
		def.Fields = withoutTags(def.Fields)
		doc.Definitions = append(doc.Definitions, &def)
		for _, f := range def.Fields {
			add(f.Type.Name())
			for _, arg := range f.Arguments {
				add(arg.Type.Name())
			}
		}
	}
	add("Query")
	add("Mutation")

	var sdl strings.Builder
	sdl.WriteString(`extend schema @link(url: "https://specs.apollo.dev/federation/v2.0", import: ["@key"])` + "\n\n")
	formatter.NewFormatter(&sdl, formatter.WithIndent("  ")).FormatSchemaDocument(&doc)
	return sdl.String()
}

// withoutTags leaves out the fields and arguments of the input Tag, since many a catalogue has a type of that name.
func withoutTags(fields ast.FieldList) (kept ast.FieldList) {
	for _, f := range fields {
		if f.Type.Name() != "Tag" {
			field := *f
			field.Arguments = slices.DeleteFunc(slices.Clone(f.Arguments), func(arg *ast.ArgumentDefinition) bool { return arg.Type.Name() == "Tag" })
			kept = append(kept, &field)
		}
	}
	return kept
}
