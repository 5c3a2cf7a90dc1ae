package cassandra

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/cassandra/settle"
	"viewcount/internal/ground/batch"
	"viewcount/views"
)

// replicateWait is how long a duplicate waits for every replica before it leaves them to the settler.
const replicateWait = time.Second

// claimKeys returns the groups that this batch must carry, and answers the others.
func (s *Store) claimKeys(ctx context.Context, st *state, service string, groups []*group) []*group {
	if !slices.ContainsFunc(groups, func(g *group) bool { return g.key != nil }) {
		return groups
	}
	ctx, cancel := s.stage(ctx)
	defer cancel()
	_ = batch.Each(len(groups), statementsAtOnce, func(i int) error {
		g := groups[i]
		if g.key == nil {
			return nil
		}
		if err := ctx.Err(); err != nil {
			g.answer(views.Result{Err: views.NotWritten(err)})
			return nil
		}
		w, retry := g.requests[0].Write, &claimRetry{}
		switch standing, err := s.claim(ctx, g.key, st.Claim(w, g.lane, g.partitions), retry); {
		case err != nil && (retry.perhapsApplied || !transactionRefused(err)):
			// The claim may name the lane, whose receipts must then never move for another write.
			g.answer(views.Result{Err: views.PerhapsWritten(err)})
		case err != nil:
			g.answer(views.Result{Err: views.NotWritten(err)})
		case standing.Lane != g.lane:
			g.release(g.lane)
			g.answer(s.answerDuplicate(ctx, service, w, standing))
		}
		return nil
	})
	return slices.DeleteFunc(groups, func(g *group) bool { return g.requests[0].answered() })
}

// claim returns the claim that stands for a key. It is safe to repeat: the lane shows whose it is.
func (s *Store) claim(ctx context.Context, key *views.Idempotency, mine layout.Claim, retry *claimRetry) (standing layout.Claim, err error) {
	text, err := json.Marshal(mine)
	if err != nil {
		return mine, err
	}
	ttl := int(key.Lifetime().Seconds())
	if key.Permanent {
		ttl = 0
	}
	row := map[string]any{}
	applied, err := s.session.Query(`INSERT INTO `+s.cfg.name(layout.Keys)+` (hash, claim) VALUES (?, ?) IF NOT EXISTS USING TTL ?`, key.Key[:], text, ttl).
		WithContext(ctx).Consistency(s.cfg.quorum()).RetryPolicy(retry).MapScanCAS(row)
	if applied || err != nil {
		return mine, err
	}
	other, _ := row["claim"].(string)
	err = json.Unmarshal([]byte(other), &standing)
	return standing, err
}

// A storedClaim has an empty text if its key is not claimed.
type storedClaim struct {
	layout.Claim
	text string
	ttl  int
}

func (s *Store) readClaim(ctx context.Context, key []byte) (c storedClaim, err error) {
	err = found(s.bookkeeping(ctx, `SELECT claim, ttl(claim) FROM `+s.cfg.name(layout.Keys)+` WHERE hash = ?`, key).Scan(&c.text, &c.ttl))
	if err == nil && c.text != "" {
		err = json.Unmarshal([]byte(c.text), &c.Claim)
	}
	return c, err
}

// certify makes the claim behind a record say that its write counts, so that the record can go.
func (s *Store) certify(ctx context.Context, recordID string) error {
	key := layout.KeyOf(recordID)
	c, err := s.readClaim(ctx, key)
	if err != nil || c.Lane.Seq == 0 || !strings.HasPrefix(recordID, layout.RecordID(c.Lane, nil)+"/") {
		return err // it has expired, or is certified, or is a later write's
	}
	c.Lane.Seq = 0
	text, err := json.Marshal(c.Claim)
	if err != nil {
		return err
	}
	// If the condition fails, one of the three has come about meanwhile.
	_, err = s.transact(ctx, `UPDATE `+s.cfg.name(layout.Keys)+` USING TTL ? SET claim = ? WHERE hash = ? IF claim = ?`, c.ttl, text, key, c.text)
	return err
}

