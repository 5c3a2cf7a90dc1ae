package resolvers

import (
	"cmp"
	"context"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2/ast"

	"viewcount/views"
	"viewcount/views/catalogue"
)

func (m mutation) Describe(ctx context.Context, serviceID string, entries []map[string]any) (*int32, error) {
	policy, caller := m.domain.Policy, callerOf(ctx)
	err := policy.CheckService(serviceID)
	if len(entries) == 0 {
		err = cmp.Or(err, policy.MayDescribe(caller, serviceID, views.Key{}, false))
	}
	dropUnset(ctx, entries)
	list := make([]catalogue.Description, len(entries))
	for i := 0; err == nil && i < len(entries); i++ {
		d := &list[i]
		if *d, err = descriptionOf(entries[i]); err == nil {
			err = policy.MayDescribe(caller, serviceID, d.Key, d.Groups.Given && d.Episode == "")
		}
		if err != nil {
			err = views.Errorf(views.CodeOf(err), "entries[%d]: %v", i, err)
		}
	}
	if err == nil {
		err = m.domain.Catalogue.Describe(ctx, serviceID, list)
	}
	if err != nil {
		return nil, err
	}
	return new(int32(len(list))), nil
}

// dropUnset leaves out each field whose variable was not given, as the specification says. gqlgen reads it as
// null, which would remove what it names.
func dropUnset(ctx context.Context, entries []map[string]any) {
	list := graphql.GetFieldContext(ctx).Field.Arguments.ForName("entries").Value
	items := list.Children
	if list.Kind == ast.ObjectValue {
		items = ast.ChildValueList{{Value: list}}
	}
	for i, item := range items {
		for _, field := range item.Value.Children {
			if _, given := graphql.GetOperationContext(ctx).Variables[field.Value.Raw]; field.Value.Kind == ast.Variable && !given {
				delete(entries[i], field.Name)
			}
		}
	}
}

// descriptionOf takes the values that gqlgen has read, and checks them.
func descriptionOf(fields map[string]any) (d catalogue.Description, err error) {
	d.Content, _ = fields["contentId"].(string)
	if episode, _ := fields["episodeId"].(*string); episode != nil {
		d.Episode, err = *episode, views.CheckID("episodeId", *episode)
	}
	d.Name.Value, d.Name.Given = fields["name"].(*string)
	d.Position.Value, d.Position.Given = fields["position"].(*float64)
	if groups, given := fields["groups"].([]string); given {
		d.Groups = catalogue.To(groups)
	}
	return d, cmp.Or(err, d.Check())
}
