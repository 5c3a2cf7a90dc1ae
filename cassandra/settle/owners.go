package settle

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"viewcount/cassandra/layout"
	"viewcount/views"
)

// Owners has an entry for each server that may have a seal or a journal to finish, under the server's name.
func Owners() views.Collection { return views.Collection{Name: "owners"} }

const (
	// An entry is renewed before any write that comes renewAfter later, and is kept for ownerLifetime. So a
	// server that was only frozen, and a row that lands late, are still found.
	renewAfter    = time.Hour
	ownerLifetime = AuditSpan + renewAfter
)

// An Owner is a value of [Owners]. Its JSON is a stored format.
type Owner struct {
	Server uint64    `json:"server"`
	At     time.Time `json:"at"`
	// Journals are the services that it has a journal for.
	Journals []string `json:"journals,omitempty"`
}

// enrol makes sure that this server's entry is stored, with a journal for the service unless that is "".
func (s *Settler) enrol(ctx context.Context, journal string) error {
	current := func() (Owner, bool) {
		o := *s.enrolled.Load()
		return o, s.Now().Sub(o.At).Abs() < renewAfter && (journal == "" || slices.Contains(o.Journals, journal))
	}
	if _, ok := current(); ok {
		return nil
	}
	defer s.enrolling.lock()()
	o, ok := current()
	if ok {
		return nil
	}
	if o.At = s.Now(); journal != "" && !slices.Contains(o.Journals, journal) {
		o.Journals = append(slices.Clone(o.Journals), journal)
	}
	text, _ := json.Marshal(o) // only a time outside the years 0 to 9999 can fail
	err := s.tables.PutEntries(views.Everywhere(ctx), Owners(), []views.Entry{{Key: s.id, Value: text}})
	if err != nil { // a data centre is lost, and will be told when it is back
		err = s.tables.PutEntries(ctx, Owners(), []views.Entry{{Key: s.id, Value: text}})
	}
	if err == nil {
		s.enrolled.Store(&o)
	}
	return err
}

func (s *Settler) owners(ctx context.Context) (owners []Owner, err error) {
	err = views.EachEntry(ctx, s.tables, Owners(), "", "", 1000, func(e views.Entry) error {
		var o Owner
		if err := json.Unmarshal(e.Value, &o); err != nil {
			s.logging.Do(func() { s.logFailure(s.unreadable(e.Key, err)) })
		} else {
			owners = append(owners, o)
		}
		return nil
	})
	return owners, err
}

// gone returns the owners that have no notice, and whether this server is the first of those that have one.
// A server may be taken for gone that is not. Finishing its work for it does no harm.
func (s *Settler) gone(ctx context.Context) (gone []Owner, first bool, err error) {
	owners, err := s.owners(ctx)
	if owners = slices.DeleteFunc(owners, func(o Owner) bool { return o.Server == s.server }); len(owners) == 0 || err != nil {
		return nil, false, err
	}
	present, err := s.tables.Notices(ctx)
	if err != nil {
		return nil, false, err
	}
	return slices.DeleteFunc(owners, func(o Owner) bool {
		return slices.ContainsFunc(present, func(n Notice) bool { return n.Server == layout.ServerName(o.Server) })
	}), !slices.ContainsFunc(present, func(n Notice) bool { return n.Server < s.id }), nil
}

// adoptSeals records whatever a server sealed and did not land. It reports whether all of its seals are finished.
func (s *Settler) adoptSeals(ctx context.Context, o Owner) (finished bool, err error) {
	seals, err := s.tables.Seals(ctx, o.Server, 0)
	finished = true
	for i := 0; i < len(seals) && err == nil; i++ {
		if seal := seals[i]; !seal.Done && !seal.Void {
			seal, err = s.finishSeal(ctx, seal)
			finished = finished && (seal.Done || seal.Void)
		}
	}
	return finished, err
}

// Adopt counts the journals of the servers that are gone. One server does it, so that they do not bid against
// each other, though that would be safe.
func (s *Settler) Adopt(ctx context.Context) error {
	gone, first, err := s.gone(ctx)
	if !first {
		return err
	}
	var errs []error
	for _, o := range gone {
		finished, err := s.adoptSeals(ctx, o)
		expired := s.Now().Sub(o.At) > ownerLifetime
		for _, service := range o.Journals {
			j := s.newJournal(o.Server, service)
			if err = errors.Join(err, j.drain(ctx)); err == nil && expired {
				err = j.discard(ctx)
			}
		}
		if err == nil && finished && expired && s.finishStreams(ctx) {
			err = s.tables.PutEntries(ctx, Owners(), []views.Entry{{Key: layout.ServerName(o.Server)}})
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