// Recall implements [views.Store].
func (s *Store) Recall(ctx context.Context, service string, w views.Write) (views.Outcome, error) {
	c, err := s.readClaim(ctx, w.Idempotency.Key[:])
	if err != nil || c.text == "" {
		return "", err
	}
	earlier, err := s.claimedWrite(service, w, c.Claim)
	if err != nil {
		return "", err
	}
	switch landed, err := s.landedMutations(ctx, earlier.Record); {
	case err != nil:
		return "", err
	case len(landed) == len(earlier.Plan.Mutations):
		return views.AlreadyApplied, nil
	default:
		recorded, progress, err := s.settler.lookUp(ctx, earlier.id)
		if !recorded {
			return "", err // its sender may have died, and sending it again has it finished
		}
		return outcomeOf(earlier.Plan, w.Whole, landed, progress), err
	}
}

// claimedWrite rebuilds the write that holds a claim from a duplicate of it.
func (s *Store) claimedWrite(service string, duplicate views.Write, c layout.Claim) (openWrite, error) {
	key := duplicate.Idempotency
	if !slices.Equal(c.Payload, key.Payload[:]) {
		return openWrite{}, views.ErrKeyReused
	}
	deltas := slices.Clone(duplicate.Deltas)
	for i := range deltas {
		if key.DatedOnArrival {
			deltas[i].Slot = views.SlotOf(c.At)
		}
	}
	l := layout.Layout{Version: max(c.Version, 1), Shards: s.state.Load().Shards}
	due := c.At.Add(s.cfg.Timeout*3/2 + s.cfg.ResendAfter)
	return openWrite{layout.RecordID(c.Lane, key), l.Record(service, deltas, c.Lane, true, due)}, nil
}

// landedMutations returns the partitions in which a write's first send is known to have landed.
func (s *Store) landedMutations(ctx context.Context, r layout.Record) ([]string, error) {
	landed := make([]string, len(r.Plan.Mutations))
	err := batch.Each(len(landed), 8, func(i int) (err error) {
		key, batches := r.Plan.Mutations[i].Key, int64(0)
		if r.Lane.Seq > 0 {
			batches, err = s.readReceipt(ctx, settle.Receipt{Partition: key, Lane: r.Lane}, s.cfg.quorum())
		}
		if batches >= r.Lane.Seq {
			landed[i] = key
		}
		return err
	})
	return slices.DeleteFunc(landed, func(key string) bool { return key == "" }), err
}

// outcomeOf a recorded write follows its all-time counts, or else the whole of it.
func outcomeOf(plan layout.Plan, whole bool, landed []string, progress settle.Progress) views.Outcome {
	for _, m := range plan.Mutations {
		if (whole || m.Day == views.CountsDay) && !slices.Contains(landed, m.Key) && progress.Net(m.Key) < 1 {
			return views.Pending
		}
	}
	return views.AlreadyApplied
}

// answerDuplicate answers a write whose key is already claimed. It sends nothing itself: if the first
// write is not known to be whole, its sender may have died, so this records it for the settler.
func (s *Store) answerDuplicate(ctx context.Context, service string, w views.Write, c layout.Claim) views.Result {
	earlier, err := s.claimedWrite(service, w, c)
	if err != nil {
		return views.Result{Err: err}
	}
	landed, receiptErr := s.landedMutations(ctx, earlier.Record)
	if len(landed) == len(earlier.Plan.Mutations) && (c.Lane.Seq == 0 || s.replicateQuickly(ctx, earlier.Plan) == nil) {
		return views.Result{Outcome: views.AlreadyApplied}
	}
	recorded, progress, err := s.settler.lookUp(ctx, earlier.id)
	if err = cmp.Or(receiptErr, err); err == nil && !recorded {
		err = s.settler.record(ctx, earlier)
	}
	if err != nil {
		return views.Result{Err: views.PerhapsWritten(err)}
	}
	return views.Result{Outcome: outcomeOf(earlier.Plan, w.Whole, landed, progress)}
}

// replicateQuickly covers a sender that saw a timeout and died before it could record the write.
func (s *Store) replicateQuickly(ctx context.Context, plan layout.Plan) error {
	ctx, cancel := context.WithTimeout(ctx, replicateWait)
	defer cancel()
	return batch.Each(len(plan.Mutations), 8, func(i int) error { return s.replicate(ctx, plan.Mutations[i]) })
}
