package settle

import (
	"slices"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/views"
)

// Progress lists every time that a write's mutations were sent. It is stored beside the write's record,
// and changes only by compare-and-set. A send is listed before it is made, so none goes unaccounted for.
// The goal for each mutation is that the signs of its landed sends add up to 1.
type Progress struct {
	Sends []Send `json:"sends"`
	// Settled is when the goal was last reached, and zero while it is not.
	Settled time.Time `json:"settled,omitzero"`
	// Certified is when the claim of the write's key came to say that the write counts.
	Certified time.Time `json:"certified,omitzero"`
}

// A Receipt is where the fate of one send can be read.
type Receipt struct {
	Partition string      `json:"bucket"`
	Lane      layout.Lane `json:"lane"`
}

// A Send is one try at adding a mutation, or at taking it away.
type Send struct {
	Receipt
	Day    views.Day `json:"day"`
	Sign   int64     `json:"sign"`
	Due    time.Time `json:"due"` // it is waited for until then
	Landed bool      `json:"landed,omitempty"`
}

// Net is how many times a partition's mutation is known to be counted.
func (p Progress) Net(partition string) (net int64) {
	for _, s := range p.Sends {
		if s.Partition == partition && s.Landed {
			net += s.Sign
		}
	}
	return net
}

// doubles returns how many sends have landed if any mutation has landed more than once, and otherwise 0.
func (p Progress) doubles() int {
	landed, partitions := 0, map[string]bool{}
	for _, s := range p.Sends {
		if s.Landed {
			landed, partitions[s.Partition] = landed+1, true
		}
	}
	if landed == len(partitions) {
		return 0
	}
	return landed
}

// tries returns how often a mutation was sent, and whether one of those sends is still waited for.
func (p Progress) tries(partition string, now time.Time) (n int, waiting bool) {
	for _, s := range p.Sends {
		if s.Partition == partition {
			n++
			waiting = waiting || !s.Landed && now.Before(s.Due)
		}
	}
	return n, waiting
}

func (p Progress) clone() Progress {
	p.Sends = slices.Clone(p.Sends)
	return p
}
