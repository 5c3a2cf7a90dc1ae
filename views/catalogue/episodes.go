package catalogue

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"viewcount/views"
)

// An Episode is what was said of one. Whoever shows one that is Hidden asks [access.Policy.SeesHidden] first.
type Episode struct {
	Name     *string
	Position *float64
	Hidden   bool // its content is
}

// Episodes reads some episodes of one content, whose ids have been checked.
func (c *Catalogue) Episodes(ctx context.Context, service string, keys []views.Key) ([]Episode, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	content, names := keys[0].Content, make([]string, 2*len(keys))
	for i, key := range keys {
		_, names[2*i] = place(service, key, nameField)
		_, names[2*i+1] = place(service, key, positionField)
	}
	var values, hiding [][]byte
	if err := c.reads.Do(ctx, func() (err error) {
		if values, err = c.store.GetEntries(ctx, episodesOf(service, content), names); err == nil { // before the hiding, as in follow
			hiding, err = c.store.GetEntries(ctx, views.HiddenSet(service), []string{content})
		}
		return err
	}); err != nil {
		return nil, err
	}
	episodes := slices.Repeat([]Episode{{Hidden: views.IsHidden(hiding[0])}}, len(keys))
	for i := range episodes {
		if name := values[2*i]; name != nil {
			episodes[i].Name = new(string(name))
		}
		episodes[i].Position = positionOf(values[2*i+1])
	}
	return episodes, nil
}

func positionOf(value []byte) *float64 {
	if len(value) != 8 {
		return nil
	}
	return new(math.Float64frombits(binary.BigEndian.Uint64(value)))
}

// Positions yields the episodes of a content that have a position, whether it is hidden or not.
func (c *Catalogue) Positions(ctx context.Context, service, content string, yield func(episode string, position float64)) error {
	collection, prefix := episodesOf(service, content), episodePrefix(content, positionField)
	return c.reads.Do(ctx, func() error {
		return views.EachEntry(ctx, c.store, collection, prefix, prefix+"\xff", pageSize, func(e views.Entry) error {
			if position := positionOf(e.Value); position != nil {
				yield(e.Key[len(prefix):], *position)
			}
			return nil
		})
	})
}
