package views

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// MaxWhere is how many tags a [Where] may list.
const MaxWhere = 500

// A Where keeps the views that have all of its names, with any of the values that it has for each. It reads
// as [Tags] do, but may repeat a name. The zero Where keeps every view.
type Where string

// Where checks a filter. A value that is not declared stands for itself, since it may have been once.
func (declared DeclaredTags) Where(given []Tag) (Where, error) {
	if len(given) > MaxWhere {
		return "", Errorf(LimitExceeded, "where has %d tags, and takes at most %d", len(given), MaxWhere)
	}
	terms := make([]string, len(given))
	for i, tag := range given {
		_, undeclared := declared.Need(tag.Name)
		value, invalid := FoldTagValue(tag.Name, tag.Value)
		if err := cmp.Or(undeclared, invalid); err != nil {
			return "", err
		}
		terms[i] = tag.Name + "=" + value
	}
	slices.Sort(terms)
	return Where(strings.Join(slices.Compact(terms), ",")), nil
}

// Names returns the tags that it looks at.
func (w Where) Names() (names []string) {
	for name := range Tags(w).All() {
		names = append(names, name)
	}
	return slices.Compact(names)
}

// Matcher returns a function that reports whether views with some tags are kept.
func (w Where) Matcher() func(Tags) bool {
	wanted, names := map[Tag]bool{}, len(w.Names())
	for name, value := range Tags(w).All() {
		wanted[Tag{name, value}] = true
	}
	return func(tags Tags) bool {
		missing := names
		for name, value := range tags.All() {
			if missing > 0 && wanted[Tag{name, value}] {
				missing--
			}
		}
		return missing == 0
	}
}

// A Summer is the part of a [HistoryReader] that adds up.
type Summer interface {
	Sums(ctx context.Context, service string, of Selection, in Intervals, yield func(Key, int, int64)) error
	TaggedSums(ctx context.Context, service string, of Selection, in Intervals, yield func(Key, Tags, int, int64)) error
}

// Sums is [HistoryReader.Sums] over the views that are kept.
func (w Where) Sums(ctx context.Context, store Summer, service string, of Selection, in Intervals, yield func(Key, int, int64)) error {
	if w == "" {
		return store.Sums(ctx, service, of, in, yield)
	}
	keeps := w.Matcher()
	return store.TaggedSums(ctx, service, of, in, func(key Key, tags Tags, i int, n int64) {
		if keeps(tags) {
			yield(key, i, n)
		}
	})
}
