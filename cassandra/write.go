package cassandra

import (
	"cmp"
	"context"
	"slices"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/cassandra/settle"
	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// A request is a write, and then its result.
type request struct {
	views.Write
	views.Result
}

func (r *request) answered() bool { return r.Result != views.Result{} }

// A group is writes that share a lane, and so a fate: a shard's writes that have no key, or one write
// that has. A key's claim that is left in doubt thus spoils no lane but its own.
type group struct {
	requests   []*request
	deltas     []views.Delta
	key        *views.Idempotency
	partitions []layout.Partition
	lane       layout.Lane
	release    func(layout.Lane)
}

func (g *group) answer(result views.Result) {
	for _, r := range g.requests {
		r.Result = result
	}
}

// Write implements [views.Store]. A batch without keys or viewers takes one round trip, in which its
// mutations travel side by side.
func (s *Store) Write(ctx context.Context, service string, writes []views.Write) []views.Result {
	all, requests := make([]request, len(writes)), make([]*request, len(writes))
	for i, w := range writes {
		all[i].Write, requests[i] = w, &all[i]
	}
	st := s.stateForWriting(ctx)
	s.write(ctx, st, service, requests)

	// What an upgrade made Cassandra refuse goes again, in the new format.
	again := slices.DeleteFunc(requests, func(r *request) bool { return views.CodeOf(r.Err) != views.Unavailable || !invalid(r.Err) })
	if len(again) > 0 && s.outdated(ctx, st, again[0].Err) {
		for _, r := range again {
			r.Result = views.Result{}
		}
		s.write(ctx, s.state.Load(), service, again)
	}

	results := make([]views.Result, len(all))
	for i := range all {
		results[i] = all[i].Result
	}
	return results
}

func (s *Store) write(ctx context.Context, st *state, service string, requests []*request) {
	s.answerRepeatViews(ctx, st, service, requests)
	groups := s.claimKeys(ctx, st, service, s.assignLanes(st, service, requests))
	if len(groups) == 0 {
		return
	}

	// The groups' deltas add up, so each partition takes one mutation, with a receipt for each lane.
	var deltas []views.Delta
	lanes := map[string][]layout.Lane{}
	for _, g := range groups {
		deltas = append(deltas, g.deltas...)
		for _, p := range g.partitions {
			lanes[p.Key] = append(lanes[p.Key], g.lane)
		}
	}
	mutations := st.Plan(service, deltas).Mutations
	if len(lanes) > len(mutations) { // a write without deltas has a receipt in a shard that none other touches
		mutations = append(mutations, st.Plan(service, nil).Mutations...)
	}
	errs := make([]error, len(mutations))
	_ = batch.Each(len(mutations), statementsAtOnce, func(i int) error {
		errs[i] = s.send(ctx, st.Version, mutations[i], 1, lanes[mutations[i].Key]...)
		return nil
	})
	failures := map[string]error{}
	for i, err := range errs {
		if err != nil {
			failures[mutations[i].Key] = err
		}
	}
	s.conclude(ctx, st, service, groups, failures)
	s.markViewers(ctx, st, service, requests)
}

// assignLanes groups the requests that have no answer yet.
func (s *Store) assignLanes(st *state, service string, requests []*request) (groups []*group) {
	keyless := map[int]*group{}
	for _, r := range requests {
		if r.answered() {
			continue
		}
		var g *group
		shard := 0
		if len(r.Deltas) > 0 {
			shard = st.ShardOf(r.Deltas[0].Content)
		}
		if r.Idempotency == nil {
			g = keyless[shard]
		}
		if g == nil {
			g = &group{key: r.Idempotency}
			if groups = append(groups, g); g.key == nil {
				keyless[shard] = g
			}
		}
		g.requests, g.deltas = append(g.requests, r), append(g.deltas, r.Deltas...)
	}
	for _, g := range groups {
		g.partitions = st.Partitions(service, g.deltas)
		g.lane, g.release = s.lanes.take(g.partitions, g.key != nil && g.key.Permanent)
	}
	return groups
}

// conclude answers each group, given the failures by partition. Unless it is certain that nothing of a
// failed group landed, it records the group first, so that any server can finish it.
func (s *Store) conclude(ctx context.Context, st *state, service string, groups []*group, failures map[string]error) {
	var recordings []func(context.Context)
	inFlight := false
	for _, g := range groups {
		var counts, history []settle.Delivery
		var cause error
		for _, p := range g.partitions {
			cause = cmp.Or(cause, failures[p.Key])
			if d := deliveryOf(failures[p.Key]); p.Day == views.CountsDay {
				counts = append(counts, d)
			} else {
				history = append(history, d)
			}
		}
		verdict := settle.Judge(counts, history, g.key != nil)
		inFlight = inFlight || verdict.InFlight
		if verdict.Record && g.key != nil && g.requests[0].Whole {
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
			due := time.Now()
			if verdict.InFlight {
				due = due.Add(s.cfg.ResendAfter)
			}
			recordings = append(recordings, func(ctx context.Context) {
				w := openWrite{layout.RecordID(g.lane, g.key), st.Record(service, g.deltas, g.lane, g.key != nil, due)}
				if s.settler.record(ctx, w) != nil {
					s.settler.postpone(w)
					g.answer(views.Result{Err: views.PerhapsWritten(cause)})
				}
			})
		}
	}
	if inFlight {
		s.settler.metrics.unknown.Inc()
	}
	if recordings != nil {
		ctx, cancel := s.stage(ctx)
		defer cancel()
		_ = batch.Each(len(recordings), statementsAtOnce, func(i int) error {
			recordings[i](ctx)
			return nil
		})
	}
}
