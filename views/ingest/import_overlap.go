package ingest

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"viewcount/views"
)

// eachFile visits the record of every file that holds views, but for those of the change.
func (in *Ingester) eachFile(ctx context.Context, c views.Change, visit func(*fileRecord) error) error {
	return views.EachEntry(views.Everywhere(ctx), in.store, importedFiles(), recordPrefix, recordPrefix+"\xff", 1000, func(e views.Entry) error {
		f := &fileRecord{digest: e.Key[len(recordPrefix):]}
		if err := json.Unmarshal(e.Value, f); err != nil || !f.holdsViews() || f.digest == c.Old.Digest || f.digest == c.New.Digest {
			return err
		}
		return visit(f)
	})
}

// origin names an import as its author would remember it.
func (f *fileRecord) origin() string {
	text := f.title() + ", imported"
	if !f.At.IsZero() {
		text += " at " + f.At.Format(time.RFC3339)
	}
	if f.Flags == "" {
		return text + " with no flags for reading it"
	}
	return text + " with " + f.Flags
}

// checkOverlap refuses a new file that has the views of another. Its remark is of an overlap that no row can show.
func (in *Ingester) checkOverlap(ctx context.Context, c views.Change) (remark string, err error) {
	const otherViews = "If they are other views, pass --allow-overlap"
	next := c.New
	err = in.eachFile(ctx, c, func(f *fileRecord) error {
		if f.Last == 0 && next.FirstDated != 0 && next.FirstDated < f.At.Unix() && !c.WithinTotals && c.Old.Digest == "" {
			remark = fmt.Sprintf("If the undated totals of %s already hold these views, this file needs --within-totals. Once it is imported, --undo comes first.", f.title())
		}
		if f.Text == next.Text {
			return refusal("this is " + f.origin() + ", so its views would count twice. To read it in another way, first take it back with --undo and those flags. " + otherViews)
		}
		if f.Last < next.First || next.Last < f.First {
			return nil
		}
		values, err := in.store.GetEntries(ctx, importedFiles(), []string{samplePrefix + f.digest})
		if err != nil || values[0] == nil {
			return err
		}
		var sample []uint32
		if err := json.Unmarshal(values[0], &sample); err != nil || !shareMost(sample, next.Sample, c.Old.Sample) {
			return err
		}
		return refusal("the file shares many rows with " + f.origin() + ", and they would count twice. If it is to stand for all of that file, give that one as --replaces. " +
			"If it only adds to it, delete the rows that both have. " + otherViews)
	})
	return remark, err
}

// shareMost reports whether half or more of either file's rows are in the other. Those that a replaced file had
// too are not added again, and so are not shared.
func shareMost(a, b, replaced []uint32) bool {
	// Up to the end of a full sample, all have every row of their files.
	end := uint32(math.MaxUint32)
	for _, sample := range [][]uint32{a, b, replaced} {
		if len(sample) >= views.SampleSize {
			end = min(end, sample[len(sample)-1])
		}
	}
	beyond := func(hash uint32) bool { return hash > end }
	a, b = slices.DeleteFunc(slices.Clone(a), beyond), slices.DeleteFunc(slices.Clone(b), beyond)
	shared := 0
	for _, hash := range a {
		_, inB := slices.BinarySearch(b, hash)
		if _, kept := slices.BinarySearch(replaced, hash); inB && !kept {
			shared++
		}
	}
	return shared > 0 && 2*shared >= min(len(a), len(b))
}

func (in *Ingester) saveSample(f views.File) error {
	value, _ := json.Marshal(f.Sample) // numbers always encode
	return in.store.PutEntries(views.Everywhere(in.ctx), importedFiles(), []views.Entry{{Key: samplePrefix + f.Digest, Value: value}})
}

// planWithoutOld answers a change whose old file is not on record.
func (in *Ingester) planWithoutOld(ctx context.Context, c views.Change, old *fileRecord) (views.Plan, error) {
	hint := ""
	err := in.eachFile(ctx, c, func(f *fileRecord) error {
		if f.Text == c.Old.Text {
			hint = " It is on record as " + f.origin() + "."
		}
		return nil
	})
	switch {
	case err != nil:
		return views.Plan{}, err
	case old.Round == 0:
		return views.Plan{}, refusal(fmt.Sprintf("%q was never imported into this store, as it reads with these flags; give the very file that was, with the flags that it had.%s", c.Old.Name, hint))
	case c.New.Digest != "":
		return views.Plan{}, refusal(old.title() + " was taken back with --undo, as it reads with these flags, so there is nothing to replace." + hint)
	}
	return views.Plan{Remark: "A file with these rows was already undone, so nothing was taken back." + hint}, nil
}
