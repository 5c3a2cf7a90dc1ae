package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	"viewcount/views"
)

// shownFaults bounds what a file that is wrong in every line prints.
const shownFaults = 100

// Options say how to read a file, and whom to tell. The functions are called one at a time.
type Options struct {
	Dialect
	// Flags are those that gave the dialect, for the server to remind a later import of.
	Flags string
	// Replaces, if it has a reader, is a file that was imported before. Only the difference from it is added.
	Replaces Source
	// Undo takes the file's views back.
	Undo bool
	// WithinTotals dates views that the counts hold already.
	WithinTotals bool
	// These take what looks like a mistake: rows that seem totals of others, a file that was imported before
	// without its dates, one that shares its rows with another, and figures that end below zero.
	AllowTotals, AllowRedated, AllowOverlap, AllowNegative bool
	// Reason goes into the server's record of the import.
	Reason string

	// Fault is told of the first faults.
	Fault func(*Fault)
	// Progress is told how many rows a stage has done. The total is -1 while it is unknown.
	Progress func(stage string, done, total int)
}

// A Summary describes a checked file.
type Summary struct {
	Rows    int
	Undated int // rows without a date
	Expired int // rows dated before the retention limit, which join the totals alone
	// Known and Due are the rows that earlier runs wrote, and those that are left: of the file, or of its
	// difference from the one that it replaces.
	Known, Due int
	// Views are what the rows that are due add, and take away.
	Views views.Extent
	// Done says that earlier runs left nothing to do. Remark is the server's word on that, or on the file.
	Done   bool
	Remark string
	// Headerless says that the columns were taken in their standard order.
	Headerless bool
	Ignored    []string // columns
	// Totals are the first lines that look like totals, in a file that is not refused for them.
	Totals []int
}

// An Import is a file that has passed every check. Close it to remove its temporary files.
type Import struct {
	Summary

	client  *Client
	opts    Options
	run     string
	terms   views.Terms
	sorters []*sorter
	change  views.Change
	due     shipment
	// unfinished, if it has a name, is the import that an undoing must stop first.
	unfinished shipment

	mu        sync.Mutex
	faults    int
	belowZero bool // is one of the faults
}

// Check reads the whole file and checks it against the server. It writes nothing there.
func (c *Client) Check(ctx context.Context, source Source, opts Options) (*Import, error) {
	im := &Import{client: c, opts: opts, run: rand.Text()}
	if err := c.ask(ctx, StepTerms, nil, &im.terms); err != nil {
		return nil, err
	}
	var err error
	if im.terms.Tags, err = views.DeclareTags(im.terms.Tags...); err != nil {
		return nil, fmt.Errorf("the server's tags: %w", err)
	}
	if err := im.check(ctx, source); err != nil {
		return nil, errors.Join(err, im.Close())
	}
	return im, nil
}

// Close removes the import's temporary files.
func (im *Import) Close() (err error) {
	for _, s := range im.sorters {
		err = errors.Join(err, s.close())
	}
	return err
}

