package scalar

import (
	"io"

	"github.com/99designs/gqlgen/graphql"

	"viewcount/views"
)

// A Tag is the schema's input of that name.
type Tag views.Tag

var errTags = views.Errorf(views.BadInput, `give a list such as [{"name": "country", "value": "KR"}], whose names and values are strings`)

// UnmarshalGQL is also given a beacon's tags, which no schema has validated.
func (t *Tag) UnmarshalGQL(v any) error {
	fields, _ := v.(map[string]any)
	var hasName, hasValue bool
	t.Name, hasName = fields["name"].(string)
	if t.Value, hasValue = fields["value"].(string); !hasName || !hasValue {
		return errTags
	}
	return nil
}

// MarshalGQL is never called for an input, but gqlgen binds the two methods only as a pair.
func (Tag) MarshalGQL(io.Writer) {}

// Tags returns an argument's tags, unchecked.
func Tags(list []*Tag) (tags []views.Tag) {
	for _, t := range list {
		tags = append(tags, views.Tag(*t))
	}
	return tags
}

// UnmarshalTags reads a list of tags or, as GraphQL allows, one alone.
func UnmarshalTags(v any) ([]*Tag, error) {
	list := graphql.CoerceList(v)
	tags := make([]*Tag, len(list))
	for i, item := range list {
		tags[i] = new(Tag)
		if err := tags[i].UnmarshalGQL(item); err != nil {
			return nil, err
		}
	}
	return tags, nil
}
