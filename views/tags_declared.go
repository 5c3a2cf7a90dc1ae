package views

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// The limits of the declarations, which bound the counters that an episode can have in a day.
const (
	MaxTags         = 5
	MaxTagValues    = 300 // of one tag
	MaxTagBytes     = 32  // of a name, and of a value
	MaxCombinations = 10_000
)

// OtherValue stands for every value that is not declared.
const OtherValue = "other"

// A TagDeclaration is a tag that views may have, and its values as the operator spells them.
type TagDeclaration struct {
	Name   string
	Values []string
	// Trusted keeps the tag from those whom the site does not vouch for, to set and to read.
	Trusted bool

	spelling map[string]string // of each value, by its stored form
}

// DeclaredTags are one server's. Nothing stored depends on them, so servers may disagree, and change their minds.
type DeclaredTags []TagDeclaration

// DeclareTags checks declarations against the limits.
func DeclareTags(list ...TagDeclaration) (DeclaredTags, error) {
	if len(list) > MaxTags {
		return nil, fmt.Errorf("there are %d tags, and a server takes at most %d", len(list), MaxTags)
	}
	var declared DeclaredTags
	for _, d := range list {
		switch {
		case !IsTagName(d.Name):
			return nil, fmt.Errorf("%q cannot name a tag; use up to %d lower-case letters, digits and underscores, with a letter first", d.Name, MaxTagBytes)
		case declared.Find(d.Name) != nil:
			return nil, fmt.Errorf("the tag %s is declared twice; list all of its values at once", d.Name)
		case len(d.Values) == 0 || len(d.Values) > MaxTagValues:
			return nil, fmt.Errorf("the tag %s has %d values, and a tag has 1 to %d", d.Name, len(d.Values), MaxTagValues)
		}
		d.spelling = map[string]string{}
		for _, value := range d.Values {
			stored, err := FoldTagValue(d.Name, value)
			if err != nil {
				return nil, err
			}
			if earlier, ok := d.spelling[stored]; ok {
				return nil, fmt.Errorf("the tag %s has both %q and %q, which are one value whatever their case", d.Name, earlier, value)
			}
			d.spelling[stored] = value
		}
		declared = append(declared, d)
	}
	if n := declared.Combinations(); n > MaxCombinations {
		return nil, fmt.Errorf("the tags make %d combinations, counting `other` and none for each, and the limit is %d; declare fewer values", n, MaxCombinations)
	}
	return declared, nil
}

// IsTagName reports whether a tag may have this name.
func IsTagName(name string) bool {
	return name != "" && len(name) <= MaxTagBytes && name[0] >= 'a' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

// FoldTagValue returns a value as it is stored, which is the same whatever its case or Unicode form.
func FoldTagValue(name, value string) (string, error) {
	if len(value) <= 3*MaxTagBytes { // decomposed Hangul is that much longer
		value = norm.NFC.String(value)
		stored := fold(value)
		if max(len(value), len(stored)) <= MaxTagBytes && CheckID("", value) == nil && !strings.ContainsAny(value, ",=") {
			return stored, nil
		}
	}
	return "", Errorf(BadInput, "%.40q cannot be a value of the tag %.40s; a value has 1 to %d bytes of UTF-8, with no comma, equals sign or control character", value, name, MaxTagBytes)
}

// fold goes by upper case outside ASCII, where two small letters may share a capital.
func fold(text string) string {
	if len(text) != utf8.RuneCountInString(text) {
		text = strings.ToUpper(text)
	}
	return strings.ToLower(text)
}

// Combinations is how many a view can have: each tag has one of its values, [OtherValue] or none.
func (declared DeclaredTags) Combinations() int {
	n := 1
	for _, d := range declared {
		n *= len(d.Values) + 2
	}
	return n
}

// Find returns nil for a name that is not declared.
func (declared DeclaredTags) Find(name string) *TagDeclaration {
	if i := slices.IndexFunc(declared, func(d TagDeclaration) bool { return d.Name == name }); i >= 0 {
		return &declared[i]
	}
	return nil
}

// Need is Find, but refuses a name that is not declared.
func (declared DeclaredTags) Need(name string) (*TagDeclaration, error) {
	if d := declared.Find(name); d != nil {
		return d, nil
	}
	names := make([]string, len(declared))
	for i, d := range declared {
		names[i] = d.Name
	}
	return nil, Errorf(BadInput, "the tag %.40q is not declared; this server has %v, and --tag declares more", name, names)
}

// Counted returns the stored value that a view with this one counts under. An empty value is no tag.
func (d *TagDeclaration) Counted(value string) string {
	if value == "" {
		return ""
	}
	if stored, err := FoldTagValue(d.Name, value); err == nil && d.spelling[stored] != "" {
		return stored
	}
	return OtherValue
}

// Spell returns a stored value as it is declared, or as it is if it is declared no longer.
func (d *TagDeclaration) Spell(stored string) string {
	if value, ok := d.spelling[stored]; ok {
		return value
	}
	return stored
}

// Spell returns stored tags, with the values as they are declared.
func (declared DeclaredTags) Spell(tags Tags) (list []Tag) {
	for name, value := range tags.All() {
		if d := declared.Find(name); d != nil {
			value = d.Spell(value)
		}
		list = append(list, Tag{name, value})
	}
	return list
}

// Resolve returns what a view with these tags counts under. It refuses a name that is undeclared or repeated.
func (declared DeclaredTags) Resolve(given []Tag) (Tags, error) {
	counted := make([]Tag, 0, MaxTags)
	for i, tag := range given {
		d, err := declared.Need(tag.Name)
		if err != nil {
			return "", err
		}
		if slices.ContainsFunc(given[:i], func(earlier Tag) bool { return earlier.Name == tag.Name }) {
			return "", Errorf(BadInput, "the tag %s is given twice, and a view has one value for each", tag.Name)
		}
		if value := d.Counted(tag.Value); value != "" {
			counted = append(counted, Tag{d.Name, value})
		}
	}
	return JoinTags(counted), nil
}

// ResolveRow is Resolve for the tags of an imported row.
func (declared DeclaredTags) ResolveRow(tags Tags) (Tags, error) {
	if tags == "" {
		return "", nil
	}
	given := make([]Tag, 0, MaxTags)
	for name, value := range tags.All() {
		given = append(given, Tag{name, value})
	}
	return declared.Resolve(given)
}
