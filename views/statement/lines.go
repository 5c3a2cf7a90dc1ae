package statement

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"strconv"

	"viewcount/views"
	"viewcount/views/job"
)

// A Line is the views of one episode and combination of tags. Its gob is a stored format.
type Line struct {
	Content, Episode string
	// Tags are as the history has them, and Spelled as they were declared at the closing.
	Tags, Spelled views.Tags
	// Adjusts names the earlier statement whose span the views are in, or is "".
	Adjusts string
	Views   int64
	// Days divides Views by UTC day, as pairs of varints: how many slots the day's share of the span starts
	// after that of the pair before, and its views.
	Days []byte
}

// Key returns its episode.
func (l Line) Key() views.Key { return views.Key{Content: l.Content, Episode: l.Episode} }

// A Place is where a line is stored.
type Place struct{ Part, Line int }

// The names of a statement's two series, and their keys, are a stored format.
const (
	episodeLines = "l"
	// contentTotals has a line without an episode for each content's own views, and one for its adjustments.
	contentTotals = "t"
)

const (
	partBytes  = 32 << 10
	bytesPerIO = 1 << 20
)

// A series is lines in order of key. They are stored in numbered parts, with an index by each part's last key.
type series struct {
	job.Attachments
	name   string
	parts  int
	charge func() error
}

func (s series) partKey(part int) string       { return s.name + "p" + strconv.Itoa(part) }
func (s series) indexKey(key views.Key) string { return s.name + "i" + join(key) }

// join keeps the order of keys.
func join(key views.Key) string { return key.Content + "\x00" + key.Episode + "\x00" }

func (s series) first(ctx context.Context, from, to string) ([]byte, error) {
	if s.charge != nil {
		if err := s.charge(); err != nil {
			return nil, err
		}
	}
	return s.First(ctx, from, to)
}

// seek returns the first part that reaches a key, or else the last.
func (s series) seek(ctx context.Context, key views.Key) (int, error) {
	if s.parts <= 1 {
		return 0, nil
	}
	number, err := s.first(ctx, s.indexKey(key), s.name+"j")
	if number == nil {
		return s.parts - 1, err
	}
	return strconv.Atoi(string(number))
}

func (s series) read(ctx context.Context, part int) (lines []Line, err error) {
	value, err := s.first(ctx, s.partKey(part), s.partKey(part)+"\x00")
	if err != nil {
		return nil, err
	}
	err = decode(value, &lines)
	return lines, err
}

// A writer adds lines to a series.
type writer struct {
	series
	lines           []Line
	entries         []views.Entry
	partSize, bytes int
}

func (w *writer) add(ctx context.Context, l Line) error {
	w.lines = append(w.lines, l)
	if w.partSize += 32 + len(l.Content) + len(l.Episode) + 2*len(l.Tags) + len(l.Adjusts) + len(l.Days); w.partSize < partBytes {
		return nil
	}
	if w.endPart(); w.bytes < bytesPerIO {
		return nil
	}
	return w.flush(ctx)
}

func (w *writer) endPart() {
	if len(w.lines) == 0 {
		return
	}
	// An episode's lines may fill several parts, so the number keeps their index entries apart and in order.
	index := fmt.Sprintf("%s%08x", w.indexKey(w.lines[len(w.lines)-1].Key()), w.parts)
	w.entries = append(w.entries, views.Entry{Key: w.partKey(w.parts), Value: encode(w.lines)}, views.Entry{Key: index, Value: []byte(strconv.Itoa(w.parts))})
	w.parts, w.bytes, w.lines, w.partSize = w.parts+1, w.bytes+w.partSize, w.lines[:0], 0
}

func (w *writer) flush(ctx context.Context) error {
	w.endPart()
	entries := w.entries
	w.entries, w.bytes = nil, 0
	return w.Put(ctx, entries)
}

func encode(value any) []byte {
	var b bytes.Buffer
	_ = gob.NewEncoder(&b).Encode(value) // it fails only for a type that it cannot write
	return b.Bytes()
}

func decode(value []byte, into any) error {
	if err := gob.NewDecoder(bytes.NewReader(value)).Decode(into); err != nil {
		return &views.Error{Code: views.Unavailable, Message: "a part of a statement is missing from the store, or cannot be read", Cause: err}
	}
	return nil
}

// A totaller adds lines up by content, as they come in order.
type totaller struct {
	writer
	own, adjustments Line
}

func (t *totaller) count(ctx context.Context, l Line) (err error) {
	if l.Content != t.own.Content {
		err = t.endContent(ctx)
		t.own, t.adjustments = Line{Content: l.Content}, Line{Content: l.Content, Adjusts: "any"}
	}
	if l.Adjusts == "" {
		t.own.Views += l.Views
	} else {
		t.adjustments.Views += l.Views
	}
	return err
}

func (t *totaller) endContent(ctx context.Context) (err error) {
	for _, l := range []Line{t.own, t.adjustments} {
		if l.Views != 0 {
			err = cmp.Or(err, t.add(ctx, l))
		}
	}
	return err
}
