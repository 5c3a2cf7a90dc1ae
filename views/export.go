package views

import (
	"context"
	"slices"
)

const (
	// exportPage is how many totals an export holds at a time. Each page reads every day of history
	// once, so pages are large.
	exportPage = 20_000
	// exportFrame is the most rows that it hands over at a time.
	exportFrame = 1000
)

// A Frame is some rows of an export.
type Frame struct {
	Service string
	Rows    []Row
}

// Export emits the totals of one service, or of all if service is "". With history, an episode has
// a row for each slot and an undated one for the remainder, so its rows still add up to its total.
// It is no snapshot: each total is as it stood at some moment of the call.
// emit must not keep the frame's rows.
func (c *Counter) Export(ctx context.Context, service string, history bool, emit func(Frame) error) error {
	services := []string{service}
	if service == "" {
		var err error
		if services, err = c.store.Services(ctx); err != nil {
			return c.readFailed(err)
		}
		slices.Sort(services)
	} else if err := CheckID("service", service); err != nil {
		return err
	}

	// A store's yield cannot fail, so a failed emit stops the read through its context.
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for _, service := range services {
		frame := Frame{Service: service}
		flush := func() {
			if len(frame.Rows) > 0 && ctx.Err() == nil {
				if err := emit(frame); err != nil {
					stop(err)
				}
			}
			frame.Rows = frame.Rows[:0]
		}
		err := c.exportService(ctx, service, history, func(r Row) {
			if frame.Rows = append(frame.Rows, r); len(frame.Rows) == exportFrame {
				flush()
			}
		})
		if err == nil {
			flush()
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *Counter) exportService(ctx context.Context, service string, history bool, yield func(Row)) error {
	for after := (Key{}); ctx.Err() == nil; {
		page, err := c.Scan(ctx, service, "", after, exportPage)
		if err != nil || len(page) == 0 {
			return err
		}
		var dated map[Key]int64
		if history {
			if dated, err = c.exportHistory(ctx, service, page, yield); err != nil {
				return err
			}
		}
		for _, count := range page {
			if sum, ok := dated[count.Key]; !ok || sum != count.Views {
				yield(Row{Key: count.Key, Views: count.Views - sum})
			}
		}
		if after = page[len(page)-1].Key; len(page) < exportPage || after == (Key{}) {
			break
		}
	}
	return nil
}

// exportHistory yields the history of a page's episodes, and returns the sum of each that has any.
func (c *Counter) exportHistory(ctx context.Context, service string, page []Count, yield func(Row)) (map[Key]int64, error) {
	first, err := c.retained(ctx)
	if err != nil {
		return nil, err
	}
	dated := map[Key]int64{}
	span := Span{Low: page[len(page)-1].Key, High: page[0].Key}
	end := SlotOf(c.now().Add(clockSkew)).Hour() + 1
	err = c.store.History(ctx, service, span, first.Hour(), end, func(k Key, h Hour, quarters Quarters) {
		// An episode first viewed since the scan has no total in this export.
		if _, ok := slices.BinarySearchFunc(page, k, func(c Count, k Key) int { return k.Compare(c.Key) }); !ok {
			return
		}
		for q, views := range quarters {
			if views != 0 {
				dated[k] += views
				yield(Row{k, views, h.Slot(q).Time().Unix()})
			}
		}
	})
	return dated, c.readFailed(err)
}
