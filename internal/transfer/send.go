package transfer

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"viewcount/views"
)

// A shipment is a file's chunks, under the name by which the server remembers them.
type shipment struct {
	*file
	name                  string
	negated, withinTotals bool
	// skip reports whether the chunk with an index is left out. It may be nil.
	skip func(index int) bool
}

func (s shipment) chunks(visit func(chunk) error) error {
	return s.cut(func(c chunk) error {
		if s.skip != nil && s.skip(c.index) {
			return nil
		}
		for i := 0; s.negated && i < len(c.rows); i++ {
			c.rows[i] = negated(c.rows[i])
		}
		return visit(c)
	})
}

// outcomes are the answers to a shipment.
type outcomes struct {
	chunks map[int]views.Outcome
	rows   map[views.Outcome]int
}

func (o *outcomes) uncounted(index int) bool { return o.chunks[index] == "" }

// send takes a step for each chunk of a shipment. After an error, it returns the outcomes so far.
func (im *Import) send(ctx context.Context, step string, s shipment) (*outcomes, error) {
	stage := map[string]string{StepProbe: "comparing", StepCancel: "stopping the import", StepWrite: "writing"}[step]
	got, done := &outcomes{map[int]views.Outcome{}, map[views.Outcome]int{}}, 0
	calls, ctx := newCalls(ctx)
	err := s.chunks(func(c chunk) error {
		calls.Go(func() error {
			question := c.of(s.name)
			question.WithinTotals, question.Run, question.Reason = s.withinTotals, im.run, im.opts.Reason
			outcome, err := im.settle(ctx, step, question)
			if err != nil {
				return err
			}
			im.mu.Lock()
			defer im.mu.Unlock()
			got.chunks[c.index], got.rows[outcome], done = outcome, got.rows[outcome]+len(c.rows), done+len(c.rows)
			im.opts.Progress(stage, done, s.rows)
			return nil
		})
		return context.Cause(ctx)
	})
	return got, cmp.Or(calls.Wait(), err)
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

func newCalls(ctx context.Context) (*errgroup.Group, context.Context) {
	calls, ctx := errgroup.WithContext(ctx)
	calls.SetLimit(parallel)
	return calls, ctx
}
