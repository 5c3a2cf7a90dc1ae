package cassandra

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"viewcount/cassandra/admin"
	"viewcount/cassandra/layout"
	"viewcount/views"
	"viewcount/views/carry"
	"viewcount/views/job"
)

// FinishReshard carries into a successor all but the counts of the store that [admin.BeginReshard] named. That store
// is not migrated, since servers of an earlier version may use it. It fails unless that store stands still.
func FinishReshard(ctx context.Context, cfg Config, progress func(done int)) (carried carry.Result, err error) {
	next, err := connect(ctx, cfg)
	if err != nil {
		return carried, err
	}
	defer func() { err = errors.Join(err, next.Close()) }()
	follows, err := next.db.Meta(ctx, admin.Predecessor)
	if err != nil || follows.Text == "" {
		return carried, cmp.Or(err, fmt.Errorf("%s.%s was not made by `viewcount reshard begin`; give the new store as --cassandra-table", next.db.Keyspace, next.db.Table))
	}
	oldConfig := cfg.WithTable(`"` + follows.Text + `"`)
	found, err := admin.InspectAnyFormat(ctx, &oldConfig)
	if err != nil {
		return carried, fmt.Errorf("the old store: %w", err)
	}
	old, err := connectAsFound(ctx, oldConfig, found)
	if err != nil {
		return carried, fmt.Errorf("the old store: %w", err)
	}
	defer func() { err = errors.Join(err, old.Close()) }()

	before, err := old.finishedFates(ctx)
	if err == nil {
		carried, err = carry.Receive(ctx, next, func(emit func(carry.Parcel) error) error { return carry.Send(ctx, old, emit) }, progress)
	}
	if err != nil {
		return carried, err
	}
	after, err := old.readFates(ctx)
	if err == nil && (!maps.Equal(before.receipts, after.receipts) || carried.Unfinished > 0) {
		err = fmt.Errorf("%s took writes meanwhile; stop its servers, and run this again", follows.Text)
	}
	return carried, err
}

// finishedFates refuses a store with a write, a job or a journal that is open.
func (s *Store) finishedFates(ctx context.Context) (f fates, err error) {
	finished := true
	if s.columns[layout.Journal] != nil {
		finished, err = s.settler.JournalsCounted(ctx)
	}
	if err == nil && s.columns[layout.Entries] != nil {
		err = views.EachEntry(ctx, s, job.Turns(), "", "", 1000, func(e views.Entry) error {
			turn, err := job.DecodeTurn(e.Value)
			finished = finished && turn.Job == nil
			return err
		})
	}
	if err == nil {
		f, err = s.readFates(ctx)
	}
	if err == nil && (f.open || !finished) {
		err = fmt.Errorf("%s has writes, deferred views or a correction that are not settled; run a server on it for a minute, without traffic, and until viewcount_unsettled_writes is 0", s.db.Table)
	}
	return f, err
}
