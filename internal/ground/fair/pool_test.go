package fair

import (
	"errors"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"
)

func TestAPoolGivesEachClientAShare(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errOverShare := errors.New("no room")
		p := NewPool(100, 40, errOverShare)
		take := func(who byte, n int, wantErr error, wantWait time.Duration) Hold {
			t.Helper()
			start := time.Now()
			h, err := p.Take(t.Context(), At(netip.AddrFrom4([4]byte{203, 0, 113, who}), 0), n, time.Second)
			if waited := time.Since(start); !errors.Is(err, wantErr) || waited != wantWait {
				t.Errorf("client %d, for %d bytes: got %v after %v, want %v after %v", who, n, err, waited, wantErr, wantWait)
			}
			return h
		}
		first := take(1, 70, nil, 0) // more than a share runs alone, and leaves the others less
		take(1, 1, errOverShare, time.Second)
		take(2, 31, errOverShare, time.Second)
		first.Shrink(40)
		take(1, 1, errOverShare, time.Second)
		second := take(2, 40, nil, 0)
		take(3, 21, errOverShare, time.Second)

		time.AfterFunc(time.Millisecond, func() { second.Shrink(20) })
		third := take(3, 40, nil, time.Millisecond)
		synctest.Wait()
		for _, h := range []*Hold{&first, &second, &third, &third} {
			h.Release()
		}
		if len(p.clients) > 0 || !p.all.TryAcquire(100) {
			t.Errorf("an idle pool has bytes taken, or remembers %d clients", len(p.clients))
		}
	})
}
