package cassandra

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/gocql/gocql"

	"viewcount/cassandra/layout"
	"viewcount/cassandra/settle"
	"viewcount/internal/ground/batch"
)

// drive does the I/O that [settle.Decide] asks for on one write, until it has nothing more to ask.
func (s *settler) drive(ctx context.Context, row recordRow, now time.Time, rules settle.Rules) error {
	if row.err != nil {
		return s.unreadable(row.id, row.err)
	}
	known := settle.Begin(row.progress, layout.KeyOf(row.id) != nil)
	var record layout.Record
	for {
		var err error
		switch a := settle.Decide(known, now, rules); a.State {
		case settle.Loading:
			var text string
			if err := s.store.bookkeeping(ctx, `SELECT job FROM `+s.table+` WHERE id = ?`, row.id).Scan(&text); err != nil {
				return found(err)
			}
			if record, err = layout.DecodeRecord(text); err != nil {
				return s.unreadable(row.id, err)
			}
			known.Loaded(record)

		case settle.Observing:
			batches := make([]int64, len(a.Sends))
			err = batch.Each(len(a.Sends), 4, func(i int) (err error) {
				batches[i], err = s.store.readReceipt(ctx, a.Sends[i].Receipt, gocql.All)
				return err
			})
			for i, send := range a.Sends {
				known.Observed(send.Receipt, batches[i])
			}

		case settle.Replicating:
			err = s.replicate(ctx, record, a.Sends[0])
			known.Replicated(a.Sends[0])

		case settle.Saving:
			text, err := json.Marshal(a.Progress)
			if err != nil {
				return err
			}
			if saved, err := s.store.transact(ctx, `UPDATE `+s.table+` SET progress = ? WHERE id = ? IF job != null AND progress = ?`, text, row.id, row.text); !saved {
				return err
			}
			row.text = new(string(text))
			known.Saved(a)

		case settle.Sending:
			confirmed := make([]bool, len(a.Sends))
			_ = batch.Each(len(a.Sends), 4, func(i int) error {
				confirmed[i] = s.resend(ctx, record, a.Sends[i]) == nil // if not, its receipt will tell
				return nil
			})
			for i, send := range a.Sends {
				known.Sent(send, confirmed[i])
			}

		case settle.Certifying:
			err = s.store.certify(ctx, row.id)
			known.Certified()

		case settle.Removing:
			removed, err := s.store.transact(ctx, `DELETE FROM `+s.table+` WHERE id = ? IF progress = ?`, row.id, row.text)
			if removed && row.progress.Settled.IsZero() {
				s.metrics.landed.Inc()
			}
			return err

		case settle.Alarmed:
			s.metrics.alarm.Inc()
			err = a.Alarm

		case settle.Waiting:
			return nil
		}
		if err != nil {
			return fmt.Errorf("the write %s: %w", row.id, err)
		}
	}
}

func (s *settler) unreadable(id string, cause error) error {
	s.metrics.alarm.Inc()
	return unreadableRecord{id, cause}
}

// replicate covers both plans of a write from before an upgrade, since either may be the one that landed.
func (s *settler) replicate(ctx context.Context, record layout.Record, send settle.Send) error {
	m, _ := record.Plan.Mutation(send.Partition)
	if now := record.PlanIn(s.store.state.Load().Version); now.Version != record.Plan.Version {
		upgraded, _ := now.Mutation(send.Partition)
		m.Cells = append(upgraded.Cells, m.Cells...) //nolint:gocritic // the upgraded plan is made for this call
	}
	return s.store.replicate(ctx, m)
}

func (s *settler) resend(ctx context.Context, record layout.Record, send settle.Send) error {
	if send.Sign > 0 {
		s.metrics.resent.Inc()
	} else {
		s.metrics.subtracted.Inc()
	}
	plan := record.PlanIn(s.store.state.Load().Version)
	m, _ := plan.Mutation(send.Partition)
	return s.store.send(ctx, plan.Version, m, send.Sign, send.Lane)
}
