package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"viewcount/cassandra"
	"viewcount/embedded"
	"viewcount/views"
)

const deltasPerWrite = 1000

// seed writes straight to a store that no server has open, and flushes it.
func (l *lab) seed(ctx context.Context, s *store, rows iter.Seq[views.Delta]) (err error) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(runtime.NumCPU()))
	start := time.Now()
	var open views.Store
	if s.kind == "embedded" {
		open, err = embedded.Open(s.dir, slog.New(slog.DiscardHandler))
	} else {
		open, err = cassandra.Open(ctx, cassandra.Config{Hosts: l.cluster.Hosts(), Keyspace: s.name, Table: "view_counts", Timeout: time.Minute})
	}
	if err != nil {
		return err
	}
	if err := errors.Join(writeAll(ctx, open, rows), open.Close()); err != nil {
		return err
	}
	err = l.flush(ctx, s)
	log.Printf("seeded %s (%s) in %s", s.name, s.kind, time.Since(start).Round(time.Second))
	return err
}

// seedByImport suits a store of any commit, since only that commit's program touches it.
func (l *lab) seedByImport(ctx context.Context, s *store, rows iter.Seq[views.Delta]) error {
	text := []byte("service_id,content_id,episode_id,view_count,at\n")
	for d := range rows {
		text = fmt.Appendf(text, "%s,%s,%s,%d,%s\n", service, d.Content, d.Episode, d.By, d.Slot.Time().Format(time.RFC3339))
	}
	file := filepath.Join(l.dir, "seed.csv")
	if err := os.WriteFile(file, text, 0o600); err != nil {
		return err
	}
	srv, err := l.serve(ctx, s)
	if err != nil {
		return err
	}
	log.Printf("importing %s (%s)", s.name, s.kind)
	_, err = transfer(ctx, s.program, srv, io.Discard, "import", file)
	if err := errors.Join(err, srv.app.Stop()); err != nil {
		return err
	}
	return l.flush(ctx, s)
}

func writeAll(ctx context.Context, to views.Writer, rows iter.Seq[views.Delta]) error {
	group, failed := errgroup.WithContext(ctx)
	group.SetLimit(2)
	write := func(deltas []views.Delta) {
		group.Go(func() error {
			r := to.Write(ctx, service, []views.Write{{Deltas: deltas, Now: time.Now()}})[0]
			if r.Outcome != views.Counted {
				return cmp.Or(r.Err, fmt.Errorf("a write is %s", r.Outcome))
			}
			return nil
		})
	}
	var deltas []views.Delta
	for d := range rows {
		if failed.Err() != nil {
			break
		}
		if deltas = append(deltas, d); len(deltas) == deltasPerWrite {
			write(deltas)
			deltas = nil
		}
	}
	if deltas != nil {
		write(deltas)
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
