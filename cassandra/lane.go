package cassandra

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/gocql/gocql"

	"viewcount/views"
)

// A lane carries batches one at a time, and each adds 1 to the lane's receipt in the same mutation
// as its counts. A lane is used again only after a batch has landed whole, so a receipt that reaches
// Seq proves that this batch landed, and one that stands at Seq-1 that it has not yet.
type lane struct {
	Epoch views.Day  `json:"epoch"` // receipts are deleted by it
	ID    gocql.UUID `json:"id"`
	Seq   int64      `json:"seq"`
}

// forever is the epoch of receipts that are never deleted.
const forever views.Day = 1<<31 - 1

func newLane(epoch views.Day) lane {
	l := lane{Epoch: epoch, Seq: 1}
	_, _ = rand.Read(l.ID[:]) // it never fails
	l.ID[6], l.ID[8] = l.ID[6]&0x0f|0x40, l.ID[8]&0x3f|0x80
	return l
}

// A route is the partitions in which a lane's receipts advance in step: a service's totals, and one
// day of its history.
type route struct {
	service string
	day     views.Day
}

// lanes holds those that are idle. They last an hour at most, so that their receipts can be deleted.
type lanes struct {
	mu   sync.Mutex
	hour views.Hour
	idle map[route][]lane
}

const maxRoutes = 4096

// take returns a lane for the parts on these days, and a function that hands it back for reuse.
func (p *lanes) take(service string, days []views.Day, keep bool) (lane, func(lane)) {
	hour := views.SlotOf(time.Now()).Hour()
	if keep {
		return newLane(forever), func(lane) {}
	}
	if len(days) > 2 {
		return newLane(hour.Day()), func(lane) {}
	}
	r := route{service, days[len(days)-1]}
	release := func(l lane) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.hour == hour {
			p.idle[r] = append(p.idle[r], l)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.hour != hour || len(p.idle) > maxRoutes {
		p.hour, p.idle = hour, map[route][]lane{}
	}
	idle := p.idle[r]
	if len(idle) == 0 {
		return newLane(hour.Day()), release
	}
	p.idle[r] = idle[:len(idle)-1]
	return idle[len(idle)-1], release
}

// A receipt is where the fate of one mutation can be read.
type receipt struct {
	Bucket string `json:"bucket"`
	Lane   lane   `json:"lane"`
}

// A lostState is a receipt that no run of sends explains: Cassandra has lost or invented a write.
type lostState struct {
	receipt
	value int64
}

func (e lostState) Error() string {
	return fmt.Sprintf("the receipt of lane %s is %d, and should be %d or %d", e.Lane.ID, e.value, e.Lane.Seq-1, e.Lane.Seq)
}

// readReceipt returns how many batches have landed on a lane. Only at ALL does a low value mean that
// no replica has the next.
func (s *Store) readReceipt(ctx context.Context, r receipt, level gocql.Consistency) (batches int64, err error) {
	err = s.read(ctx, `SELECT batches FROM `+s.cfg.name(receiptsTable)+` WHERE bucket = ? AND epoch = ? AND lane = ?`,
		r.Bucket, int(r.Lane.Epoch), r.Lane.ID).Consistency(level).Scan(&batches)
	return batches, found(err)
}
