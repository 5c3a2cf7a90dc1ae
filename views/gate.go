package views

import "context"

var errTooSlow = Errorf(Unavailable, "the store did not answer in time; try again")

// A gate bounds the costly reads that run at once, and those that wait to.
type gate struct {
	running, admitted chan struct{}
}

func newGate(running, waiting int) gate {
	return gate{make(chan struct{}, running), make(chan struct{}, running+waiting)}
}

// pass runs read when there is room, or refuses at once if too many wait already.
func (g gate) pass(ctx context.Context, read func() error) error {
	select {
	case g.admitted <- struct{}{}:
		defer func() { <-g.admitted }()
	default:
		return errBusy
	}
	select {
	case g.running <- struct{}{}:
		defer func() { <-g.running }()
		return read()
	case <-ctx.Done():
		return errTooSlow
	}
}
