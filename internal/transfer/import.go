package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"viewcount/views"
)

// Options say how to read a file, and whom to tell. The functions are called one at a time.
type Options struct {
	Dialect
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
	Known   int // rows that an earlier run imported
	// Headerless says that the columns were taken in their standard order.
	Headerless bool
	Ignored    []string // columns
}

// An Import is a file that has passed every check. Close it to remove its temporary files.
type Import struct {
	Summary

	client *Client
	opts   Options
	sorter *sorter
	digest string

	mu     sync.Mutex
	faults int
	landed map[int]bool // by index, the chunks that need no sending
}

// Check reads the whole file and checks it against the server. It writes nothing there.
func (c *Client) Check(ctx context.Context, file io.Reader, opts Options) (*Import, error) {
	// Without retries, so that a wrong address or token fails at once.
	var terms views.Terms
	if err := c.call(ctx, StepTerms, nil, &terms); err != nil {
		return nil, err
	}
	sorter, err := newSorter()
	if err != nil {
		return nil, err
	}
	im := &Import{client: c, opts: opts, sorter: sorter, landed: map[int]bool{}}
	if err := im.check(ctx, file, terms); err != nil {
		return nil, errors.Join(err, im.Close())
	}
	return im, nil
}

// Close removes the import's temporary files.
func (im *Import) Close() error { return im.sorter.close() }

func (im *Import) check(ctx context.Context, file io.Reader, terms views.Terms) (err error) {
	if err := cmp.Or(im.read(ctx, file, terms), im.verdict()); err != nil {
		return err
	}
	if im.digest, err = im.sorter.digest(); err != nil {
		return err
	}
	if err := im.probe(ctx); err != nil {
		return err
	}
	for _, contents := range []bool{false, true} {
		if err := cmp.Or(im.checkSums(ctx, contents), im.verdict()); err != nil {
			return err
		}
	}
	return nil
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

// read sorts the file's rows, and reports each line that is wrong by itself.
func (im *Import) read(ctx context.Context, file io.Reader, terms views.Terms) error {
	r, err := newReader(file, im.opts.Dialect)
	if err != nil {
		return err
	}
	im.Headerless, im.Ignored = r.names == nil, r.ignored
	for ctx.Err() == nil {
		row, err := r.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if fault, ok := errors.AsType[*Fault](err); ok {
			im.fault(fault)
			continue
		}
		if err != nil {
			return fmt.Errorf("reading the file: %w", err)
		}
		if err := admit(row, terms); err != nil {
			im.fault(&Fault{row.line, err})
			continue
		}
		if err := im.sorter.add(byDay, row); err != nil {
			return err
		}
		switch {
		case row.At == 0:
			im.Undated++
		case row.At < terms.Earliest.Unix():
			im.Expired++
		}
		if im.Rows++; im.Rows%chunkRows == 0 {
			im.opts.Progress("reading", im.Rows, -1)
		}
	}
	return context.Cause(ctx)
}

func admit(r row, terms views.Terms) error {
	if len(terms.Services) > 0 && !slices.Contains(terms.Services, r.service) {
		return fmt.Errorf("the server does not count the service %q; check the id, or add it to the server's --services", r.service)
	}
	return terms.CheckDate(r.At)
}

// probe finds the chunks that earlier runs imported, and sorts the other rows for checkSums.
func (im *Import) probe(ctx context.Context) error {
	return im.eachChunk(ctx, "comparing", func(ctx context.Context, c chunk) error {
		var outcome views.Outcome
		err := im.client.retry(ctx, func() error { return im.settle(ctx, StepProbe, c, &outcome) })
		if err != nil {
			return err
		}
		im.mu.Lock()
		defer im.mu.Unlock()
		if outcome != "" {
			im.landed[c.index] = true
			im.Known += len(c.rows)
			return nil
		}
		for _, r := range c.rows {
			if err := im.sorter.add(byKey, r); err != nil {
				return err
			}
		}
		return nil
	})
}

// settle sends a chunk, and treats Pending as a reason to ask again: until such a chunk lands, the
// stored counts may or may not include it.
func (im *Import) settle(ctx context.Context, step string, c chunk, outcome *views.Outcome) error {
	if err := im.client.call(ctx, step, c.of(im.digest), outcome); err != nil {
		return err
	}
	if *outcome == views.Pending {
		return views.Errorf(views.OutcomeUnknown, "the store has not confirmed some rows yet; the server settles them once all its replicas are up")
	}
	return nil
}

// checkSums reports each episode, or each content, that the new rows would take past 64 bits.
func (im *Import) checkSums(ctx context.Context, contents bool) error {
	var done int
	calls, ctx := newCalls(ctx)
	err := im.sorter.sums(contents, func(tally views.Tally, sums []*sum) error {
		calls.Go(func() error {
			var stored []int64
			if err := im.client.retry(ctx, func() error { return im.client.call(ctx, StepStored, tally, &stored) }); err != nil {
				return err
			}
			if len(stored) != len(sums) {
				return im.client.stranger("with the wrong number of counts")
			}
			im.mu.Lock()
			defer im.mu.Unlock()
			for i, s := range sums {
				if fault := s.check(stored[i]); fault != nil {
					im.fault(fault)
				}
			}
			done += len(sums)
			im.opts.Progress("checking sums", done, -1)
			return nil
		})
		return context.Cause(ctx)
	})
	return cmp.Or(calls.Wait(), err)
}

// Write sends the rows that earlier runs did not import, and returns once the store has them all.
// After an error some may be there; checking and writing the same file again adds the rest.
func (im *Import) Write(ctx context.Context) error {
	return im.eachChunk(ctx, "importing", func(ctx context.Context, c chunk) error {
		if im.landed[c.index] {
			return nil
		}
		return im.client.retry(ctx, func() error { return im.settle(ctx, StepWrite, c, new(views.Outcome)) })
	})
}

func (im *Import) eachChunk(ctx context.Context, stage string, do func(context.Context, chunk) error) error {
	var done int
	calls, ctx := newCalls(ctx)
	err := im.sorter.cut(func(c chunk) error {
		calls.Go(func() error {
			if err := do(ctx, c); err != nil {
				return err
			}
			im.mu.Lock()
			defer im.mu.Unlock()
			done += len(c.rows)
			im.opts.Progress(stage, done, im.Rows)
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
