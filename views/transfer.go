package views

import "time"

// A Row is some views of an episode, on their way into or out of a store.
type Row struct {
	Key
	Views int64
	// At is when they happened, in Unix seconds, or 0 if they are undated.
	At   int64 `json:",omitempty"`
	Tags Tags  `json:",omitempty"`
}

// A Chunk is a part of a [Change]. Its rows count together, and once for ever.
type Chunk struct {
	File    string // the [Plan.Name]
	Index   int
	Service string
	Rows    []Row
	// WithinTotals takes each row's views from its episode's undated ones, so that no count changes.
	WithinTotals bool `json:",omitempty"`
	// Run names the run that sends the chunk, and Resent says that it has sent it before. Such a run is told
	// Counted again if the chunk is on record as its own.
	Run    string `json:",omitempty"`
	Resent bool   `json:",omitempty"`
	Reason string `json:",omitempty"`
}

// A Change puts one file in the place of another. An import has no Old, and an undoing no New.
type Change struct {
	Old, New                   File
	WithinTotals, AllowOverlap bool
	// Name is that of the plan which the sender has checked.
	Name string
}

// A File is what a server is told of a file.
type File struct {
	Description
	Digest string // names the file by its rows
	// Stage is what the file's chunks show, where the server's own is Unknown.
	Stage Stage
	// Sample has the lowest hashes of its rows, in order: SampleSize of them at most.
	Sample []uint32
}

// SampleSize tells what share of their rows two files have in common to within a few percent.
const SampleSize = 1024

// A Description is what stays on record of a file. Its JSON is a stored format.
type Description struct {
	Name, Flags string // for people
	Text        string // a hash of its bytes, which stays the same when other flags give other rows
	// First and Last bound its rows' times, and FirstDated those that are not 0.
	First, FirstDated, Last int64
}

// A Stage says whether a store has a file's views. The values are a stored format.
type Stage string

// The stages, in order. A file that is undone is Absent again.
const (
	Unknown  Stage = "" // it has no record: it is new, or was imported before there were any
	Absent   Stage = "absent"
	Arriving Stage = "arriving"
	Held     Stage = "held"
	Leaving  Stage = "leaving"
	Replaced Stage = "replaced"
)

// A Plan is what is left to do of a [Change].
type Plan struct {
	// Name is what its chunks are sent under, or "" if nothing is left. Remark then says why.
	Name, Remark string
	WithinTotals bool
	// Unfinished, in an undoing, names the chunks of an import that may not all have counted.
	Unfinished string
}

const (
	// MaxViews bounds what imports and corrections may make of any count or sum, in either direction. The
	// other half of 64 bits is left for live views, and for a write that another server has in flight.
	MaxViews = 1 << 62
	// OrdinaryViews is the size under which a write is not checked: it takes millions to fill that half.
	OrdinaryViews = 1 << 40
)

// An Extent adds up positive and negative numbers apart, each side as a magnitude.
type Extent struct{ Up, Down float64 }

// Add counts n on its side.
func (e *Extent) Add(n float64) { e.Up, e.Down = e.Up+max(n, 0), e.Down+max(-n, 0) }

// Plus returns the extent of both.
func (e Extent) Plus(o Extent) Extent { return Extent{e.Up + o.Up, e.Down + o.Down} }

// A Growth is what a file adds to one service: its largest rows, and the size of the rest.
type Growth struct {
	Service string
	Rows    []Row
	Rest    Extent
}

// An Export says which rows to write. The zero Export is each episode of every service, with its total.
type Export struct {
	Service   string // "" is all
	History   bool   // a row for each slot and combination of tags, and an undated one for the remainder
	ByContent bool   // a row for each content, with no episode id
	// From and To, unless both are zero, put the views of that span in place of each total, or confine History to its slots.
	From, To time.Time
}

// Spanned reports whether the rows hold the views of a span.
func (e Export) Spanned() bool { return !e.From.IsZero() || !e.To.IsZero() }

// Check refuses settings that are invalid, or that rule each other out.
func (e Export) Check() error {
	switch {
	case e.History && e.ByContent:
		return Errorf(BadInput, "--history has rows of episodes, so it does not go with --by content")
	case e.From.IsZero() != e.To.IsZero():
		return Errorf(BadInput, "--from and --to go together; set both")
	case e.Spanned() && !e.To.After(e.From):
		return Errorf(BadInput, "--to must be later than --from; it is left out of the span, so for one day give the next day")
	case e.Service != "":
		return CheckID("service", e.Service)
	}
	return nil
}

// A Frame is some rows of an export.
type Frame struct {
	Service string
	Rows    []Row
	// TagNames, in a first frame that has no rows, are those of every tag that the export's rows may have.
	TagNames []string `json:",omitempty"`
}

// A Measure is one kind of stored figure.
type Measure int

// The measures.
const (
	EpisodeCount Measure = iota
	ContentTotal
	SlotViews    // an episode's views in the slot of a time, with just these tags
	UndatedViews // an episode's count, less its history
)

// A Tally asks for a measure of each cell.
type Tally struct {
	Service string
	Of      Measure
	// Cells have no Views. They have an episode id and a time only if the measure needs them.
	Cells []Row
	// Settled waits for unfinished corrections and open writes, which could hide a figure that is too low.
	Settled bool
}

// Terms are what an importer needs to check a file before it sends any.
type Terms struct {
	Services []string     // the accepted ids; none accepts all
	Earliest time.Time    // rows before it join the totals alone
	Latest   time.Time    // rows after it are refused
	Tags     DeclaredTags `json:",omitempty"`
}

// CheckDate refuses a [Row.At] in the future.
func (t Terms) CheckDate(at int64) error {
	if at > t.Latest.Unix() {
		return Errorf(BadInput, "at is %s, which is in the future; the server's time is %s",
			time.Unix(at, 0).UTC().Format(time.RFC3339), t.Latest.Add(-ClockSkew).Format(time.RFC3339))
	}
	return nil
}
