package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/gocql/gocql"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/cassandratest"
)

// The kinds of store.
const (
	plain   = "plain"   // new, with one shard
	sharded = "sharded" // new, with several
	// upgraded is created by the first release, and served by the last. In mid-run today's program takes the
	// place of one server, and later of the other, and upgrades it.
	upgraded = "upgraded"
)

// A site is one store, its two servers and their clients. All sites meet the same faults.
type site struct {
	kind, table string
	flags       []string
	fleet       fleet
	clients     clients
	reader      reader
	corrector   corrector
	upgrade     upgrade
}

func (s *suite) open(ctx context.Context, at *site) error {
	at.table = s.cluster.Table()
	at.flags = apptest.CassandraFlags(s.cluster, at.table)
	maker, program, migrate := s.program, s.program, slices.Clone(at.flags)
	switch at.kind {
	case sharded:
		migrate = append(migrate, "--cassandra-shards", strconv.Itoa(s.shards))
	case upgraded:
		maker, program = s.first, s.last
	}
	if err := retry(ctx, func() error { return maker.Migrate(ctx, migrate...) }); err != nil {
		return err
	}

	at.flags = slices.Concat(at.flags, []string{"--cassandra-timeout", s.timeout.String(), "--cassandra-resend-after", s.resendAfter.String()})
	at.clients.tagged = at.kind != upgraded // the release knows no tags
	at.clients.old.Store(at.kind == upgraded)
	for i := range 2 {
		flags := slices.Concat(at.flags, []string{"--admin-token", adminToken})
		if at.clients.tagged {
			flags = append(flags, tagFlags(i)...)
		}
		if err := retry(ctx, func() error {
			server, err := program.Serve(ctx, flags...)
			if err == nil {
				at.fleet.servers = append(at.fleet.servers, server)
			}
			return err
		}); err != nil {
			return err
		}
	}
	at.clients.servers, at.clients.pace = at.fleet.servers, pause

	at.clients.sendKeyed(ctx, newRand(s.seed, "sentinel", 0), at.fleet.servers[0], []view{{counter: sentinel()}})
	at.corrector.seed(ctx, &at.clients, s.seed, s.corrections)
	at.corrector.leaveOpen = func(ctx context.Context, rng *rand.Rand, e counter) func() bool { return s.leaveOpen(ctx, at, rng, e) }
	// Readers and corrections take these counts as known.
	return await(ctx, "the first views are stored", func() bool {
		held, err := at.readStored(ctx, s.cluster.Session())
		return err == nil && at.clients.judge(held).drifted() == nil
	})
}

func (at *site) owns(r *cassandratest.Request) bool { return r.Mentions(at.table) }

// result judges the store, and gathers what the site's clients and servers saw.
func (at *site) result(ctx context.Context, session *gocql.Session) (siteReport, error) {
	var held stored
	var served int64
	if err := retry(ctx, func() (err error) {
		if held, err = at.readStored(ctx, session); err != nil {
			return err
		}
		if served, err = servedGap(ctx, at.fleet.servers[1], held); err != nil {
			return err
		}
		// Nothing has waited for a dead server's journal that holds only views in doubt.
		after, err := at.readStored(ctx, session)
		if err == nil && distance(held.totals, after.totals)+distance(held.history, after.history) != 0 {
			return errors.New("its counts are still changing")
		}
		return err
	}); err != nil {
		return siteReport{}, err
	}
	at.fleet.scrape(ctx)
	r := siteReport{
		kind: at.kind, verdict: at.clients.judge(held), servedGap: served, answers: at.clients.seen(), upgrade: at.upgrade,
		rightReads: at.reader.right.Load(), failedReads: at.reader.failed.Load(), wrongReads: at.reader.wrong.Load(),
		unknownWrites: at.fleet.sum(unknownWrites), peakRSS: at.fleet.peak(), settlements: map[string]int64{},
		corrections: at.corrector.review(ctx, at.fleet.servers[0], at.kind == upgraded),
	}
	for _, action := range []string{"landed", "resent", "subtracted", "alarm"} {
		r.settlements[action] = int64(at.fleet.sum(settlements(action)))
	}
	return r, nil
}
