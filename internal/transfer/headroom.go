package transfer

import (
	"cmp"
	"context"
	"math"
	"slices"

	"viewcount/views"
)

// growthRows is how many of a service's largest rows are weighed one by one. Their ids fit a request.
const growthRows = 200

// checkHeadroom asks whether each service has room for the whole file. The server guards its headroom at each
// chunk, and would stop part way.
func (im *Import) checkHeadroom(ctx context.Context) error {
	var growth views.Growth
	var largest []row
	ask := func() error {
		size := growth.Rest
		for _, r := range largest {
			size.Add(float64(r.Views))
			growth.Rows = append(growth.Rows, r.Row)
		}
		if size.Up+size.Down < views.OrdinaryViews {
			return nil
		}
		err := im.client.ask(ctx, StepFits, growth, new(bool))
		if views.CodeOf(err) == views.BadInput {
			im.fault(&Fault{largest[0].line, err})
			return nil
		}
		return err
	}
	err := im.due.chunks(func(c chunk) (err error) {
		if service := c.rows[0].service; service != growth.Service {
			err = ask()
			growth, largest = views.Growth{Service: service}, nil
		}
		largest = append(largest, c.rows...)
		slices.SortFunc(largest, func(a, b row) int { return cmp.Compare(math.Abs(float64(b.Views)), math.Abs(float64(a.Views))) })
		for ; len(largest) > growthRows; largest = largest[:len(largest)-1] {
			growth.Rest.Add(float64(largest[len(largest)-1].Views))
		}
		return err
	})
	if err != nil {
		return err
	}
	return ask()
}
