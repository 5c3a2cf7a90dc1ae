package transfer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/views"
)

// A sorter sorts any number of rows in flat memory, in a temporary folder.
type sorter struct {
	dir string
	db  *pebble.DB
	key []byte
	// pending holds the latest rows, since a commit costs more than a row does.
	pending *pebble.Batch
}

// An order is a way to sort rows. A sorter holds a separate set of rows for each.
type order byte

const (
	// byDay sorts by service, UTC day, key, tags, time and count. It is part of the stored format: see cut.
	byDay order = iota
	// bySlot sorts like byDay, and holds rows as the server will count them.
	bySlot
	// merged sorts like byDay, and holds the rows of two files.
	merged
	// byKey sorts by service and key.
	byKey
	// byScope and the orders after it sort like byKey, one for each [scope].
	byScope
)

type quietLogger struct{ pebble.Logger }

func (quietLogger) Infof(string, ...any) {}

func newSorter() (*sorter, error) {
	dir, err := os.MkdirTemp("", "viewcount-import-")
	if err != nil {
		return nil, sortFailed(err)
	}
	db, err := pebble.Open(dir, &pebble.Options{
		DisableWAL:   true,
		MemTableSize: 8 << 20,
		// Rows are read in order and only once they are all there, so compacting them early is waste.
		L0CompactionThreshold: 64,
		L0StopWritesThreshold: 1 << 20,
		Logger:                quietLogger{pebble.DefaultLogger},
	})
	if err != nil {
		return nil, errors.Join(sortFailed(err), os.RemoveAll(dir))
	}
	return &sorter{dir: dir, db: db, pending: db.NewBatch()}, nil
}

func sortFailed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sorting the rows in the temporary folder (TMPDIR): %w", err)
}

func (s *sorter) close() error {
	return sortFailed(errors.Join(s.pending.Close(), s.db.Close(), os.RemoveAll(s.dir)))
}

func (s *sorter) add(o order, r row) error {
	var day uint32
	if o <= merged {
		day = r.day()
	}
	k := s.key[:0]
	k = append(k, byte(o))
	k = append(append(k, r.service...), 0)
	k = binary.BigEndian.AppendUint32(k, day)
	k = append(append(k, r.Content...), 0)
	if k = append(k, r.Episode...); r.Tags != "" {
		k = append(append(k, 1), r.Tags...) // before any byte that a longer id could have
	}
	k = append(k, 0)
	for _, n := range [...]int64{r.At, r.Views, int64(r.line)} {
		k = binary.BigEndian.AppendUint64(k, uint64(n))
	}
	k = append(k, byte(r.labels), r.gaps, bit(r.noted), bit(r.null))
	s.key = k
	if err := s.pending.Set(k, nil, nil); err != nil || s.pending.Len() < 64<<10 {
		return sortFailed(err)
	}
	return s.commit()
}

func (s *sorter) commit() error {
	defer s.pending.Reset()
	return sortFailed(s.pending.Commit(pebble.NoSync))
}

func bit(b bool) byte {
	if b {
		return 1
	}
	return 0
}

// drop frees the rows of an order.
func (s *sorter) drop(o order) error {
	return sortFailed(s.pending.DeleteRange([]byte{byte(o)}, []byte{byte(o) + 1}, nil))
}

func (r row) day() uint32 { return uint32(r.At / (24 * 60 * 60)) }

// each visits the rows of one order. visit may add rows to the other.
func (s *sorter) each(o order, visit func(row) error) (err error) {
	if err := s.commit(); err != nil {
		return err
	}
	it, err := s.db.NewIter(&pebble.IterOptions{LowerBound: []byte{byte(o)}, UpperBound: []byte{byte(o) + 1}})
	if err != nil {
		return sortFailed(err)
	}
	for it.First(); it.Valid() && err == nil; it.Next() {
		err = visit(decode(it.Key()))
	}
	return errors.Join(err, sortFailed(it.Close()))
}

func decode(k []byte) (r row) {
	const tail = 3*8 + 4
	ids, k := string(k[1:len(k)-tail-1]), k[len(k)-tail:]
	r.service, ids, _ = strings.Cut(ids, "\x00")
	r.Content, r.Episode, _ = strings.Cut(ids[4:], "\x00")
	r.Episode, ids, _ = strings.Cut(r.Episode, "\x01")
	r.Tags = views.Tags(ids)
	r.At = int64(binary.BigEndian.Uint64(k))
	r.Views = int64(binary.BigEndian.Uint64(k[8:]))
	r.line = int(binary.BigEndian.Uint64(k[16:]))
	r.signs = signs{labels: scope(k[24]), gaps: k[25], noted: k[26] == 1, null: k[27] == 1}
	return r
}
