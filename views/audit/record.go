package audit

import (
	"log/slog"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"viewcount/views"
)

// A Kind is what an admin did. The values are part of the API.
type Kind string

// The kinds.
const (
	Increment Kind = "INCREMENT"
	Decrement Kind = "DECREMENT"
	Import    Kind = "IMPORT"
	Clear     Kind = "CLEAR"
	Move      Kind = "MOVE"
	Hide      Kind = "HIDE"
	Show      Kind = "SHOW"
	Repair    Kind = "REPAIR"
	Revert    Kind = "REVERT"
	Closing   Kind = "STATEMENT"
)

// A Record is one write of an admin. Its JSON is a stored format.
type Record struct {
	ID     string // from [Trail.NewID]
	At     time.Time
	Kind   Kind
	Actor  string
	Reason string `json:",omitempty"`
	// Views is how many it added, took away (negative) or moved.
	Views int64

	// Key has no episode id for a whole content, and is zero for an import.
	Key views.Key `json:",omitzero"`
	// Target is where a move put the views.
	Target views.Key `json:",omitzero"`
	// From and To bound a clearing or a statement. From alone is also the date of an increment or a decrement.
	From, To *time.Time `json:",omitempty"`
	// File names an import's file by its rows.
	File string `json:",omitempty"`
	// Where and Above aim a clearing.
	Where views.Where `json:",omitempty"`
	Above *int64      `json:",omitempty"`

	// Turn and Parts say where a job's deltas are kept. Slot and Tags complete the one delta of an increment
	// or a decrement. With neither a turn nor a slot, its deltas are unknown.
	Turn  int64      `json:",omitempty"`
	Parts int        `json:",omitempty"`
	Slot  views.Slot `json:",omitempty"`
	Tags  views.Tags `json:",omitempty"`

	// Reverts and RevertedBy are ids of records. The second is looked up, since a stored record never changes.
	Reverts    string `json:",omitempty"`
	RevertedBy string `json:"-"`

	Statement Statement `json:",omitzero"`
}

// A Statement is what the record of a closing says of its lines.
type Statement struct {
	Name               string
	Views, Adjustments int64
	Digest             string
	TagNames           string // of its CSV's columns, with commas between
	// LineParts and TotalParts are how many entries hold its lines, and its contents' totals.
	LineParts, TotalParts int
}

// TakesUndated reports whether the correction takes the views that are in no history too.
func (r Record) TakesUndated() bool {
	return r.Kind == Move || r.Kind == Clear && r.From == nil && r.To == nil && r.Where == "" && r.Above == nil
}

// MaxReasonBytes is the longest reason.
const MaxReasonBytes = 1000

// CheckReason refuses a reason that is too long, or is not text. An empty one passes.
func CheckReason(reason string) error {
	if len(reason) > MaxReasonBytes {
		return views.Errorf(views.BadInput, "reason has %d bytes; a reason has at most %d", len(reason), MaxReasonBytes)
	}
	for _, r := range reason {
		switch {
		case r == utf8.RuneError:
			return views.Errorf(views.BadInput, "reason holds invalid UTF-8 or U+FFFD, the mark of a wrong encoding; send it as UTF-8")
		case unicode.IsControl(r) && !strings.ContainsRune("\t\n\r", r):
			return views.Errorf(views.BadInput, "reason holds the control character %U; remove it", r)
		}
	}
	return nil
}

// attrs leaves out what the record does not have.
func (r Record) attrs(service string) []slog.Attr {
	attrs := []slog.Attr{slog.String("kind", string(r.Kind)), slog.Int64("views", r.Views)}
	for _, text := range [][2]string{
		{"actor", r.Actor}, {"reason", r.Reason}, {"service", service}, {"content", r.Key.Content}, {"episode", r.Key.Episode},
		{"toContent", r.Target.Content}, {"toEpisode", r.Target.Episode}, {"file", r.File}, {"id", r.ID},
		{"where", string(r.Where)}, {"tags", string(r.Tags)}, {"reverts", r.Reverts}, {"digest", r.Statement.Digest},
	} {
		if text[1] != "" {
			attrs = append(attrs, slog.String(text[0], text[1]))
		}
	}
	if r.Above != nil {
		attrs = append(attrs, slog.Int64("above", *r.Above))
	}
	if r.From != nil {
		attrs = append(attrs, slog.Time("from", *r.From))
	}
	if r.To != nil {
		attrs = append(attrs, slog.Time("to", *r.To))
	}
	return attrs
}
