package job

import (
	"viewcount/views"
	"viewcount/views/audit"
)

// A hiding follows the first byte of a value in [views.HiddenSet]. Its JSON is a stored format.
type hiding struct {
	Turn   int64
	Record audit.Record
}

func (d *driver) readHiding(content string) (h hiding, stored []byte, err error) {
	if stored, err = d.get(views.HiddenSet(d.service), content); stored != nil {
		err = audit.Decode(stored[1:], &h)
	}
	return h, stored, err
}

// sameHiding returns the record of a content's last hiding or showing if r repeats it, or nil.
func (d *driver) sameHiding(r audit.Record) (*audit.Record, error) {
	h, _, err := d.readHiding(r.Key.Content)
	if last := h.Record; err == nil && last.Kind == r.Kind && last.Actor == r.Actor && last.Reason == r.Reason {
		return &last, nil
	}
	return nil, err
}

// storeHiding never replaces a later turn's value, so a server that was held up undoes nothing.
func (d *driver) storeHiding() error {
	r, value := d.Turn.Job.Record, []byte{0}
	if r.Kind == audit.Hide {
		value[0] = 1
	}
	value = append(value, audit.Encode(hiding{d.Turn.Number, r})...)
	for {
		last, stored, err := d.readHiding(r.Key.Content)
		if err != nil || last.Turn >= d.Turn.Number {
			return err
		}
		if swapped, err := d.store.SwapEntry(d.ctx, views.HiddenSet(d.service), r.Key.Content, stored, value); swapped || err != nil {
			return err
		}
	}
}
