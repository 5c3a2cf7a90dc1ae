package settle

import (
	"cmp"
	"context"
	"slices"

	"viewcount/cassandra/layout"
	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// A group is writes that share a lane, and so a fate: a shard's writes that have no key, or one write
// that has. A key's claim that is left in doubt thus spoils no lane but its own.
type group struct {
	first   views.Write
	results []*views.Result
	deltas  []views.Delta
	entries []views.Entry
	// intended says that it is stored as an intent before it is sent.
	intended bool
	// unsent is why it could not be sent, though it is promised.
	unsent error

	partitions []layout.Partition
	lane       layout.Lane
	release    func(layout.Lane)
}

func (g *group) answer(result views.Result) {
	for _, r := range g.results {
		*r = result
	}
}

func (g *group) answered() bool { return *g.results[0] != views.Result{} }

func (g *group) id() string { return layout.RecordID(g.lane, g.first.Idempotency) }

// Write stores each write whose result is still zero, and gives it one. A batch without keys takes one
// round trip, in which its mutations travel side by side.
func (s *Settler) Write(ctx context.Context, service string, writes []views.Write, results []views.Result) {
	groups := s.assignLanes(service, writes, results)
	s.claimKeys(ctx, service, groups)
	groups = slices.DeleteFunc(groups, (*group).answered)
	defer s.intend(ctx, service, groups)()
	groups = slices.DeleteFunc(groups, (*group).answered)

	// The groups' deltas add up, so each partition takes one mutation, with a receipt for each lane.
	var deltas []views.Delta
	lanes := map[string][]layout.Lane{}
	for _, g := range groups {
		if g.unsent == nil {
			deltas = append(deltas, g.deltas...)
			for _, p := range g.partitions {
				lanes[p.Key] = append(lanes[p.Key], g.lane)
			}
		}
	}
	failures := map[string]error{}
	if len(lanes) > 0 {
		mutations := s.Layout.Plan(service, deltas).Mutations
		if len(lanes) > len(mutations) { // a write without deltas has a receipt in a shard that none other touches
			mutations = append(mutations, s.Layout.Plan(service, nil).Mutations...)
		}
		errs := make([]error, len(mutations))
		_ = batch.Each(len(mutations), statementsAtOnce, func(i int) error {
			errs[i] = s.tables.Send(ctx, mutations[i], 1, lanes[mutations[i].Key]...)
			return nil
		})
		for i, err := range errs {
			if err != nil {
				failures[mutations[i].Key] = err
			}
		}
	}
	s.conclude(ctx, service, groups, failures)
}

func (s *Settler) assignLanes(service string, writes []views.Write, results []views.Result) (groups []*group) {
	type kind struct {
		shard    int
		intended bool
	}
	keyless := map[kind]*group{}
	for i, w := range writes {
		if results[i] != (views.Result{}) {
			continue
		}
		k := kind{intended: w.Record != nil || w.Idempotency != nil && w.Idempotency.Permanent}
		if len(w.Deltas) > 0 {
			k.shard = s.Layout.ShardOf(w.Deltas[0].Content)
		}
		g := keyless[k]
		if g == nil || w.Idempotency != nil {
			g = &group{first: w, intended: k.intended, release: func(layout.Lane) {}}
			if groups = append(groups, g); w.Idempotency == nil {
				keyless[k] = g
			}
		}
		g.results, g.deltas, g.entries = append(g.results, &results[i]), append(g.deltas, w.Deltas...), append(g.entries, w.Record...)
	}
	now := s.Now()
	for _, g := range groups {
		switch g.partitions = s.Layout.Partitions(service, g.deltas); {
		case g.first.Idempotency != nil && g.first.Idempotency.Permanent:
			g.lane = layout.NewLane(layout.Forever)
		case g.intended: // another server may record it after it has landed, so its lane must not move on
			g.lane = newLane(now)
		default:
			g.lane, g.release = s.lanes.take(g.partitions, now)
		}
	}
	return groups
}

// conclude answers each group, given the failures by partition. Unless it is certain that nothing of a
// failed group landed, it records the group first, so that any server can finish it.
func (s *Settler) conclude(ctx context.Context, service string, groups []*group, failures map[string]error) {
	var recordings []func(context.Context)
	inFlight := false
	for _, g := range groups {
		var counts, history []Delivery
		cause := g.unsent
		for _, p := range g.partitions {
			cause = cmp.Or(cause, failures[p.Key])
			d := deliveryOf(failures[p.Key])
			if g.unsent != nil {
				d = Refused
			}
			if p.Day == views.CountsDay {
				counts = append(counts, d)
			} else {
				history = append(history, d)
			}
		}
		verdict := Judge(counts, history, g.first.Idempotency != nil || g.intended)
		inFlight = inFlight || verdict.InFlight
		if verdict.Record && g.first.Whole {
			verdict.Outcome = views.Pending
		}
		g.answer(views.Result{Outcome: verdict.Outcome})
		switch {
		case verdict.Outcome == "":
			g.answer(views.Result{Err: views.NotWritten(cause)})
		case !verdict.Record:
			g.lane.Seq++
			g.release(g.lane)
		default:
			due := s.Now()
			if verdict.InFlight {
				due = due.Add(s.ResendAfter)
			}
			recordings = append(recordings, func(ctx context.Context) {
				w := openWrite{g.id(), s.Layout.Record(layout.NewWrite(service, g.deltas, g.entries), g.lane, due)}
				if s.record(ctx, w) != nil {
					s.postpone(w)
					g.answer(views.Result{Err: views.PerhapsWritten(cause)})
				}
			})
		}
	}
	if inFlight {
		s.metrics.unknown.Inc()
	}
	if recordings != nil {
		ctx, cancel := s.Stage(ctx)
		defer cancel()
		_ = batch.Each(len(recordings), statementsAtOnce, func(i int) error {
			recordings[i](ctx)
			return nil
		})
	}
}
