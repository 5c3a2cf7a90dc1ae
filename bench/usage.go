package main

import (
	"fmt"
	"os"
	"time"

	"github.com/prometheus/procfs"
)

const megabyte = 1e6

// A usage is what a process and its children have used: CPU seconds, and resident megabytes.
type usage struct {
	cpu, rss, peak float64
	pids           []int
}

// usageOf returns nothing for the pid 0.
func usageOf(pid int) (u usage, err error) {
	if pid == 0 {
		return u, nil
	}
	procs, err := procfs.AllProcs()
	if err != nil {
		return u, err
	}
	for _, p := range procs {
		stat, err := p.Stat()
		if err != nil || p.PID != pid && stat.PPID != pid {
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
		return u, fmt.Errorf("process %d has ended", pid)
	}
	return u, nil
}

// A meter measures a process and its children from the time it was started.
type meter struct {
	pid    int
	before usage
}

func startMeter(pid int) (meter, error) {
	before, err := usageOf(pid)
	for _, pid := range before.pids {
		// 5 resets the peak to the present size.
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte("5"), 0); err != nil {
			return meter{}, err
		}
	}
	return meter{pid, before}, err
}

func (m meter) read() (usage, error) {
	u, err := usageOf(m.pid)
	u.cpu -= m.before.cpu
	return u, err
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
