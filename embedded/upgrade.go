package embedded

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/cockroachdb/pebble/v2"

	"viewcount/views"
)

// Earlier formats. Format 1 has history by the hour, and no totals of services.
const (
	format1, upgrading, format2 = "1", "2-upgrading", "2"

	episodeHourTable = 'h' // hour, service, content, episode: hourSlots
	contentHourTable = 's' // day, service, content, hour: hourSlots
)

func hourOf(k key) views.Hour { return views.Hour(binary.BigEndian.Uint32(k[1:])) }

// Upgrade moves the store in dir to the newest format, and reports whether it had an older one. No
// server may have it open. If it is cut short, the next Upgrade or [Open] finishes it.
func Upgrade(ctx context.Context, dir string, log *slog.Logger, progress func(done, of int)) (upgraded bool, err error) {
	if _, err := os.Stat(dir); err != nil {
		return false, fmt.Errorf("there is no store to upgrade: %w; name its folder with --data-dir", err)
	}
	s, err := open(dir, log)
	if err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	return s.upgrade(ctx, log, progress)
}

func (s *Store) upgrade(ctx context.Context, log *slog.Logger, progress func(done, of int)) (upgraded bool, err error) {
	switch stored, err := s.get([]byte(formatKey)); {
	case err != nil || string(stored) == format:
		return false, err
	case string(stored) == format2:
		return true, s.db.Set([]byte(formatKey), []byte(format), pebble.Sync)
	}
	log.Info("upgrading the store, whose history is rewritten once")
	return true, s.leaveFormat1(ctx, progress)
}

func (s *Store) leaveFormat1(ctx context.Context, progress func(done, of int)) error {
	// From here on, a release that knows format 1 alone refuses the folder.
	if err := s.db.Set([]byte(formatKey), []byte(upgrading), pebble.Sync); err != nil {
		return err
	}
	var first views.Hour
	for from := in(episodeHourTable); from != nil; {
		err := cmp.Or(ctx.Err(), s.Ping(ctx))
		if err == nil {
			from, err = s.moveHours(from)
		}
		if err != nil {
			return err
		}
		if from != nil {
			hour := hourOf(from)
			first = cmp.Or(first, hour)
			progress(int(hour-first), int(max(views.SlotOf(s.now()).Hour(), hour)-first)+1)
		}
	}

	services, err := s.Services(ctx)
	b := s.db.NewBatch()
	defer func() { _ = b.Close() }()
	for _, service := range services {
		total, sumErr := s.sumTotals(service)
		err = cmp.Or(err, sumErr, b.Set(in(serviceTable).id(service), binary.AppendVarint(nil, total), nil))
	}
	err = cmp.Or(err, b.DeleteRange(in(contentHourTable), in(contentHourTable+1), nil), b.Set([]byte(formatKey), []byte(format), nil))
	if err != nil {
		return err
	}
	return b.Commit(pebble.Sync)
}

// moveHours moves some rows of format 1 to format 2, and returns the key to go on from, or nil. One
// batch adds the new rows and deletes the old, so a crash can neither lose a view nor double it.
func (s *Store) moveHours(from key) (next key, err error) {
	end, rows := in(episodeHourTable+1), 0
	deltas := map[string][]views.Delta{}
	err = s.scan(from, end, func(k, value []byte) bool {
		if rows++; rows > 10_000 {
			next = append(next, k...)
			end = next
			return false
		}
		service, rest := idOf(k[5:])
		for q, n := range hourSlotsOf(value) {
			if n != 0 {
				deltas[service] = append(deltas[service], views.Delta{Key: episodeOf(rest), By: n, Slot: hourOf(k).Slot(q)})
			}
		}
		return true
	})
	b := s.db.NewBatch()
	defer func() { _ = b.Close() }()
	for service, list := range deltas {
		err = cmp.Or(err, mergeDays(b, service, list))
	}
	if err = cmp.Or(err, b.DeleteRange(from, end, nil)); err != nil {
		return nil, err
	}
	return next, b.Commit(pebble.NoSync)
}

// hourSlots is stored as four varints.
type hourSlots views.Quarters

func hourSlotsOf(value []byte) (h hourSlots) {
	h.add(value)
	return h
}

func (h *hourSlots) add(value []byte) {
	for i := range h {
		n, size := binary.Varint(value)
		h[i] += n
		value = value[size:]
	}
}

func (h *hourSlots) appendTo(value []byte) []byte {
	for _, n := range h {
		value = binary.AppendVarint(value, n)
	}
	return value
}

func (h *hourSlots) MergeNewer(value []byte) error { h.add(value); return nil }
func (h *hourSlots) MergeOlder(value []byte) error { h.add(value); return nil }

func (h *hourSlots) Finish(bool) ([]byte, io.Closer, error) { return h.appendTo(nil), nil, nil }
