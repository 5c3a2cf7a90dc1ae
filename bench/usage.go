package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

const megabyte = 1e6

// A usage is what processes and their children have used: CPU seconds, and resident megabytes.
type usage struct {
	cpu, rss, peak float64
	pids           []int
}

func usageOf(pids ...int) (u usage, err error) {
	if len(pids) == 0 {
		return u, nil
	}
	procs, err := procfs.AllProcs()
	if err != nil {
		return u, err
	}
	for _, p := range procs {
		stat, err := p.Stat()
		if err != nil || !slices.Contains(pids, p.PID) && !slices.Contains(pids, stat.PPID) {
			continue
		}
		status, err := p.NewStatus()
		if err != nil {
			return u, err
		}
		u.cpu += stat.CPUTime()
		u.rss += float64(status.VmRSS) / megabyte
		u.peak += float64(status.VmHWM) / megabyte
		u.pids = append(u.pids, p.PID)
	}
	if u.pids == nil {
		return u, fmt.Errorf("the processes %v have ended", pids)
	}
	return u, nil
}

// A meter measures processes and their children from the time it was started.
type meter struct {
	pids   []int
	before usage
}

func startMeter(pids ...int) (meter, error) {
	before, err := usageOf(pids...)
	for _, pid := range before.pids {
		// 5 resets the peak to the present size.
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0); err != nil {
			return meter{}, err
		}
	}
	return meter{pids, before}, err
}

func (m meter) read() (usage, error) {
	u, err := usageOf(m.pids...)
	u.cpu -= m.before.cpu
	return u, err
}

// awaitIdle waits, within reason, until servers and their databases have finished what they do after a
// start or a load: warming caches, compiling and compacting.
func awaitIdle(servers ...*server) error {
	const glance, idle = 250 * time.Millisecond, 0.2 // of a core
	var pids []int
	for _, srv := range servers {
		pids = slices.Concat(pids, srv.pids(), srv.dbPids)
	}
	for waiting := during(30 * time.Second); waiting(); {
		before, err1 := usageOf(pids...)
		time.Sleep(glance)
		after, err2 := usageOf(pids...)
		if err := errors.Join(err1, err2); err != nil || after.cpu-before.cpu < idle*glance.Seconds() {
			return err
		}
	}
	return nil
}

// ownCPU returns this process's CPU seconds, without its children's.
func ownCPU() (float64, error) {
	self, err := procfs.Self()
	if err != nil {
		return 0, err
	}
	stat, err := self.Stat()
	return stat.CPUTime(), err
}

// peakUntil follows a process to its end. The peak that wait(2) reports would include its parent's.
func peakUntil(pid int, done <-chan struct{}) (peak float64) {
	process, _ := procfs.NewProc(pid)
	for {
		select {
		case <-done:
			return peak
		case <-time.After(10 * time.Millisecond):
			if status, err := process.NewStatus(); err == nil {
				peak = max(peak, float64(status.VmHWM)/megabyte)
			}
		}
	}
}
