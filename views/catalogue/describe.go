package catalogue

import (
	"cmp"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"viewcount/views"
)

// The limits of a catalogue.
const (
	MaxNameBytes = 512
	MaxGroups    = 32      // of one content
	MaxContents  = 500_000 // that one service has described

	writeTimeout = 15 * time.Second
)

// A Change leaves a field as it is unless it is Given. Then a nil Value removes the field.
type Change[T any] struct {
	Given bool
	Value *T
}

// To returns the change that sets a field.
func To[T any](value T) Change[T] { return Change[T]{true, &value} }

// A Description changes an episode, or a content if Episode is "".
type Description struct {
	views.Key
	Name     Change[string]
	Groups   Change[[]string]
	Position Change[float64]
}

// Check refuses a description that cannot be stored.
func (d Description) Check() error {
	err := views.CheckID("contentId", d.Content)
	if d.Episode != "" {
		err = d.Key.Check()
	}
	if name := d.Name.Value; name != nil {
		err = cmp.Or(err, checkName(*name))
	}
	switch groups, position := d.groups(), d.Position.Value; {
	case err != nil:
		return err
	case d.Episode != "" && len(groups) > 0:
		return views.Errorf(views.BadInput, "an episode has no groups; give them to its content")
	case d.Episode == "" && position != nil:
		return views.Errorf(views.BadInput, "a content has no position; name the episode that has it")
	case position != nil && (math.IsNaN(*position) || math.IsInf(*position, 0)):
		return views.Errorf(views.BadInput, "position is not a finite number")
	case len(groups) > MaxGroups:
		return views.Errorf(views.LimitExceeded, "groups has %d ids, and a content has at most %d", len(groups), MaxGroups)
	default:
		for _, id := range groups {
			err = cmp.Or(err, views.CheckID("an id in groups", id))
		}
		return err
	}
}

func checkName(name string) error {
	switch {
	case len(name) > MaxNameBytes:
		return views.Errorf(views.BadInput, "name has %d bytes; a name has at most %d", len(name), MaxNameBytes)
	case strings.TrimSpace(name) == "":
		return views.Errorf(views.BadInput, "name is empty; to remove a name, send null")
	case strings.ContainsRune(name, utf8.RuneError):
		return views.Errorf(views.BadInput, "name holds invalid UTF-8 or U+FFFD, the mark of a wrong encoding; send it as UTF-8")
	case strings.ContainsFunc(name, unicode.IsControl):
		return views.Errorf(views.BadInput, "name holds a line break or another control character; remove it")
	}
	return nil
}

func (d Description) groups() []string {
	if d.Groups.Value == nil {
		return nil
	}
	return *d.Groups.Value
}

// fields returns the stored value of each field that is given. Nil removes it.
func (d Description) fields() map[byte][]byte {
	fields := map[byte][]byte{}
	if d.Name.Given {
		if fields[nameField] = nil; d.Name.Value != nil {
			fields[nameField] = []byte(*d.Name.Value)
		}
	}
	if d.Groups.Given && d.Episode == "" {
		var distinct []string
		for _, id := range d.groups() {
			if !slices.Contains(distinct, id) {
				distinct = append(distinct, id)
			}
		}
		if fields[groupsField] = nil; distinct != nil {
			fields[groupsField] = []byte(strings.Join(distinct, "\x00"))
		}
	}
	if d.Position.Given && d.Episode != "" {
		if fields[positionField] = nil; d.Position.Value != nil {
			fields[positionField] = binary.BigEndian.AppendUint64(nil, math.Float64bits(*d.Position.Value))
		}
	}
	return fields
}

// Describe stores checked descriptions, of which the last to give a field wins. It is safe to repeat.
// Whoever calls it asks [access.Policy.MayDescribe] first.
func (c *Catalogue) Describe(ctx context.Context, service string, list []Description) error {
	values, touched, described := map[views.Collection]map[string][]byte{}, map[byte]bool{}, map[string]bool{}
	for _, d := range list {
		for field, value := range d.fields() {
			collection, key := place(service, d.Key, field)
			if values[collection] == nil {
				values[collection] = map[string][]byte{}
			}
			if values[collection][key] = value; d.Episode == "" {
				touched[shelfOf(d.Content)] = true
			}
			if d.Episode == "" && value != nil {
				described[d.Content] = true
			}
		}
	}
	if err := c.checkRoom(ctx, service, described); err != nil {
		return err
	}
	return c.writes.Do(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		if err := c.write(ctx, service, values, touched); err != nil {
			return &views.Error{Code: views.OutcomeUnknown, Message: "the store did not confirm the descriptions, and may have some of them; send them again", Cause: err}
		}
		return nil
	})
}

// checkRoom goes by a snapshot of some seconds ago, so that a long file is not read back after each of its parts.
func (c *Catalogue) checkRoom(ctx context.Context, service string, described map[string]bool) (err error) {
	if len(described) == 0 {
		return nil
	}
	var s *Snapshot
	if held := c.service(service).snapshot.value.Load(); held != nil && c.now().Sub(held.at) < checkAfter {
		s = held.Snapshot
	} else if s, err = c.Snapshot(ctx, service); err != nil {
		return err
	}
	added := 0
	for content := range described {
		if s.title(content) == nil {
			added++
		}
	}
	if added > 0 && s.contents+added > MaxContents {
		return views.Errorf(views.LimitExceeded, "a service describes at most %d contents; set the name and groups of some others to null", MaxContents)
	}
	return nil
}

// write marks the shelves before as well as after, so that servers come to see what landed even if this one dies.
func (c *Catalogue) write(ctx context.Context, service string, values map[views.Collection]map[string][]byte, touched map[byte]bool) error {
	if len(touched) > 0 {
		defer c.Changed(service)
		if err := c.advance(ctx, service, touched, func(v *version) { v.Begun++ }); err != nil {
			return err
		}
	}
	for collection, byKey := range values {
		entries := make([]views.Entry, 0, len(byKey))
		for key, value := range byKey {
			entries = append(entries, views.Entry{Key: key, Value: value})
		}
		if err := c.store.PutEntries(ctx, collection, entries); err != nil {
			return err
		}
	}
	if len(touched) == 0 {
		return nil
	}
	return c.advance(ctx, service, touched, func(v *version) { v.Ended++ })
}
