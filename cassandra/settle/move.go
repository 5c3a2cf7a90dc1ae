package settle

import (
	"context"
	"strings"

	"viewcount/cassandra/layout"
	"viewcount/internal/ground/clock"
	"viewcount/views"
)

// Keeps reports whether a collection is the settlers' own, and so means nothing in another store.
func Keeps(c views.Collection) bool {
	return c == Servers() || c == Owners() || strings.HasPrefix(c.Name, "journal ")
}

// Committed waits until a batch is decided, and reports whether its bids are taken.
func (s *Settler) Committed(ctx context.Context, id layout.BatchID) (bool, error) {
	for {
		if f := s.fateOf(ctx, id); f.err != nil || f.state != undecided {
			return f.state != void, f.err
		}
		if err := clock.Sleep(ctx, leftoverPause); err != nil {
			return false, err
		}
	}
}

// JournalsCounted reports whether no journal has a view that is yet to be counted.
func (s *Settler) JournalsCounted(ctx context.Context) (bool, error) {
	owners, err := s.owners(ctx)
	for _, o := range owners {
		for _, service := range o.Journals {
			if counted, err := s.followJournals(service)(ctx); !counted || err != nil {
				return false, err
			}
		}
	}
	return true, err
}
