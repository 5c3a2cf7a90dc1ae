package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"

	"viewcount/views"
	"viewcount/views/catalogue"
)

const (
	// One call of describe has at most this many entries, and stays under the server's limit on a body.
	entriesPerCall, bytesPerCall = 1000, 768 << 10
	// mostFaults are reported of one file.
	mostFaults = 100
)

// Descriptions are the rows of a file that has been checked. They are held in memory.
type Descriptions struct {
	Contents, Episodes int
	Ignored            []string // columns

	entries map[string][]json.RawMessage // by service, as describe takes them
}

// ReadDescriptions reads a whole file, and reports each line that is wrong.
func ReadDescriptions(file io.Reader, dialect CatalogueDialect, fault func(*Fault)) (_ *Descriptions, err error) {
	r := &catalogueReader{CatalogueDialect: dialect}
	if r.reader, err = openReader(file, dialect.Dialect, r.findHeader); err != nil {
		return nil, err
	}
	all := &Descriptions{Ignored: r.ignored(), entries: map[string][]json.RawMessage{}}
	type subject struct {
		service string
		views.Key
	}
	type earlier struct {
		line  int
		entry json.RawMessage
	}
	seen, faults := map[subject]earlier{}, 0
	add := func(fields []string, line int) error {
		service, d, err := r.describe(fields)
		if err != nil {
			return &Fault{line, err}
		}
		entry := entryOf(d)
		switch first, again := seen[subject{service, d.Key}]; {
		case entry == nil, again && slices.Equal(first.entry, entry):
			return nil
		case again:
			return &Fault{line, fmt.Errorf("line %d describes the same one otherwise; give each content and episode one row, with | between its groups", first.line)}
		case d.Episode == "":
			all.Contents++
		default:
			all.Episodes++
		}
		seen[subject{service, d.Key}], all.entries[service] = earlier{line, entry}, append(all.entries[service], entry)
		return nil
	}
	for faults < mostFaults {
		fields, line, err := r.record()
		if err == nil && !r.repeats(fields) {
			err = add(fields, line)
		}
		if f, ok := errors.AsType[*Fault](err); ok {
			faults++
			fault(f)
		} else if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("reading the file: %w", err)
		}
	}
	if faults > 0 {
		return nil, errors.New("correct the lines above, and run it again")
	}
	return all, nil
}

// entryOf returns nil for a description that changes nothing.
func entryOf(d catalogue.Description) json.RawMessage {
	entry := map[string]any{}
	if d.Name.Given {
		entry["name"] = d.Name.Value
	}
	if d.Groups.Given && d.Episode == "" {
		entry["groups"] = d.Groups.Value
	}
	if d.Position.Given && d.Episode != "" {
		entry["position"] = d.Position.Value
	}
	if len(entry) == 0 {
		return nil
	}
	if entry["contentId"] = d.Content; d.Episode != "" {
		entry["episodeId"] = d.Episode
	}
	text, _ := json.Marshal(entry) // its position is finite
	return text
}

// MayDescribe refuses descriptions of a service that the server does not count, or that the token does not cover.
func (c *Client) MayDescribe(ctx context.Context, all *Descriptions) error {
	for _, service := range slices.Sorted(maps.Keys(all.entries)) {
		if err := c.describe(ctx, service, []json.RawMessage{}); err != nil {
			return err
		}
	}
	return nil
}

// Describe sends descriptions, and tells progress how many the server has. It is safe to repeat.
func (c *Client) Describe(ctx context.Context, all *Descriptions, progress func(done int)) error {
	done := 0
	for _, service := range slices.Sorted(maps.Keys(all.entries)) {
		for entries := all.entries[service]; len(entries) > 0; {
			n := 0
			for bytes := 0; n < min(len(entries), entriesPerCall) && bytes < bytesPerCall; n++ {
				bytes += len(entries[n])
			}
			if err := c.describe(ctx, service, entries[:n]); err != nil {
				return err
			}
			entries, done = entries[n:], done+n
			progress(done)
		}
	}
	return nil
}

func (c *Client) describe(ctx context.Context, service string, entries []json.RawMessage) error {
	body, err := json.Marshal(map[string]any{
		"query":     "mutation Describe($s: ID!, $e: [Description!]!) { describe(serviceId: $s, entries: $e) }",
		"variables": map[string]any{"s": service, "e": entries},
	})
	if err != nil {
		return fmt.Errorf("encoding the request: %w", err)
	}
	return c.retry(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		resp, err := c.send(ctx, http.MethodPost, "graphql", nil, body)
		if err != nil {
			return err
		}
		defer func() { _ = resp.Body.Close() }()
		var answer struct {
			Data struct{ Describe *int }
			refusals
		}
		err = json.NewDecoder(resp.Body).Decode(&answer)
		switch _, notJSON := errors.AsType[*json.SyntaxError](err); {
		case err != nil && !notJSON:
			return views.Errorf(views.OutcomeUnknown, "the server's answer broke off: %v", err)
		case len(answer.Errors) > 0:
			return answer.first()
		case answer.Data.Describe == nil:
			return c.stranger("with something other than a result of describe")
		}
		return nil
	})
}
