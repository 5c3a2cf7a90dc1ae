package ingest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"viewcount/views"
)

// The store keeps one record of each imported file, which changes by compare-and-set alone. A change marks
// its old file Leaving, then its new one Arriving, and only then are its chunks sent. So no two changes ever
// count or take back the same file, whichever servers they go through.

// The collection, the prefixes of its keys and the JSON of its entries are a stored format.
const (
	recordPrefix = "f" // digest: a fileRecord
	samplePrefix = "s" // digest: a [views.File.Sample]
)

// importedFiles belongs to no service, since a file may span several.
func importedFiles() views.Collection { return views.Collection{Name: "imports"} }

type fileRecord struct {
	views.Description
	Stage views.Stage
	At    time.Time `json:",omitzero"` // when it began to arrive
	// Round is how often the file has left. A chunk's key is spent for ever, so each round needs new ones.
	Round int `json:",omitempty"`
	// Change names the chunks of the latest change to the file.
	Change string `json:",omitempty"`
	// From is the file that it replaced, and To the one that replaces it.
	From, To string `json:",omitempty"`
	// Unfinished names the chunks of an import that an undoing has overtaken.
	Unfinished   string `json:",omitempty"`
	WithinTotals bool   `json:",omitempty"`

	digest string
	stored []byte // nil if the store has no record
}

func (f *fileRecord) holdsViews() bool {
	return f.Stage == views.Arriving || f.Stage == views.Held || f.Stage == views.Leaving
}

// changeName names the chunks that put next in the place of old. It is a stored format.
func changeName(old, next *fileRecord) string {
	// With the times, a store that was given another's keys cannot find its own rounds spent.
	text := fmt.Sprintln("change", old.digest, old.Round, old.At.UnixMicro(), next.digest, next.Round, next.At.UnixMicro())
	switch {
	case old.Round > 0 || next.Round > 0 || next.digest == "":
	case old.digest == "":
		return next.digest
	default:
		text = "difference " + old.digest + " " + next.digest
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(text)))
}

// readFile returns a file's record as it is stored. other is the second file of the change in hand.
func (in *Ingester) readFile(ctx context.Context, file views.File, other string) (*fileRecord, error) {
	f := &fileRecord{digest: file.Digest}
	if f.digest == "" {
		return f, nil
	}
	values, err := in.store.GetEntries(views.Everywhere(ctx), importedFiles(), []string{recordPrefix + f.digest})
	if err != nil {
		return nil, err
	}
	if f.stored = values[0]; f.stored != nil {
		return f, json.Unmarshal(f.stored, f)
	}
	f.Description, f.Stage, f.Change = file.Description, file.Stage, f.digest
	return f, in.readNotes(ctx, f, other)
}

// loadFile is readFile, but for the two stages that depend on other files.
func (in *Ingester) loadFile(ctx context.Context, file views.File, other string) (*fileRecord, error) {
	f, err := in.readFile(ctx, file, other)
	for next := f; err == nil && next.To != "" && (next == f || next.Stage == views.Replaced); {
		if next, err = in.readFile(ctx, views.File{Digest: next.To}, next.digest); err != nil {
			break
		}
		if f.Stage == views.Leaving {
			// A replacement that was cut off between its two marks is void once its new file has come otherwise.
			if next.Change != f.Change && (next.holdsViews() || changeName(f, next) != f.Change) {
				f.Stage, f.To = views.Held, ""
			}
			break
		}
		if next.Stage == views.Absent { // the last of its successors was undone
			f.Stage, f.To = views.Absent, ""
		}
	}
	return f, err
}

var errOvertaken = views.Errorf(views.Unavailable, "another run changed the record of this file meanwhile; try again")

func (in *Ingester) saveFile(f *fileRecord) error {
	value, err := json.Marshal(f)
	if err != nil {
		return err
	}
	swapped, err := in.store.SwapEntry(in.ctx, importedFiles(), recordPrefix+f.digest, f.stored, value)
	if err == nil && !swapped {
		return errOvertaken
	}
	return err
}

// FileStage returns the stage of a file. If it is Unknown, only the file's chunks can tell.
func (in *Ingester) FileStage(ctx context.Context, digest string) (views.Stage, error) {
	f, err := in.loadFile(ctx, views.File{Digest: digest}, "")
	if err != nil {
		return "", err
	}
	return f.Stage, nil
}

// PlanChange says what is left to do of a change, and refuses one that would miscount. It writes nothing.
func (in *Ingester) PlanChange(ctx context.Context, c views.Change) (views.Plan, error) {
	plan, _, _, err := in.planChange(ctx, c)
	return plan, err
}

func (in *Ingester) planChange(ctx context.Context, c views.Change) (plan views.Plan, old, next *fileRecord, err error) {
	if err = views.CheckID("file", c.Old.Digest+c.New.Digest); err != nil {
		return plan, nil, nil, err
	}
	if old, err = in.loadFile(ctx, c.Old, c.New.Digest); err != nil {
		return plan, nil, nil, err
	}
	if next, err = in.loadFile(ctx, c.New, c.Old.Digest); err != nil {
		return plan, nil, nil, err
	}
	switch {
	case old.Stage == views.Absent && (next.Stage != views.Arriving || next.From != old.digest):
		plan, err = in.planWithoutOld(ctx, c, old)
	case next.digest == "":
		plan, err = planUndoing(old, next)
	default:
		plan, err = planArrival(old, next, c.WithinTotals)
		if err == nil && plan.Name != "" && next.Stage != views.Arriving && !c.AllowOverlap {
			plan.Remark, err = in.checkOverlap(ctx, c)
		}
	}
	return plan, old, next, err
}

