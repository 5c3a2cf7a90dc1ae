package settle

import (
	"errors"

	"viewcount/views"
)

// A Delivery is what the sender of a mutation learned of it.
type Delivery int

// Refused is certain, and Unknown is anything else that is not Confirmed.
const (
	Confirmed Delivery = iota + 1
	Refused
	Unknown
)

func deliveryOf(err error) Delivery {
	switch {
	case err == nil:
		return Confirmed
	case errors.Is(err, ErrRefused):
		return Refused
	default:
		return Unknown
	}
}

// A Verdict is what a write's sender must do once each mutation has its [Delivery].
type Verdict struct {
	// Record asks that the write be recorded before it is answered. If that fails, its outcome is unknown.
	Record bool
	// InFlight says that a mutation may still land, and must be waited for before it is sent again.
	InFlight bool
	// Outcome is "" if nothing was written, and nothing will be.
	Outcome views.Outcome
}

// Judge returns the verdict on a write, whose outcome follows its all-time counts. One that a claim or a
// seal has promised is never given up.
func Judge(counts, history []Delivery, promised bool) Verdict {
	var seen [Unknown + 1]bool
	for _, d := range counts {
		seen[d] = true
	}
	v := Verdict{Outcome: views.Counted}
	if seen[Refused] || seen[Unknown] {
		v.Outcome = views.Pending
	}
	for _, d := range history {
		seen[d] = true
	}
	if !seen[Confirmed] && !seen[Unknown] && !promised {
		return Verdict{}
	}
	v.Record, v.InFlight = seen[Refused] || seen[Unknown], seen[Unknown]
	return v
}
