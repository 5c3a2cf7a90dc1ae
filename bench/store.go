package main

import (
	"context"
	"fmt"
	"io/fs"
	"iter"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/views"
)

// A dataset says what a store holds at first. Suites that ask for one name share one store.
type dataset struct {
	name                   string
	contents, episodesEach int
	// rows records views in the site's ledger, and yields them. Nil leaves the store empty.
	rows func(*site) iter.Seq[views.Delta]
	// commit, unless it is "", names the program that creates the store, and serves it.
	commit string
	// imported has that program's import command load the rows, which is slower than writing them straight.
	imported bool
	shards   int
}

// usual is the data set of most suites.
func (l *lab) usual() dataset {
	return dataset{name: "usual", contents: l.Contents, episodesEach: episodesEach, rows: (*site).openingCounts}
}

// large has contents ten times as long as the usual ones.
func large(episodes int) dataset {
	return dataset{name: fmt.Sprint("large", episodes), contents: episodes / longContent, episodesEach: longContent, rows: (*site).openingCounts}
}

// copyFor names a copy that is one server's or suite's own.
func (d dataset) copyFor(user string) dataset {
	d.name += "_" + user
	return d
}

func (d dataset) at(commit string) dataset {
	d.commit = commit
	return d.copyFor("earlier")
}

// A store is an embedded folder or a Cassandra keyspace. It outlives the servers that use it.
type store struct {
	kind, name string
	program    apptest.Program
	flags      []string
	dir        string
	dbPids     []int
	site       *site
}

// store returns the store of a data set, which it creates and seeds the first time.
func (l *lab) store(ctx context.Context, kind string, d dataset) (s *store, err error) {
	if s := l.seeded[kind+d.name]; s != nil {
		l.used = append(l.used, s)
		return s, nil
	}
	l.created++
	s = &store{kind: kind, name: fmt.Sprint(d.name, "_", l.created), program: l.program, site: newSite(d.contents, d.episodesEach)}
	if d.commit != "" {
		if s.program, err = apptest.BuildRelease(ctx, d.commit); err != nil {
			return nil, err
		}
	}
	if err := l.create(ctx, s, d.shards); err != nil {
		return nil, err
	}
	seed := l.seed
	if d.imported {
		seed = l.seedByImport
	}
	if d.rows != nil {
		if err := seed(ctx, s, d.rows(s.site)); err != nil {
			return nil, fmt.Errorf("seeding %s (%s): %w", d.name, kind, err)
		}
	}
	l.seeded[kind+d.name], l.used = s, append(l.used, s)
	return s, nil
}

// create has the store's own program make it, so that it has that program's format.
func (l *lab) create(ctx context.Context, s *store, shards int) error {
	if s.kind == "embedded" {
		s.dir = filepath.Join(l.dir, s.name)
		s.flags = []string{"--data-dir", s.dir}
		return l.flush(ctx, s)
	}
	if l.cluster == nil {
		if err := l.startCassandra(ctx, 1); err != nil {
			return err
		}
	}
	for _, node := range l.cluster.Nodes {
		s.dbPids = append(s.dbPids, node.Pid())
	}
	s.dir = filepath.Join(l.cluster.Nodes[0].Dir(), "data", s.name)
	s.flags = []string{"--cassandra-hosts", l.cluster.Hosts()[0], "--cassandra-keyspace", s.name}
	flags := slices.Concat(s.flags, []string{"--cassandra-replication", "1"})
	if shards > 0 {
		flags = append(flags, "--cassandra-shards", strconv.Itoa(shards))
	}
	return s.program.Migrate(ctx, flags...)
}

// flush moves what a store holds in memory or in its log to its files, as time would.
// No server may be running on an embedded store.
func (l *lab) flush(ctx context.Context, s *store) error {
	if s.kind == "embedded" {
		// Opening the store empties its log.
		srv, err := l.serve(ctx, s)
		if err != nil {
			return err
		}
		return srv.app.Stop()
	}
	return l.flushKeyspaces(ctx, s.name)
}

// flushKeyspaces flushes the one named, or else all, and waits for the compactions that follow.
func (l *lab) flushKeyspaces(ctx context.Context, name ...string) error {
	log.Printf("flushing Cassandra's tables %s", strings.Join(name, ""))
	for _, node := range l.cluster.Nodes {
		if _, err := node.Nodetool(ctx, append([]string{"flush"}, name...)...); err != nil {
			return err
		}
	}
	for {
		var compactions int
		err := l.cluster.Session().Query("SELECT count(*) FROM system_views.sstable_tasks").WithContext(ctx).Scan(&compactions)
		if err != nil || compactions == 0 {
			return err
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// size returns the bytes in a flushed store's sorted files: on Cassandra, those of the tables whose
// folders start with prefix.
func (s *store) size(prefix string) (total int64, err error) {
	err = fs.WalkDir(os.DirFS(s.dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".sst") && (!strings.HasSuffix(path, ".db") || !strings.HasPrefix(path, prefix)) {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			total += info.Size()
		}
		return err
	})
	return total, err
}
