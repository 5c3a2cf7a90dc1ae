package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"viewcount/views"
)

// Feed writes, as CSV, the rows of `export --history` that changed since the run that wrote the file at path, with 0
// for one that is gone. It writes none until it has read them all. Whatever part of a failed run's rows the receiver
// takes, the next run leaves it right.
func (c *Client) Feed(ctx context.Context, out io.Writer, service, path string, progress func(rows int)) (rows int, err error) {
	purpose := "export --history --since"
	if service != "" {
		purpose = fmt.Sprintf("export --service %q --history --since", service)
	}
	m, err := openMirror(path, purpose)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, m.close()) }()
	if m.notes.Writing {
		err = m.doubtOwed()
	}
	if err == nil {
		err = (&pull{Client: c, mirror: m, progress: progress}).run(ctx, service)
	}
	if m.notes.Writing = true; err == nil {
		err = m.commit()
	}
	if err != nil {
		return 0, err
	}
	w := newWriter(out, views.Export{History: true})
	if err := m.writeOwed(ctx, w); err != nil {
		w.abandon()
		return 0, fmt.Errorf("the export was cut short after %d rows, and the next run writes them again: %w", w.rows, err)
	}
	if file, ok := out.(*os.File); ok {
		_ = file.Sync() // the rows must outlast a power cut if the note that they were written does; a pipe refuses
	}
	m.notes.Writing = false
	if err := m.tx.DeleteBucket([]byte("owed")); err != nil {
		return 0, err
	}
	return w.rows, m.commit()
}

// doubtOwed has the rows of a run that was cut short written again, even those that go back to what they were.
func (m *mirror) doubtOwed() error {
	err := m.eachOwed(func(p place, b *block) error {
		for i, r := range b.rows {
			b.rows[i].doubt = r.owed()
		}
		if err := m.put(p, b); err != nil || m.weight < commitWeight {
			return err
		}
		return m.commit()
	})
	m.notes.Writing = false
	return err
}

func (m *mirror) writeOwed(ctx context.Context, w *writer) error {
	frame := views.Frame{TagNames: m.notes.TagNames}
	err := w.write(frame)
	if err == nil {
		err = m.eachOwed(func(p place, b *block) error {
			frame = views.Frame{Service: p.service, Rows: frame.Rows[:0]}
			for _, r := range b.rows {
				if r.owed() {
					frame.Rows = append(frame.Rows, views.Row{Key: views.Key{Content: p.content, Episode: r.Episode}, Views: r.Views, At: r.Slot.Time().Unix(), Tags: r.Tags})
				}
			}
			return errors.Join(w.write(frame), ctx.Err())
		})
	}
	if err != nil {
		return err
	}
	return w.flush()
}
