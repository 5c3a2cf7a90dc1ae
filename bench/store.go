package main

import (
	"context"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A store is an embedded folder or a Cassandra keyspace. It outlives the servers that use it.
type store struct {
	kind, name string
	flags      []string
	dir        string
	dbPid      int
	site       *site
}

// newStore returns an empty store, for a site with no views yet.
func (l *lab) newStore(ctx context.Context, kind, name string, contents, episodesEach int) (*store, error) {
	s := &store{kind: kind, name: name, site: newSite(contents, episodesEach)}
	if kind == "embedded" {
		s.dir = filepath.Join(l.dir, name)
		s.flags = []string{"--data-dir", s.dir}
		return s, os.MkdirAll(s.dir, 0o700)
	}
	cluster, err := l.cassandra(ctx)
	if err != nil {
		return nil, err
	}
	s.dir, s.dbPid = filepath.Join(cluster.Nodes[0].Dir(), "data", name), cluster.Nodes[0].Pid()
	s.flags = []string{"--cassandra-hosts", cluster.Hosts()[0], "--cassandra-keyspace", name}
	return s, l.program.Migrate(ctx, s.flags...)
}

// sharedStore returns the usual data set, which is seeded once for all suites.
func (l *lab) sharedStore(ctx context.Context, kind string) (*store, error) {
	if s := l.shared[kind]; s != nil {
		return s, nil
	}
	s, err := l.newStore(ctx, kind, "shared", l.Contents, episodesEach)
	if err != nil {
		return nil, err
	}
	if _, err := l.seed(ctx, s, s.site.openingCounts()); err != nil {
		return nil, err
	}
	l.shared[kind] = s
	return s, nil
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
	log.Printf("flushing keyspace %s", s.name)
	if _, err := l.cluster.Nodes[0].Nodetool(ctx, "flush", s.name); err != nil {
		return err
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
