package transfer

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"math"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"viewcount/views"
)

// Servers remember each chunk for ever, by its file's digest and its index. So the order byDay, the
// digest and the cutting below are a stored format: with any change, a file imported before it
// would count again or be refused.
const (
	chunkRows = 1000
	// chunkDays bounds a write on Cassandra, where each day is a partition.
	chunkDays = 8
	// chunkBytes of ids fit a 1 MiB request even if JSON spends six bytes on each.
	chunkBytes = 128 << 10
)

// A chunk is rows of one service that count together, once.
type chunk struct {
	index int
	rows  []row
}

// digest names a file by its rows, whatever their order and however they were spelled. It also returns their
// [views.File.Sample], which is a stored format too.
func (s *sorter) digest() (digest string, sample []uint32, err error) {
	h, limit := sha256.New(), uint32(math.MaxUint32)
	var text, last []byte
	var repeats uint64
	err = s.each(byDay, func(r row) error {
		text, last = last[:0], text
		text = append(text, r.service+"\x00"+r.Content+"\x00"+r.Episode+"\x00"...)
		text = append(strconv.AppendInt(append(strconv.AppendInt(text, r.At, 10), 0), r.Views, 10), '\n')
		if repeats++; !bytes.Equal(text, last) { // equal rows, as a log has, are so many different ones
			repeats = 0
		}
		if hash := uint32((xxhash.Sum64(text) + repeats*goldenRatio) >> 32); hash <= limit && r.Views != 0 {
			if sample = append(sample, hash); len(sample) == 2*views.SampleSize {
				slices.Sort(sample)
				sample, limit = sample[:views.SampleSize], sample[views.SampleSize-1]
			}
		}
		if r.Tags != "" { // the sample leaves them out: a log has the same views with a column of tags as without
			_, _ = h.Write([]byte("\t" + r.Tags + "\n"))
		}
		_, err := h.Write(text)
		return err
	})
	slices.Sort(sample)
	return hex.EncodeToString(h.Sum(nil)), sample[:min(len(sample), views.SampleSize)], err
}

// goldenRatio is its fraction in 64 bits, whose multiples spread evenly.
const goldenRatio = 0x9e3779b97f4a7c15

// cut visits the file's chunks, which are the same for every file with the same digest.
func (s *sorter) cut(visit func(chunk) error) error {
	var c chunk
	var days, size int
	err := s.each(byDay, func(r row) error {
		if n := len(c.rows); n > 0 {
			last := c.rows[n-1]
			if r.day() != last.day() {
				days++
			}
			if r.service != last.service || n == chunkRows || days == chunkDays || size >= chunkBytes {
				if err := visit(c); err != nil {
					return err
				}
				c, days, size = chunk{index: c.index + 1}, 0, 0
			}
		}
		c.rows = append(c.rows, r)
		size += len(r.Content) + len(r.Episode) + len(r.Tags)
		return nil
	})
	if err != nil || len(c.rows) == 0 {
		return err
	}
	return visit(c)
}

func (c chunk) of(file string) views.Chunk {
	rows := make([]views.Row, len(c.rows))
	for i, r := range c.rows {
		rows[i] = r.Row
	}
	return views.Chunk{File: file, Index: c.index, Service: c.rows[0].service, Rows: rows}
}