func (im *Import) check(ctx context.Context, source Source) error {
	var totals totalsSearch
	f, err := im.read(ctx, source, im.opts.Dialect, func(r row) {
		totals.see(r)
		switch {
		case r.At == 0:
			im.Undated++
		case r.At < im.terms.Earliest.Unix():
			im.Expired++
		}
	})
	if err != nil {
		return err
	}
	r := f.reader
	im.Rows, im.Headerless, im.Ignored = f.rows, r.names == nil, r.ignored()
	if im.opts.Undo { // the file may hold totals, or dates that were ignored: that is one reason to undo it
		if err := im.plan(ctx, f, &file{}); err != nil || im.Done {
			return err
		}
		return im.checkFigures(ctx, true)
	}

	var mixed error
	if !im.opts.AllowTotals && !im.opts.OnePerRow { // a log's rows are sums of nothing
		mixed, err = r.mixedPeriods(), totals.run(ctx, f.sorter, r.likeness.spelled)
	}
	if dropped := r.droppedDates(); err != nil || dropped != nil {
		return cmp.Or(err, mixed, dropped)
	}
	if im.faults == 0 {
		if err := im.compare(ctx, f); err != nil {
			return err
		}
	}
	// A file that is in the store already stays known, though it would be refused today.
	for line := range totals.found.all() {
		if !im.Done && !r.likeness.ordered {
			im.fault(&Fault{line, errTotal})
		} else if len(im.Totals) < 10 {
			im.Totals = append(im.Totals, line)
		}
	}
	switch err := errors.Join(im.verdict(), mixed); {
	case im.Done:
		return nil
	case err != nil && im.Known > 0 && im.opts.Replaces.Reader == nil:
		return fmt.Errorf("%w; an earlier run imported part of this file, so take that back with --undo before you edit it", err)
	case err != nil && im.Known > 0:
		return fmt.Errorf("%w; an earlier run imported part of this file, so finish it with --allow-totals, and then replace it with a mended copy", err)
	case err != nil:
		return err
	}
	// A file with negative rows of its own, such as an export, may mean to leave fewer views than the history has.
	return im.checkFigures(ctx, !f.subtracts)
}

// compare works out what the server still lacks of a new file.
func (im *Import) compare(ctx context.Context, next *file) (err error) {
	old := &file{}
	switch {
	case im.opts.WithinTotals && !next.reader.dated:
		return errors.New("--within-totals dates views, and no row has a date; name their column with --column at=HEADER")
	case im.opts.Replaces.Reader != nil && next.rows == 0:
		return errors.New("the file has no rows, so it would take away all that the old one added; if that is meant, give the old one with --undo")
	case im.opts.Replaces.Reader != nil:
		if old, err = im.readOld(ctx, next.reader.index[colAt] >= 0); err != nil {
			return fmt.Errorf("in the file given as --replaces: %w", err)
		}
	}
	return im.plan(ctx, old, next)
}

// readOld returns the old file as it was imported. It may hold totals, or dates that were ignored: to
// mend those is one reason to replace it.
func (im *Import) readOld(ctx context.Context, newHasDates bool) (*file, error) {
	dialect := im.opts.Dialect
	dialect.datesOptional = true
	old, err := im.read(ctx, im.opts.Replaces, dialect, func(row) {})
	switch err = cmp.Or(err, im.verdict()); {
	case err != nil:
		return nil, err
	case old.rows == 0:
		return &file{}, nil // the new file is its own difference
	case old.reader.dated && !newHasDates:
		return nil, errors.New("it has dates and the new file has no column for them, so its history would be lost; export the new one with --history")
	}
	if err := im.locate(ctx, old); err != nil || !im.mayBeRedated(old) {
		return old, err
	}
	if other, err := im.edited(ctx, old, undated); err != nil || other.Stage != views.Absent {
		return other, err
	}
	return old, nil
}

// mayBeRedated reports whether a file may be in the store from a run that ignored its dates.
func (im *Import) mayBeRedated(f *file) bool {
	return f.Stage == views.Absent && f.reader.dated && im.opts.Columns[colAt] != ""
}

// checkTwins refuses a change whose files are in the store in another form too.
func (im *Import) checkTwins(ctx context.Context, old, next *file) error {
	switch {
	case old.rows == 0 && im.mayBeRedated(next) && !im.opts.AllowRedated && !im.opts.WithinTotals:
		if twin, err := im.edited(ctx, next, undated); err != nil || twin.Stage == views.Absent || twin.Stage == views.Replaced {
			return err
		}
		return fmt.Errorf("these rows were imported before without the dates in %q. If that was this file, give it as --replaces too, "+
			"which dates its views and adds none. If it was another file with the same counts, pass --allow-redated", im.opts.Columns[colAt])
	case old.Stage == views.Held && !old.subtracts && !im.opts.AllowOverlap:
		if twin, err := im.edited(ctx, old, negated); err != nil || twin.Stage == views.Absent || twin.Stage == views.Replaced || twin.Digest == old.Digest {
			return err
		}
		return fmt.Errorf("the rows of %q were also imported with their counts negated, so its views would be taken back twice. "+
			"Give that negated file with --undo first. If it took away other views, pass --allow-overlap", old.Name)
	}
	return nil
}

