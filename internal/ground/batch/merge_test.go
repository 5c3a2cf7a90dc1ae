package batch

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// slowMerger takes this long over each batch, and reports when each left and what it held.
func slowMerger(takes time.Duration) (*Merger[string, int], chan string) {
	start, log := time.Now(), make(chan string, 1000)
	return NewMerger(func(queue string, items []int) {
		log <- fmt.Sprint(time.Since(start), " ", queue, items)
		time.Sleep(takes)
	}), log
}

func expectBatches(t *testing.T, m *Merger[string, int], log chan string, want ...string) {
	t.Helper()
	m.Close()
	close(log)
	var got []string
	for line := range log {
		got = append(got, line)
	}
	if fmt.Sprint(got) != fmt.Sprint(want) || m.Depth() != 0 || len(m.queues) != 0 {
		t.Errorf("got %q, want %q; %v left in %d queues", got, want, m.Depth(), len(m.queues))
	}
}

func join(t *testing.T, m *Merger[string, int], queue string, items ...int) {
	for _, item := range items {
		if _, err := m.Join(queue, item, 1, 3); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
	}
}

func TestWhatArrivesDuringAFlightLeavesTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, log := slowMerger(time.Millisecond)
		join(t, m, "a", 1, 2, 3)
		join(t, m, "b", 4)
		expectBatches(t, m, log, "0s a[1]", "0s b[4]", "1ms a[2 3]")
	})
}

func TestWhatIsReadyTogetherLeavesTogetherOnOneCore(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const callers = 1000
	var batches atomic.Int32
	m := NewMerger(func(string, []int) { batches.Add(1) })
	var all sync.WaitGroup
	for i := range callers {
		all.Go(func() {
			if done, err := m.Join("a", i, 1, callers); err == nil {
				<-done
			}
		})
	}
	if all.Wait(); batches.Load() > callers/4 {
		t.Errorf("%d callers took %d batches", callers, batches.Load())
	}
}

func TestAStalledFlightDoesNotHoldUpTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, log := slowMerger(time.Minute)
		join(t, m, "a", 1, 2, 3, 4, 5)
		expectBatches(t, m, log, "0s a[1]", "0s a[2 3 4]", "25ms a[5]")
	})
}

func TestAFullOrClosedQueueRefusesAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := slowMerger(time.Minute)
		start, taken := time.Now(), 0
		var last <-chan struct{}
		for {
			done, err := m.Join("a", 0, 1, 1)
			if errors.Is(err, ErrBusy) {
				break
			}
			last, taken = done, taken+1
		}
		if _, err := m.Join("b", 0, maxDepth, 1); !errors.Is(err, ErrBusy) || taken != maxRunning+maxWaiting || time.Since(start) != 0 {
			t.Errorf("took %d in %s, and then a heavy item got %v", taken, time.Since(start), err)
		}
		m.Close()
		select {
		case <-last:
		default:
			t.Error("close returned before the last batch had run")
		}
		if _, err := m.Join("a", 0, 1, 1); !errors.Is(err, ErrClosing) {
			t.Errorf("after close, got %v", err)
		}
	})
}

func TestASlowQueueTakesOnlyASecondOfWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, _ := slowMerger(2 * time.Second)
		join(t, m, "a", 1)
		time.Sleep(time.Second)
		join(t, m, "a", 2)
		time.Sleep(1500 * time.Millisecond)

		// One flight has shown the pace and one is out. Eight clear four batches a second.
		taken := 0
		for ; ; taken++ {
			if _, err := m.Join("a", 0, 1, 1); err != nil {
				break
			}
		}
		if waiting := taken - (maxRunning - 1); waiting != 5 {
			t.Errorf("%d batches wait, want the four that leave within a second and the one behind them", waiting)
		}
		m.Close()
	})
}
