package settle

import (
	"sync"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/views"
)

// lanes holds those that are idle, by route. They last an hour at most, so that their receipts can be deleted.
type lanes struct {
	mu   sync.Mutex
	hour views.Hour
	idle map[route][]layout.Lane
}

// A route is the partitions in which a lane's receipts advance in step: a shard's counts, and one day
// of its history. Writes to any other set of partitions each get a new lane.
type route [2]string

const maxRoutes = 1 << 16

// newLane dates its receipts a day ahead, so that they outlast the longest key under any release's sweep.
func newLane(now time.Time) layout.Lane { return layout.NewLane(views.DayOf(now) + 1) }

// take returns a lane for a write to these partitions, and a function that hands it back for reuse.
func (p *lanes) take(partitions []layout.Partition, now time.Time) (layout.Lane, func(layout.Lane)) {
	if len(partitions) > len(route{}) {
		return newLane(now), func(layout.Lane) {}
	}
	hour, r := views.SlotOf(now).Hour(), route{partitions[0].Key, partitions[len(partitions)-1].Key}
	release := func(l layout.Lane) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.hour == hour {
			p.idle[r] = append(p.idle[r], l)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hour != hour || len(p.idle) > maxRoutes {
		p.hour, p.idle = hour, map[route][]layout.Lane{}
	}
	idle := p.idle[r]
	if len(idle) == 0 {
		return newLane(now), release
	}
	p.idle[r] = idle[:len(idle)-1]
	return idle[len(idle)-1], release
}
