package transfer

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"viewcount/views"
)

// A mirror is a file with a copy of a store's rows, and of what their receiver has been sent. Every commit leaves it
// true, so a run may be killed at any point. Its buckets, and the encoding of a block, are a stored format.
type mirror struct {
	db *bbolt.DB
	tx *bbolt.Tx
	// The first three are keyed by place: its block; a whole day's stamp; a mark, if the block has rows to send.
	// The last has a move's writes that may not have landed.
	blocks, days, owed, outbox *bbolt.Bucket
	notes                      notes
	weight                     int // of what is not yet committed
}

// notes are what a mirror knows of itself.
type notes struct {
	// Purpose is the command that keeps the file.
	Purpose  string
	Epoch    string
	Services []string
	TagNames []string
	// Writing says that the owed rows may have been written.
	Writing bool
	// Move is the id of a move, and From that of the one which filled its old store.
	Move, From string
}

// commitWeight bounds the rows that are held in memory.
const commitWeight = 200_000

func openMirror(path, purpose string) (*mirror, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another run is using %s; wait for it to end", path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s must be a new file, or one that `viewcount %s` wrote: %w", path, purpose, err)
	}
	m := &mirror{db: db, notes: notes{Purpose: purpose}}
	if err = m.begin(); err == nil {
		if text := m.days.Get([]byte{0}); text != nil {
			err = json.Unmarshal(text, &m.notes)
		}
	}
	if err == nil && m.notes.Purpose != purpose {
		err = fmt.Errorf("%s belongs to `viewcount %s`; give this command a file of its own", path, m.notes.Purpose)
	}
	if err != nil {
		return nil, errors.Join(err, m.close())
	}
	return m, nil
}

func (m *mirror) begin() (err error) {
	if m.tx, err = m.db.Begin(true); err != nil {
		return err
	}
	for name, bucket := range map[string]**bbolt.Bucket{"blocks": &m.blocks, "days": &m.days, "owed": &m.owed, "outbox": &m.outbox} {
		if *bucket, err = m.tx.CreateBucketIfNotExists([]byte(name)); err != nil {
			return err
		}
	}
	return nil
}

func (m *mirror) commit() error {
	text, _ := json.Marshal(m.notes) // they hold nothing that can fail
	err := m.days.Put([]byte{0}, text)
	if m.weight = 0; err == nil {
		err = m.tx.Commit()
	}
	if err != nil {
		return fmt.Errorf("writing %s: %w", m.db.Path(), err)
	}
	return m.begin()
}

// close drops what is not committed.
func (m *mirror) close() error {
	if m.tx != nil {
		_ = m.tx.Rollback() // a commit that failed has done so
	}
	return m.db.Close()
}

func (m *mirror) get(p place) *block {
	key := p.key()
	return decodeBlock(m.blocks.Get(key), p.day, m.owed.Get(key) != nil)
}

func (m *mirror) put(p place, b *block) error {
	value, owed := b.encode()
	key := p.key()
	if m.weight += 20 + len(b.rows); owed {
		return cmp.Or(m.blocks.Put(key, value), m.owed.Put(key, []byte{1}))
	}
	if _, rest := decodeStamp(value); len(rest) == 0 && b.Tally == (stamp{}).Tally {
		return cmp.Or(m.blocks.Delete(key), m.owed.Delete(key))
	}
	return cmp.Or(m.blocks.Put(key, value), m.owed.Delete(key))
}

// stamps returns those of a day's contents above after, and up to last unless that is "".
func (m *mirror) stamps(service string, day views.Day, after, last string) map[string]stamp {
	found, prefix, c := map[string]stamp{}, place{service, day, ""}.key(), m.blocks.Cursor()
	for k, v := c.Seek(place{service, day, after + "\x00"}.key()); bytes.HasPrefix(k, prefix); k, v = c.Next() {
		content := string(k[len(prefix):])
		if last != "" && content > last {
			break
		}
		found[content], _ = decodeStamp(v)
	}
	return found
}

// dayStamps has each day for which the service may have blocks.
func (m *mirror) dayStamps(service string) map[views.Day]stamp {
	found, prefix, c := map[views.Day]stamp{}, append([]byte(service), 0), m.days.Cursor()
	for k, v := c.Seek(prefix); bytes.HasPrefix(k, prefix); k, v = c.Next() {
		found[placeOf(k).day], _ = decodeStamp(v)
	}
	return found
}

// eachOwed visits the blocks that have rows to send. visit may change the mirror, and commit.
func (m *mirror) eachOwed(visit func(place, *block) error) error {
	for k, _ := m.owed.Cursor().First(); k != nil; {
		p := placeOf(k)
		if err := visit(p, m.get(p)); err != nil {
			return err
		}
		k, _ = m.owed.Cursor().Seek(append(p.key(), 0))
	}
	return nil
}

// include adds an item to an ascending list that lacks it.
func include(list *[]string, item string) {
	if i, ok := slices.BinarySearch(*list, item); !ok {
		*list = slices.Insert(*list, i, item)
	}
}
