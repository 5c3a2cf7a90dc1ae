package batch

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"viewcount/internal/ground/fair"
)

func TestLimiterSharesItsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, finish, events := NewLimiter(2, 4), make(chan struct{}), make(chan string, 100)
		ask := func(ctx context.Context, name string) {
			ctx = fair.WithCaller(ctx, fair.Named(name[:1]))
			go func() {
				switch err := l.Do(ctx, func() error { events <- name; <-finish; return nil }); {
				case errors.Is(err, ErrBusy):
					events <- "busy:" + name
				case err != nil:
					events <- "left:" + name
				}
			}()
			synctest.Wait()
		}
		expect := func(what, want string) {
			t.Helper()
			synctest.Wait()
			var got []string
			for len(events) > 0 {
				got = append(got, <-events)
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%s: got %v, want %s", what, got, want)
			}
		}

		for _, name := range strings.Fields("a1 a2 a3 a4 a5 a6 a7") {
			ask(t.Context(), name)
		}
		expect("a client alone has all the room", "a1 a2 busy:a7")
		ask(t.Context(), "b1")
		leaving, leave := context.WithCancel(t.Context())
		ask(leaving, "c1")
		expect("newcomers take its last places in the queue", "busy:a6 busy:a5")
		leave()
		expect("a caller that leaves", "left:c1")
		finish <- struct{}{}
		expect("the next place", "b1")
		for range 4 {
			finish <- struct{}{}
			synctest.Wait()
		}
		expect("the rest", "a3 a4")
		if l.running != 0 || l.waiting != 0 || len(l.held) != 0 || len(l.queued) != 0 {
			t.Errorf("an idle limiter holds %+v", l.limiter)
		}
	})
}