func refusal(text string) error { return views.Errorf(views.BadInput, "%s", text) }

// planArrival plans an import or, if there is an old file, a replacement.
func planArrival(old, next *fileRecord, withinTotals bool) (views.Plan, error) {
	const known = "A file with these rows was already imported, so nothing was added."
	plain, plan := old.digest == "", views.Plan{WithinTotals: withinTotals}
	for _, f := range []*fileRecord{old, next} {
		if f.holdsViews() && f.WithinTotals != withinTotals {
			return plan, views.Errorf(views.BadInput, "%s was imported %s --within-totals; to change that, take it back with --undo, and import it again",
				f.title(), map[bool]string{true: "with", false: "without"}[f.WithinTotals])
		}
	}
	switch {
	case next.Stage == views.Arriving && next.From == old.digest:
		plan.Name = next.Change
	case next.Stage == views.Held && (plain || old.digest == next.digest), old.Stage == views.Replaced && old.To == next.digest:
		plan.Remark = known
	case plain && (next.Stage == views.Replaced || next.Stage == views.Leaving && next.To != ""):
		plan.Remark = known + " Another file has replaced it since."
	case plain && next.holdsViews():
		return plan, next.busy()
	case next.holdsViews():
		return plan, refusal("the new file was already imported, by itself or in place of another, so its difference would count twice; if it counts beside the old file by mistake, take the old one back with --undo")
	case plain, old.Stage == views.Held, old.Stage == views.Leaving && old.To == next.digest:
		plan.Name = changeName(old, next)
	case old.To != "":
		return plan, refusal("the old file was already replaced by another; give the newest file that was imported as --replaces")
	default:
		return plan, old.busy()
	}
	return plan, nil
}

func planUndoing(old, none *fileRecord) (views.Plan, error) {
	plan := views.Plan{Name: changeName(old, none), WithinTotals: old.WithinTotals}
	switch {
	case old.Stage == views.Arriving && old.From == "":
		plan.Unfinished = old.Change
	case old.Stage == views.Leaving && old.To == "":
		plan.Unfinished = old.Unfinished
	case old.Stage == views.Replaced && old.To == unnamedFile:
		// Nothing can tell whether its successor still stands, and it must not stay on record for ever.
		plan.Name, plan.Remark = "", "Another file replaced this one, and holds its views. So --undo takes this one off the record, and changes no count."
	case old.Stage == views.Replaced:
		return plan, refusal("another file has replaced this one, and holds its views; give the newest file that was imported")
	case old.Stage != views.Held:
		return plan, old.busy()
	}
	return plan, nil
}

// busy refuses a change to a file that is in the middle of another.
func (f *fileRecord) busy() error {
	switch {
	case f.Stage == views.Arriving && f.From == "":
		return refusal("only part of " + f.title() + " was imported; import it again to add the rest, or take it back with --undo")
	case f.Stage == views.Leaving && f.To == "":
		return refusal("an --undo of " + f.title() + " has begun and not finished; run that one again first")
	}
	return refusal("an import with --replaces that names " + f.title() + " has begun and not finished; run that one again first")
}

func (f *fileRecord) title() string { return fmt.Sprintf("%q", cmp.Or(f.Name, "the file")) }

// BeginChange marks the files of a change, whose chunks may then be sent. It is safe to repeat.
func (in *Ingester) BeginChange(ctx context.Context, c views.Change) (views.Plan, error) {
	plan, old, next, err := in.planChange(ctx, c)
	switch {
	case err != nil:
		return plan, err
	case plan.Name != "" && plan.Name != c.Name:
		return plan, refusal("another run changed this file's record since it was checked; look at what that one did, and run this again if it is still wanted")
	case plan.Name == "" && next.digest == "" && old.Stage == views.Replaced:
		old.Stage, old.To = views.Absent, ""
		return plan, in.saveFile(old)
	case plan.Name != "" && old.holdsViews() && (next.Stage != views.Arriving || next.stored == nil):
		old.Stage, old.To, old.Change, old.Unfinished = views.Leaving, next.digest, plan.Name, plan.Unfinished
		err = in.saveFile(old)
	}
	switch {
	case err != nil || next.digest == "":
		return plan, err
	case plan.Name != "" && !next.holdsViews():
		*next = fileRecord{
			Description: c.New.Description, Stage: views.Arriving, At: in.opts.Now().UTC(), Round: next.Round,
			Change: plan.Name, From: old.digest, WithinTotals: plan.WithinTotals, digest: next.digest, stored: next.stored,
		}
	case next.stored != nil || next.To != "" || !next.holdsViews():
		return plan, nil
	} // what is left is a file from before there were records, which gets one now
	if err := in.saveSample(c.New); err != nil {
		return plan, err
	}
	return plan, in.saveFile(next)
}

// FinishChange notes that all chunks of a change have landed. It is safe to repeat.
func (in *Ingester) FinishChange(ctx context.Context, c views.Change) (bool, error) {
	// The old file comes first, since a rerun goes by the new one.
	for _, file := range []views.File{c.Old, c.New} {
		f, err := in.readFile(ctx, file, "")
		switch {
		case err != nil:
			return false, err
		case f.stored == nil || f.Change != c.Name:
			continue
		case f.Stage == views.Arriving:
			f.Stage = views.Held
		case f.Stage == views.Leaving && f.To == "":
			f.Stage, f.Round = views.Absent, f.Round+1
		case f.Stage == views.Leaving:
			f.Stage, f.Round = views.Replaced, f.Round+1
		default:
			continue
		}
		if err := in.saveFile(f); err != nil {
			return false, err
		}
	}
	return true, nil
}
