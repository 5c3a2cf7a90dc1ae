package views

import (
	"iter"
	"slices"
	"strings"
)

// A Tag is a fact about a view, such as country = KR.
type Tag struct{ Name, Value string }

// Tags are all the tags of some views, as one comparable value: "access=paid,country=kr". The names
// ascend, and neither they nor the values hold a comma, an equals sign or a control character. Views with
// no tag have "". It is a stored format.
type Tags string

// JoinTags sorts a list of valid tags, which repeats no name, and returns it as one value.
func JoinTags(list []Tag) Tags {
	slices.SortFunc(list, func(a, b Tag) int { return strings.Compare(a.Name, b.Name) })
	text := make([]byte, 0, 64)
	for _, tag := range list {
		text = append(append(append(append(text, ','), tag.Name...), '='), tag.Value...)
	}
	return Tags(text[min(len(text), 1):])
}

// All yields each name and its value, in order of name.
func (t Tags) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for rest := string(t); rest != ""; {
			var tag string
			tag, rest, _ = strings.Cut(rest, ",")
			if name, value, _ := strings.Cut(tag, "="); !yield(name, value) {
				return
			}
		}
	}
}

// Value returns one tag's value, or "" if there is no such tag.
func (t Tags) Value(name string) string {
	for rest := string(t); rest != ""; {
		var tag string
		if tag, rest, _ = strings.Cut(rest, ","); len(tag) > len(name) && tag[len(name)] == '=' && tag[:len(name)] == name {
			return tag[len(name)+1:]
		}
	}
	return ""
}
