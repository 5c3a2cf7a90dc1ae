package transfer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"

	"golang.org/x/sync/errgroup"

	"viewcount/views"
)

// Options say how to read a file, and whom to tell. The functions are called one at a time.
type Options struct {
	Dialect
	// Replaces is a file that was imported before. Only the difference from it is added.
	Replaces io.Reader
	// AllowTotals takes rows that look like totals of other rows.
	AllowTotals bool
	// AllowRedated takes a file whose rows were imported before without their dates.
	AllowRedated bool
	// Reason goes into the server's record of the import.
	Reason string

	// Fault is told of each fault.
	Fault func(*Fault)
	// Progress is told how many rows a stage has done. The total is -1 while it is unknown.
	Progress func(stage string, done, total int)
}

// A Summary describes a checked file.
type Summary struct {
	Rows    int
	Undated int // rows without a date
	Expired int // rows dated before the retention limit, which join the totals alone
	// Changes are the rows to write: those of the file, or of its difference from the one it replaces.
	Changes int
	Known   int // changes that an earlier run made
	// Done says that an earlier run left nothing to do.
	Done bool
	// Headerless says that the columns were taken in their standard order.
	Headerless bool
	Ignored    []string // columns
	// Totals are the first lines that look like totals, in a file that is not refused for them.
	Totals []int
}

// An Import is a file that has passed every check. Close it to remove its temporary files.
type Import struct {
	Summary

	client      *Client
	opts        Options
	terms       views.Terms
	sorters     []*sorter
	changes     *file
	replacement *views.Replacement

	mu     sync.Mutex
	faults int
}

