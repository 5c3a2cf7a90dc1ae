package transfer

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"

	"viewcount/views"
)

// A Source is the text of a file, and its name.
type Source struct {
	io.Reader
	Name string
}

// A file is a set of rows that the server knows by its digest. The zero file is none.
type file struct {
	*sorter
	views.File
	rows      int
	tagged    bool    // a row has tags
	subtracts bool    // a row is negative
	reader    *reader // that read it
	// unknown, unless it is nil, has the outcomes of its chunks, which the server had no record to tell of.
	unknown *outcomes
}

// newFile returns the file of the rows that fill adds. It lasts until the import is closed.
func (im *Import) newFile(fill func(add func(row) error) error) (*file, error) {
	s, err := newSorter()
	if err != nil {
		return nil, err
	}
	im.sorters = append(im.sorters, s)
	f := &file{sorter: s}
	err = fill(func(r row) error {
		if f.rows++; f.rows == 1 {
			f.First = r.At
		}
		if f.First, f.Last = min(f.First, r.At), max(f.Last, r.At); r.At != 0 {
			f.FirstDated = min(cmp.Or(f.FirstDated, r.At), r.At)
		}
		f.subtracts, f.tagged = f.subtracts || r.Views < 0, f.tagged || r.Tags != ""
		return f.add(byDay, r)
	})
	if err == nil {
		f.Digest, f.Sample, err = f.digest()
	}
	return f, err
}

// edited returns f with each of its rows edited, and asks after that file.
func (im *Import) edited(ctx context.Context, f *file, edit func(row) row) (*file, error) {
	other, err := im.newFile(func(add func(row) error) error {
		return f.each(byDay, func(r row) error { return cmp.Or(context.Cause(ctx), add(edit(r))) })
	})
	if err != nil {
		return nil, err
	}
	other.Name, other.Text = f.Name, f.Text
	return other, im.locate(ctx, other)
}

func undated(r row) row { r.At, r.Tags = 0, ""; return r }
func negated(r row) row { r.Views = -r.Views; return r }

// read sorts the rows of a source, shows each to see, and reports each line that is wrong by itself.
func (im *Import) read(ctx context.Context, source Source, dialect Dialect, see func(row)) (*file, error) {
	text := sha256.New()
	_, _ = io.WriteString(text, dialect.Service+"\x00") // the same bytes are other views in another service
	r, err := newReader(io.TeeReader(source, text), dialect)
	if err != nil {
		return nil, err
	}
	f, err := im.newFile(func(add func(row) error) error {
		for lines := 1; ctx.Err() == nil; lines++ {
			row, err := r.next()
			if err == nil {
				err = admit(row, im.terms)
			}
			switch fault, ok := errors.AsType[*Fault](err); {
			case ok:
				im.fault(fault)
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return fmt.Errorf("reading the file: %w", err)
			default:
				see(row)
				if err := add(row); err != nil {
					return err
				}
			}
			if lines%chunkRows == 0 {
				im.opts.Progress("reading", lines, -1)
			}
		}
		return context.Cause(ctx)
	})
	if err != nil {
		return nil, err
	}
	f.reader, f.Name, f.Flags, f.Text = r, source.Name, im.opts.Flags, hex.EncodeToString(text.Sum(nil))
	return f, nil
}

func admit(r row, terms views.Terms) error {
	err := cmp.Or(terms.CheckDate(r.At), admitTags(r, terms))
	if len(terms.Services) > 0 && !slices.Contains(terms.Services, r.service) {
		err = fmt.Errorf("the server does not count the service %q; check the id, or add it to the server's --services", r.service)
	}
	if err != nil {
		return &Fault{r.line, err}
	}
	return nil
}

// locate finds a file's stage. That of a file from before there were records shows in its chunks alone.
func (im *Import) locate(ctx context.Context, f *file) (err error) {
	if err := im.client.ask(ctx, StepStage, f.Digest, &f.Stage); err != nil || f.Stage != views.Unknown {
		return err
	}
	if f.unknown, err = im.send(ctx, StepProbe, shipment{file: f, name: f.Digest}); err != nil {
		return err
	}
	switch f.unknown.rows[views.AlreadyApplied] {
	case 0:
		f.Stage = views.Absent
	case f.rows:
		f.Stage = views.Held
	default:
		f.Stage = views.Arriving
	}
	return nil
}

// difference returns, for each episode, time and combination of tags, what next holds beyond old. So the store ends as if next had been
// imported in old's place, and live views are never touched. A run that resumes must find the same rows.
func (im *Import) difference(ctx context.Context, old, next *file) (*file, error) {
	err := old.each(byDay, func(r row) error {
		r.line = -r.line
		return cmp.Or(context.Cause(ctx), old.add(merged, negated(r)))
	})
	if err == nil {
		err = next.each(byDay, func(r row) error { return cmp.Or(context.Cause(ctx), old.add(merged, r)) })
	}
	if err != nil {
		return nil, err
	}
	return im.newFile(func(add func(row) error) error {
		return addUp(old.rowsOf(merged), func(r row) (cell, bool) { return cell{r.service, r.Key, r.At, r.Tags}, true }, func(s *sum) error {
			switch change := s.net(); {
			case !change.IsInt64():
				return fmt.Errorf("episode %q of content %q would change by %s, which does not fit in 64 bits", s.Episode, s.Content, change)
			case change.Sign() != 0:
				return add(row{Row: views.Row{Key: s.Key, Views: change.Int64(), At: s.at, Tags: s.tags}, service: s.service, line: max(s.highest.line, s.lowest.line)})
			}
			return context.Cause(ctx)
		})
	})
}
