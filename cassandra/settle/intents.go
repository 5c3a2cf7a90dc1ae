package settle

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"viewcount/cassandra/layout"
	"viewcount/views"
)

// A server that dies in the middle of a view leaves one that was never acknowledged. That will not do for a
// write that has a record, or is a part of an import or a job. Such a write is stored as an intent before it
// is sent, and whoever finds the intent of a server that is gone records it as an open write.

// Intents has each server's, under its id, a slash and the number of a slot. Slots are used again, so they
// leave few tombstones.
func Intents() views.Collection { return views.Collection{Name: "intents"} }

// An intent's JSON is a stored format. A slot holds a list of them.
type intent struct {
	ID   string      `json:"id"`
	Lane layout.Lane `json:"lane"`
	layout.Write
}

type slots struct {
	mu    sync.Mutex
	made  int
	free  []string
	spent []string // still to be cleared
}

func (s *Settler) takeSlot() (key string) {
	p := &s.slots
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.free); n > 0 {
		key, p.free = p.free[n-1], p.free[:n-1]
		return key
	}
	p.made++
	return s.id + "/" + strconv.Itoa(p.made)
}

// clearSlot keeps a slot whose writes may be known to this server alone.
func (s *Settler) clearSlot(ctx context.Context, key string) {
	ctx, cancel := s.Stage(ctx)
	defer cancel()
	list := &s.slots.spent
	if s.backlog.empty() && s.tables.PutEntries(ctx, Intents(), []views.Entry{{Key: key}}) == nil {
		list = &s.slots.free
	}
	s.slots.mu.Lock()
	defer s.slots.mu.Unlock()
	*list = append(*list, key)
}

func (s *Settler) clearSpentSlots(ctx context.Context) {
	s.slots.mu.Lock()
	spent := s.slots.spent
	s.slots.spent = nil
	s.slots.mu.Unlock()
	for _, key := range spent {
		s.clearSlot(ctx, key)
	}
}

// intend stores the intents of the groups that need one, and then their entries. Call done once the groups
// have their answers.
func (s *Settler) intend(ctx context.Context, service string, groups []*group) (done func()) {
	var intents []intent
	var entries []views.Entry
	for _, g := range groups {
		if g.intended {
			intents, entries = append(intents, intent{g.id(), g.lane, layout.NewWrite(service, g.deltas, g.entries)}), append(entries, g.entries...)
		}
	}
	if intents == nil {
		return func() {}
	}
	staged, cancel := s.Stage(ctx)
	defer cancel()
	key := s.takeSlot()
	text, _ := json.Marshal(intents) // it holds nothing that can fail
	err := s.tables.PutIntent(staged, views.Entry{Key: key, Value: text})
	refused := errors.Is(err, ErrRefused)
	if err == nil && entries != nil {
		err = s.tables.PutEntries(staged, views.Trail(service), entries)
	}
	for _, g := range groups {
		if g.intended {
			if g.unsent = err; refused && g.first.Idempotency == nil {
				g.answer(views.Result{Err: views.NotWritten(err)})
			}
		}
	}
	if refused {
		return func() {
			s.slots.mu.Lock()
			defer s.slots.mu.Unlock()
			s.slots.free = append(s.slots.free, key)
		}
	}
	return func() { s.clearSlot(ctx, key) }
}

// adoptIntents may take a server for gone that is not. Recording a write that lands does no harm.
func (s *Settler) adoptIntents(ctx context.Context) error {
	var present []Notice
	return views.EachEntry(ctx, s.tables, Intents(), "", "", 100, func(e views.Entry) (err error) {
		server, _, _ := strings.Cut(e.Key, "/")
		if present == nil && server != s.id {
			present, err = s.tables.Notices(ctx)
		}
		if err != nil || server == s.id || slices.ContainsFunc(present, func(n Notice) bool { return n.Server == server }) {
			return err
		}
		var intents []intent
		if err := json.Unmarshal(e.Value, &intents); err != nil {
			s.logging.Do(func() { s.logFailure(s.unreadable(e.Key, err)) })
			return nil
		}
		for _, i := range intents {
			if err := s.record(ctx, openWrite{i.ID, s.Layout.Record(i.Write, i.Lane, s.Now())}); err != nil {
				return err
			}
		}
		return s.tables.PutEntries(ctx, Intents(), []views.Entry{{Key: e.Key}})
	})
}