// Check reads the whole file and checks it against the server. It writes nothing there.
func (c *Client) Check(ctx context.Context, text io.Reader, opts Options) (*Import, error) {
	im := &Import{client: c, opts: opts}
	if err := c.ask(ctx, StepTerms, nil, &im.terms); err != nil {
		return nil, err
	}
	if err := im.check(ctx, text); err != nil {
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

func (im *Import) check(ctx context.Context, text io.Reader) error {
	r, err := newReader(text, im.opts.Dialect)
	if err != nil {
		return err
	}
	var totals totalsSearch
	f, err := im.read(ctx, r, func(row row) {
		totals.see(row)
		switch {
		case row.At == 0:
			im.Undated++
		case row.At < im.terms.Earliest.Unix():
			im.Expired++
		}
	})
	if err == nil {
		err = r.droppedDates()
	}
	if err == nil && !im.opts.AllowTotals {
		err = totals.run(ctx, f.sorter, r.likeness.spelled)
	}
	if err != nil {
		return err
	}
	im.Rows, im.Headerless, im.Ignored, im.changes = f.rows, r.names == nil, r.ignored(), f

	if im.faults == 0 {
		if err := im.compare(ctx, r); err != nil {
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
	if err := im.verdict(); err != nil && im.Known > 0 {
		return fmt.Errorf("%w; an earlier run imported part of this file, so finish it with --allow-totals, and then import the mended file with --replaces", err)
	}
	if err := im.verdict(); err != nil || im.Done {
		return err
	}
	return im.checkHeadroom(ctx)
}

// compare works out what the server still lacks of the file that r has read.
func (im *Import) compare(ctx context.Context, r *reader) error {
	if im.opts.Replaces != nil {
		if err := im.planReplacement(ctx, r); err != nil || im.Done {
			return err
		}
	}
	if err := im.probe(ctx, im.changes, im.replacement != nil); err != nil {
		return err
	}
	im.Changes, im.Known = im.changes.rows, im.changes.known
	if im.replacement != nil {
		return nil
	}
	im.Done = im.Rows > 0 && im.Known == im.Rows
	if im.Known == 0 && r.dated && im.opts.Columns[colAt] != "" && !im.opts.AllowRedated {
		return im.checkRedated(ctx)
	}
	return nil
}

// checkRedated refuses a file that may be in the store already, from a run that ignored its dates.
func (im *Import) checkRedated(ctx context.Context) error {
	undated, err := im.withoutDates(ctx, im.changes)
	if err != nil {
		return err
	}
	if err := im.probe(ctx, undated, false); err != nil || undated.known == 0 {
		return err
	}
	var replaced bool
	if err := im.client.ask(ctx, StepReplaced, undated.digest, &replaced); err != nil || replaced {
		return err
	}
	return fmt.Errorf("these rows were imported before without the dates in %q. If that was this file, give it as --replaces too, "+
		"which dates its views and adds none. If it was another file with the same counts, pass --allow-redated", im.opts.Columns[colAt])
}

func (im *Import) fault(f *Fault) {
	im.faults++
	im.opts.Fault(f)
}

func (im *Import) verdict() error {
	switch im.faults {
	case 0:
		return nil
	case 1:
		return errors.New("1 line has a fault")
	}
	return fmt.Errorf("%d lines have faults", im.faults)
}

// probe finds the chunks of f that earlier runs imported.
func (im *Import) probe(ctx context.Context, f *file, replacing bool) error {
	return im.eachChunk(ctx, "comparing", f, func(ctx context.Context, c chunk) error {
		question := c.of(f.digest)
		question.Replacing = replacing
		outcome, err := im.settle(ctx, StepProbe, question)
		if outcome != "" && err == nil {
			im.mu.Lock()
			defer im.mu.Unlock()
			f.landed[c.index] = true
			f.known += len(c.rows)
		}
		return err
	})
}

// settle sends a chunk until its outcome is final. Pending is not: until such a chunk lands, the
// stored counts may or may not include it.
func (im *Import) settle(ctx context.Context, step string, c views.Chunk) (outcome views.Outcome, err error) {
	err = im.client.retry(ctx, func() error {
		err := im.client.call(ctx, step, c, &outcome)
		c.Resent = true
		if err == nil && outcome == views.Pending {
			return views.Errorf(views.OutcomeUnknown, "the store has not confirmed some rows yet; the server settles them once all its replicas are up")
		}
		return err
	})
	return outcome, err
}

// Write sends the changes that earlier runs did not make, and returns once the store has them all. It
// says how many this run made: the others are those of a run beside it. After an error some may be
// there; checking and writing the same file again adds the rest.
func (im *Import) Write(ctx context.Context) (made int, err error) {
	if im.replacement != nil {
		if err := im.client.ask(ctx, StepBegin, im.replacement, new(views.Stage)); err != nil {
			return 0, err
		}
	}
	run := rand.Text()
	err = im.eachChunk(ctx, "importing", im.changes, func(ctx context.Context, c chunk) error {
		if im.changes.landed[c.index] {
			return nil
		}
		write := c.of(im.changes.digest)
		write.Replacing, write.Run, write.Reason = im.replacement != nil, run, im.opts.Reason
		outcome, err := im.settle(ctx, StepWrite, write)
		if outcome == views.Counted && err == nil {
			im.mu.Lock()
			defer im.mu.Unlock()
			made += len(c.rows)
		}
		return err
	})
	if err == nil && im.replacement != nil {
		err = im.client.ask(ctx, StepFinish, im.replacement, new(views.Stage))
	}
	return made, err
}

func (im *Import) eachChunk(ctx context.Context, stage string, f *file, do func(context.Context, chunk) error) error {
	var done int
	calls, ctx := newCalls(ctx)
	err := f.cut(func(c chunk) error {
		calls.Go(func() error {
			if err := do(ctx, c); err != nil {
				return err
			}
			im.mu.Lock()
			defer im.mu.Unlock()
			done += len(c.rows)
			im.opts.Progress(stage, done, f.rows)
			return nil
		})
		return context.Cause(ctx)
	})
	return cmp.Or(calls.Wait(), err)
}

func newCalls(ctx context.Context) (*errgroup.Group, context.Context) {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(parallel)
	return calls, ctx
}
