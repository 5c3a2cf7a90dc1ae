package settle

// A turnstile is a lock that is held across I/O. It is a channel, which a simulated clock can wait on.
type turnstile chan struct{}

func newTurnstile() turnstile { return make(turnstile, 1) }

func (t turnstile) lock() (unlock func()) {
	t <- struct{}{}
	return func() { <-t }
}
