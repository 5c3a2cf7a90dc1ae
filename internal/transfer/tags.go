package transfer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"viewcount/views"
)

// tagPrefix starts the header of a column that holds a tag.
const tagPrefix = "tag_"

// A tagColumn is a tag's name, and its place in a row.
type tagColumn struct {
	name  string
	place int
}

// addTag takes a column for a tag's, if its header is one. twice is that header, if it came before.
func (l *layout) addTag(header string, place int) (ok bool, twice string) {
	name, ok := strings.CutPrefix(strings.ToLower(header), tagPrefix)
	if !ok || !views.IsTagName(name) {
		return false, ""
	}
	if slices.ContainsFunc(l.tags, func(c tagColumn) bool { return c.name == name }) {
		twice = tagPrefix + name
	}
	l.tags = append(l.tags, tagColumn{name, place})
	return true, twice
}

// tagsOf does not look at the declarations, so that a file is known by the same rows whatever they become.
func (l *layout) tagsOf(fields []string) views.Tags {
	var list []views.Tag
	for _, c := range l.tags {
		cell := strings.TrimSpace(strings.ReplaceAll(field(fields, c.place), mark, ""))
		if cell == "" || cell == "NULL" || cell == `\N` {
			continue
		}
		value, err := views.FoldTagValue(c.name, cell)
		if err != nil { // no declaration can match it
			value = views.OtherValue
		}
		list = append(list, views.Tag{Name: c.name, Value: value})
	}
	if list == nil {
		return ""
	}
	return views.JoinTags(list)
}

// admitTags refuses the tags that the server would not keep.
func admitTags(r row, terms views.Terms) error {
	if r.Tags != "" && r.At == 0 {
		return errors.New("the row has tags and no date, and tags are kept with the history; date it, or empty its tags")
	}
	for name := range r.Tags.All() {
		if _, err := terms.Tags.Need(name); err != nil {
			return fmt.Errorf("%w; to ignore the column %s%s, rename it", err, tagPrefix, name)
		}
	}
	return nil
}

// appendTags adds a row's cell for each of the names, which ascend.
func appendTags(buf []byte, names []string, tags views.Tags) ([]byte, error) {
	for name := range tags.All() {
		if !slices.Contains(names, name) {
			return buf, fmt.Errorf("views with the tag %s came after the columns were written; export again", name)
		}
	}
	for _, name := range names {
		buf = append(append(buf, ','), quoted(tags.Value(name))...)
	}
	return buf, nil
}
