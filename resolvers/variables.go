package resolvers

import "slices"

// shortenKeyLists cuts each variable that is a list of plain episode keys, of strings or of like views, to its first,
// and returns the whole lists. gqlparser validates variables by reflection, which took a fifth of a page
// read, and keys of one shape are all valid or all invalid.
func shortenKeyLists(variables map[string]any) (whole map[string]any) {
	for name, value := range variables {
		if list, ok := value.([]any); ok && len(list) > 1 && (!slices.ContainsFunc(list, unlikeAKey) || !slices.ContainsFunc(list, unlikeAnID) || likeViews(list)) {
			if whole == nil {
				whole = map[string]any{}
			}
			whole[name], variables[name] = value, list[:1]
		}
	}
	return whole
}

func unlikeAKey(value any) bool {
	fields, _ := value.(map[string]any)
	_, content := fields["contentId"].(string)
	_, episode := fields["episodeId"].(string)
	return !content || !episode || len(fields) != 2
}

func unlikeAnID(value any) bool {
	_, ok := value.(string)
	return !ok
}

// likeViews reports whether all in a list have the first one's members, each a string or else a list of tags.
func likeViews(list []any) bool {
	first, _ := list[0].(map[string]any)
	return first["serviceId"] != nil && !slices.ContainsFunc(list, func(item any) bool {
		fields, _ := item.(map[string]any)
		for name := range first {
			if tags, _ := fields[name].([]any); name == "tags" && (tags == nil || slices.ContainsFunc(tags, unlikeATag)) || name != "tags" && unlikeAnID(fields[name]) {
				return true
			}
		}
		return len(fields) != len(first)
	})
}

func unlikeATag(value any) bool {
	fields, _ := value.(map[string]any)
	return unlikeAnID(fields["name"]) || unlikeAnID(fields["value"]) || len(fields) != 2
}
