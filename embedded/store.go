// Package embedded is the default store: a Pebble database in a local folder, which one server owns.
// A write is one atomic batch, synced before it is answered.
package embedded

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"viewcount/views"
	"viewcount/views/hold"
)

const (
	// format is the version of the layout in keys.go.
	format = "3"

	// reserve is the free space below which writes are refused. Pebble cannot outlive a failed write
	// to its log, so it must never meet a full disk.
	reserve = 64 << 20
)

// A Store is a [views.Store] in a folder.
type Store struct {
	db     *pebble.DB
	lock   *pebble.Lock
	dir    string
	secret []byte
	cache  *cache
	gate   hold.Gate
	now    func() time.Time
	// stopWarming returns once the cache is no longer being filled.
	stopWarming func()

	// mu makes each read-modify-write whole. The sync comes after it, so that writers share one.
	mu       sync.Mutex
	swept    views.Hour
	retained time.Time             // when Retain last ran, by the monotonic clock
	watchers map[string][]*watcher // by service

	swapping sync.Mutex // makes each SwapEntry whole
}

// Open opens the store in dir, and creates it if there is none. It upgrades one of an earlier format.
func Open(dir string, log *slog.Logger) (*Store, error) {
	s, err := open(dir, log)
	if err != nil {
		return nil, err
	}
	if _, err := s.upgrade(context.Background(), log, func(int, int) {}); err != nil {
		return nil, errors.Join(fmt.Errorf("upgrading the data folder %s: %w", dir, err), s.Close())
	}
	s.stopWarming = s.warmCache()
	return s, nil
}

func open(dir string, log *slog.Logger) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the data folder: %w; choose another with --data-dir", err)
	}
	lock, err := pebble.LockDirectory(dir, vfs.Default)
	if errors.Is(err, fs.ErrPermission) && errors.As(err, new(*fs.PathError)) {
		return nil, fmt.Errorf("cannot write to the data folder: %w; choose another with --data-dir", err)
	}
	if err != nil {
		return nil, fmt.Errorf("the data folder %s is in use by another viewcount server (%w); stop that one, or choose another --data-dir", dir, err)
	}
	// What a backup left when its server was killed would keep deleted files on the disk for ever.
	if err := os.RemoveAll(filepath.Join(dir, checkpoints)); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot remove what an unfinished backup left: %w", err), lock.Close())
	}
	opts := &pebble.Options{
		Lock:               lock,
		Logger:             logger{log},
		Merger:             slotMerger(),
		FormatMajorVersion: pebble.FormatTableFormatV6,
		CacheSize:          32 << 20,
		MemTableSize:       8 << 20,
	}
	opts.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	db, err := pebble.Open(dir, opts)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the data folder %s: %w", dir, err), lock.Close())
	}
	s := &Store{db: db, lock: lock, dir: dir, now: time.Now, retained: time.Now(), cache: newCache(cachedCounts), stopWarming: func() {}, watchers: map[string][]*watcher{}}
	if err := s.identify(); err != nil {
		return nil, errors.Join(fmt.Errorf("the data folder %s: %w", dir, err), s.Close())
	}
	return s, nil
}

// identify checks the format and reads the secret, both of which a new store is given first.
func (s *Store) identify() error {
	version, err := s.get([]byte(formatKey))
	if err != nil {
		return err
	}
	if version == nil {
		s.secret = []byte(rand.Text())
		b := s.db.NewBatch()
		return errors.Join(b.Set([]byte(formatKey), []byte(format), nil), b.Set([]byte(secretKey), s.secret, nil), b.Commit(pebble.Sync))
	}
	if !slices.Contains([]string{format1, upgrading, format2, format}, string(version)) {
		return fmt.Errorf("it has format %q, and this viewcount reads formats up to %s; run the newer viewcount that wrote it", version, format)
	}
	s.secret, err = s.get([]byte(secretKey))
	return err
}

// get returns nil for a key that is absent.
func (s *Store) get(key []byte) ([]byte, error) {
	value, closer, err := s.db.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	value = append([]byte{}, value...)
	return value, closer.Close()
}

// Secret implements [views.Store].
func (s *Store) Secret() []byte { return s.secret }

// Ping fails while the disk is too full to write to.
func (s *Store) Ping(context.Context) error { return CheckRoom(s.dir) }

// CheckRoom fails if a store in dir would refuse writes.
func CheckRoom(dir string) error {
	usage, err := vfs.Default.GetDiskUsage(dir)
	if err == nil && usage.AvailBytes < reserve {
		err = &views.Error{
			Code:    views.Unavailable,
			Message: "the server's disk is full, so nothing was written; send it again once space is freed",
			Cause:   fmt.Errorf("%s has %d MiB free, and writes need %d", dir, usage.AvailBytes>>20, reserve>>20),
		}
	}
	return err
}

// Close releases the folder. No other call may be running.
func (s *Store) Close() error {
	s.stopWarming()
	return errors.Join(s.db.Close(), s.lock.Close())
}

// logger gives Pebble's messages to slog.
type logger struct{ log *slog.Logger }

func (l logger) Infof(format string, args ...any) {
	l.log.Debug("storage", "detail", fmt.Sprintf(format, args...))
}

func (l logger) Errorf(format string, args ...any) {
	l.log.Error("storage", "detail", fmt.Sprintf(format, args...))
}

// Fatalf must not return: Pebble would go on to acknowledge a write that is not on disk.
func (l logger) Fatalf(format string, args ...any) {
	l.log.Error("the storage failed, so the server stops; every acknowledged view is on disk", "detail", fmt.Sprintf(format, args...))
	os.Exit(1)
}