// plan finds the chunks that are due to put next in the place of old.
func (im *Import) plan(ctx context.Context, old, next *file) (err error) {
	if err := im.verdict(); err != nil {
		return err
	}
	if im.Done = old.rows+next.rows == 0; im.Done {
		im.Remark = "The file has no rows, so nothing changed."
		return nil
	}
	for _, f := range []*file{old, next} {
		if f.rows > 0 && f.Stage == views.Unknown && err == nil {
			err = im.locate(ctx, f)
		}
	}
	if err == nil {
		err = im.checkTwins(ctx, old, next)
	}
	var plan views.Plan
	im.change = views.Change{Old: old.File, New: next.File, WithinTotals: im.opts.WithinTotals, AllowOverlap: im.opts.AllowOverlap}
	if err == nil {
		err = im.client.ask(ctx, StepPlan, im.change, &plan)
	}
	if im.change.Name, im.Done, im.Remark = plan.Name, plan.Name == "", plan.Remark; err != nil || im.Done {
		return err
	}

	im.due = shipment{file: next, name: plan.Name, withinTotals: plan.WithinTotals}
	im.unfinished = shipment{file: old, name: plan.Unfinished, withinTotals: plan.WithinTotals}
	switch {
	case next.rows == 0:
		im.due.file, im.due.negated = old, true
	case old.rows > 0:
		im.due.file, err = im.difference(ctx, old, next)
	}
	if err == nil {
		err = im.skipUncounted(ctx, StepProbe)
	}
	known := next.unknown
	if err == nil && (known == nil || plan.Name != next.Digest) {
		known, err = im.send(ctx, StepProbe, im.due)
	}
	if err != nil {
		return err
	}
	im.Known, im.Due = known.rows[views.AlreadyApplied], known.rows[""]
	im.due.skip = func(index int) bool { outcome, asked := known.chunks[index]; return outcome != "" || !asked }
	return nil
}

// skipUncounted confines an undoing to the chunks of an unfinished import that have counted.
func (im *Import) skipUncounted(ctx context.Context, step string) error {
	if im.unfinished.name == "" {
		return nil
	}
	got, err := im.send(ctx, step, im.unfinished)
	im.due.skip = got.uncounted
	return err
}

// Write sends the rows that are due, and returns once the store has them all. It says how many this run wrote:
// the others are those of a run beside it. After an error some may be there, and another run writes the rest.
func (im *Import) Write(ctx context.Context) (made int, err error) {
	if im.Rows == 0 {
		return 0, nil
	}
	// Even with nothing left to write, this puts a file on record that was imported before there were records.
	var plan views.Plan
	if err := im.client.ask(ctx, StepBegin, im.change, &plan); err != nil || plan.Name == "" {
		return 0, err
	}
	if err := im.skipUncounted(ctx, StepCancel); err != nil {
		return 0, err
	}
	got, err := im.send(ctx, StepWrite, im.due)
	if err == nil {
		err = im.client.ask(ctx, StepFinish, im.change, new(bool))
	}
	return got.rows[views.Counted], err
}

func (im *Import) fault(f *Fault) {
	if im.faults++; im.faults <= shownFaults {
		im.opts.Fault(f)
	}
}

func (im *Import) verdict() error {
	switch {
	case im.faults == 0:
		return nil
	case im.faults == 1:
		return errors.New("1 line has a fault")
	case im.faults > shownFaults:
		return fmt.Errorf("%d lines have faults, of which the first %d are shown", im.faults, shownFaults)
	}
	return fmt.Errorf("%d lines have faults", im.faults)
}
