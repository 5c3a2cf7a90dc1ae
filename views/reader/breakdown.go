package reader

import (
	"cmp"
	"context"
	"slices"

	"viewcount/views"
)

// A Slice is the views that have one value of a tag or, if Value is nil, none.
type Slice struct {
	Value *string
	Views int64
}

// Breakdown divides what [Span.Read] gives for each key by a tag, most viewed first. Whoever shows it asks
// [access.Policy.MaySeeTags] too.
func (s *Span) Breakdown(ctx context.Context, service string, keys []views.Key, by *views.TagDeclaration) ([][]*Slice, error) {
	parts, err := s.reader.selections(ctx, service, keys)
	sums := make(map[views.Key]*valueSums, len(keys))
	for _, key := range keys {
		sums[key] = newValueSums()
	}
	for i := 0; i < len(parts) && err == nil; i++ {
		err = s.divide(ctx, service, parts[i], by.Name, func(key views.Key) *valueSums { return sums[key] })
	}
	found := make([][]*Slice, len(keys))
	for i, key := range keys {
		found[i] = sums[key].slices(by)
	}
	return found, err
}

// BreakdownTogether divides what [Span.ReadTogether] gives.
func (s *Span) BreakdownTogether(ctx context.Context, service string, contents []string, by *views.TagDeclaration) ([]*Slice, error) {
	sums := newValueSums()
	for chunk := range slices.Chunk(contents, contentsPerSum) {
		if err := s.divide(ctx, service, views.Selection{Grain: views.ByContent, Contents: chunk}, by.Name, func(views.Key) *valueSums { return sums }); err != nil {
			return nil, err
		}
	}
	return sums.slices(by), nil
}

// valueSums are the views that have each stored value of a tag, and the whole, whose rest lack the tag.
type valueSums struct {
	byValue map[string]int64
	whole   int64
}

func newValueSums() *valueSums { return &valueSums{byValue: map[string]int64{}} }

// divide adds a selection's views to the sums that into picks for each key, if it picks any.
func (s *Span) divide(ctx context.Context, service string, of views.Selection, name string, into func(views.Key) *valueSums) error {
	r, keeps := s.reader, s.where.Matcher()
	in := s.slots.Clamp(r.kept())
	if from, to := in.Hours(); from == to {
		return nil
	}
	return r.scans.Do(ctx, func() error {
		// The whole is read last, so a view that arrives in between cannot take the untagged below 0.
		last, sums := views.Key{}, into(views.Key{})
		err := r.store.TaggedSums(ctx, service, of, in, func(key views.Key, tags views.Tags, _ int, n int64) {
			if key != last { // a key's rows mostly come together
				last, sums = key, into(key)
			}
			if sums != nil && (s.where == "" || keeps(tags)) {
				if sums.byValue[tags.Value(name)] += n; s.where != "" { // only tagged views are kept
					sums.whole += n
				}
			}
		})
		if err != nil || s.where != "" {
			return err
		}
		return r.store.Sums(ctx, service, of, in, func(key views.Key, _ int, n int64) {
			if sums := into(key); sums != nil {
				sums.whole += n
			}
		})
	})
}

// slices leaves out what is 0. Ties are in byte order of their stored values.
func (v *valueSums) slices(by *views.TagDeclaration) []*Slice {
	sums, rest := v.byValue, v.whole
	for _, n := range sums {
		rest -= n
	}
	sums[""] += rest
	var values []string
	for value, n := range sums {
		if n != 0 {
			values = append(values, value)
		}
	}
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(cmp.Compare(sums[b], sums[a]), cmp.Compare(a, b)) })
	list := make([]*Slice, len(values))
	for i, value := range values {
		if list[i] = (&Slice{Views: sums[value]}); value != "" {
			list[i].Value = new(by.Spell(value))
		}
	}
	return list
}
