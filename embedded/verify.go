package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"viewcount/views/check"
)

// ErrDamaged says that a store's files are not as they were written.
var ErrDamaged = errors.New("it is damaged; restore a backup")

// Verify reads every record of the store in dir, and so checks every checksum. It changes nothing,
// and returns how many records there are.
func Verify(ctx context.Context, dir string, log *slog.Logger) (records int, err error) {
	if found, err := pebble.Peek(dir, vfs.Default); err != nil || !found.Exists {
		return 0, errors.Join(fmt.Errorf("there is no store in %s; name one with --data-dir or --cassandra-hosts", dir), err)
	}
	lock, err := pebble.LockDirectory(dir, vfs.Default)
	if err != nil {
		return 0, fmt.Errorf("cannot lock %s (%w); if a server has it open, check a copy made by `viewcount backup`", dir, err)
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	records, err = readAll(ctx, dir, &pebble.Options{
		ReadOnly: true, Lock: lock, Logger: logger{log},
		Merger: slotMerger(),
		// By default Pebble ends the program.
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}},
	})
	if err != nil {
		return 0, fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	return records, ctx.Err()
}

func readAll(ctx context.Context, dir string, opts *pebble.Options) (records int, err error) {
	db, err := pebble.Open(dir, opts)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	it, err := db.NewIter(nil)
	if err != nil {
		return 0, err
	}
	for it.First(); it.Valid() && err == nil && ctx.Err() == nil; it.Next() {
		_, err = it.ValueAndErr()
		records++
	}
	return records, errors.Join(err, it.Close())
}

// ErrFormat1 says that a store must be upgraded before its counts can be checked.
var ErrFormat1 = errors.New("the store has format 1; run `viewcount upgrade` on it first")

// Check is [check.Run] on the store in dir. Only a repair upgrades it, so that a backup still opens in the
// version that made it.
func Check(ctx context.Context, dir string, opts check.Options) (report check.Report, err error) {
	s, err := open(dir, opts.Log)
	if err != nil {
		return report, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	stored, err := s.get([]byte(formatKey))
	if opts.Repair {
		_, err = s.upgrade(ctx, opts.Log, func(int, int) {})
	} else if string(stored) == format1 || string(stored) == upgrading {
		err = ErrFormat1
	}
	if err != nil {
		return report, err
	}
	return check.Run(ctx, s, opts)
}
