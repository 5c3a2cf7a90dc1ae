package catalogue

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"strconv"

	"viewcount/views"
)

// All of this file is a stored format. Each field of a description is an entry of its own, so that
// descriptions of different fields never undo each other.
const (
	nameField     = 'n' // UTF-8
	groupsField   = 'g' // ids, with a NUL between them
	positionField = 'p' // a float64, big-endian

	// Contents are spread over shelves, and a server reads again only the shelves that have changed.
	shelves = 256
)

func shelfOf(content string) byte { return byte(crc32.ChecksumIEEE([]byte(content))) }

func contentsOf(service string) views.Collection {
	return views.Collection{Service: service, Name: "catalogue"}
}

// episodesOf spreads a service's episodes over 16 partitions.
func episodesOf(service, content string) views.Collection {
	return views.Collection{Service: service, Name: "episodes " + strconv.Itoa(int(shelfOf(content)%16))}
}

// place returns where a field of an episode is kept, or of a content if key.Episode is "".
func place(service string, key views.Key, field byte) (views.Collection, string) {
	if key.Episode == "" {
		return contentsOf(service), string([]byte{shelfOf(key.Content), field}) + key.Content
	}
	return episodesOf(service, key.Content), episodePrefix(key.Content, field) + key.Episode
}

func episodePrefix(content string, field byte) string { return content + "\x00" + string(field) }

// A version counts the writes to a shelf. While its two counts differ, one may still be landing.
type version struct{ Begun, Ended uint32 }

const versionsKey = "shelves"

// VersionsOf has the versions that tell servers which shelves to read again.
func VersionsOf(service string) views.Collection {
	return views.Collection{Service: service, Name: "catalogue versions"}
}

func (c *Catalogue) readVersions(ctx context.Context, service string) (versions [shelves]version, stored []byte, err error) {
	values, err := c.store.GetEntries(ctx, VersionsOf(service), []string{versionsKey})
	if err != nil || values[0] == nil {
		return versions, nil, err
	}
	if _, err := binary.Decode(values[0], binary.BigEndian, versions[:]); err != nil {
		return versions, nil, &views.Error{Code: views.Unavailable, Message: "the catalogue's stored versions cannot be read", Cause: err}
	}
	return versions, values[0], nil
}

// advance changes the versions of some shelves, as one step for all servers.
func (c *Catalogue) advance(ctx context.Context, service string, touched map[byte]bool, step func(*version)) error {
	for ctx.Err() == nil {
		versions, old, err := c.readVersions(ctx, service)
		if err != nil {
			return err
		}
		for shelf := range touched {
			step(&versions[shelf])
		}
		value, _ := binary.Append(nil, binary.BigEndian, versions[:]) // it fails only for other types
		if swapped, err := c.store.SwapEntry(ctx, VersionsOf(service), versionsKey, old, value); swapped || err != nil {
			return err
		}
	}
	return views.ErrTooSlow
}
