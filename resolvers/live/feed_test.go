package live

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"testing/synctest"

	"viewcount/views/access"
)

func TestFeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var value int64
		var failure error
		var reads, events int
		f := &feed[string, string]{
			seats: new(seats),
			read: func(context.Context, string, []string) ([]int64, error) {
				reads++
				return []int64{value}, failure
			},
			event: func(_, _ string, value int64, err error) string {
				events++
				return fmt.Sprint(value, err)
			},
		}
		ctx, leave := context.WithCancel(t.Context())
		follow := func() <-chan string {
			c, err := f.follow(ctx, "s", "k")
			if err != nil {
				t.Fatal(err)
			}
			return c
		}
		expect := func(what string, c <-chan string, want string) {
			t.Helper()
			got := "nothing"
			if len(c) > 0 {
				got = <-c
			}
			if got != want {
				t.Errorf("%s: got %s, want %s", what, got, want)
			}
		}

		quick, slow := follow(), follow()
		for range 1000 {
			follow()
		}
		for value = range 3 {
			f.poll(ctx)
			expect("each change", quick, fmt.Sprint(value, nil))
		}
		expect("a slow subscriber", slow, "2 <nil>")
		if reads != 3 || events != 3 {
			t.Errorf("three polls made %d reads and %d events", reads, events)
		}

		late := follow()
		f.poll(ctx)
		expect("no change", quick, "nothing")
		expect("a new subscriber", late, "2 <nil>")

		failure = errors.New("down")
		f.poll(ctx)
		expect("an outage", quick, "0 down")
		f.poll(ctx)
		expect("more of the outage", quick, "nothing")
		failure, value = nil, 0
		f.poll(ctx)
		expect("its end", quick, "0 <nil>")

		leave()
		synctest.Wait()
		reads = 0
		if f.poll(t.Context()); reads != 0 || f.seats.total != 0 {
			t.Errorf("with everyone gone there were %d reads and %d subscribers", reads, f.seats.total)
		}
	})
}

func TestOneClientCannotHoldEverySeat(t *testing.T) {
	for what, topic := range map[int]func(int) int{maxTopics: func(i int) int { return i }, maxSubscriptions: func(int) int { return 0 }} {
		f := &feed[int, int]{seats: new(seats)}
		next := 0
		admitted := func(host byte) (n int) {
			ctx := access.WithCaller(t.Context(), access.Caller{Addr: netip.AddrFrom4([4]byte{192, 0, 2, host})})
			for ; ; n++ {
				next++
				if _, err := f.follow(ctx, "s", topic(next)); err != nil {
					return n
				}
			}
		}
		if first, second := admitted(1), admitted(2); first != what || second != smallShare {
			t.Errorf("of %d seats, the first client took %d and the next %d", what, first, second)
		}
		for host := byte(3); admitted(host) > 0; {
			host++
		}
		if f.seats.total != what+reserve {
			t.Errorf("of %d seats and the reserve, all clients took %d", what, f.seats.total)
		}
	}
}
