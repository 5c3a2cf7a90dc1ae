package settle

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"viewcount/internal/ground/clock"
	"viewcount/views"
	"viewcount/views/hold"
)

// Each server keeps a notice in the store, and reads the others'. A notice says that the server is there, which
// contents its jobs want to stand still, and for which of the others' holds it has no write under way.
const (
	// NoticeLifetime is how long after its last notice a server is taken for gone.
	NoticeLifetime = 15 * time.Second
	noticePoll     = 250 * time.Millisecond
	// A notice is renewed at every fourth poll, and its server is in doubt once it is older than freshNotice.
	pollsPerNotice = 4
	freshNotice    = 3 * time.Second
)

// Servers has each notice, under the id of its server.
func Servers() views.Collection { return views.Collection{Name: "servers"} }

// A notice's JSON is a stored format.
type notice struct {
	Holds   map[string]request `json:"holds,omitempty"`
	Drained []string           `json:"drained,omitempty"`
}

type request struct {
	Service  string        `json:"service"`
	Contents []string      `json:"contents"`
	For      time.Duration `json:"for"`
}

type presence struct {
	announcing turnstile // guards the rest, and keeps a later notice from being overwritten
	asked      map[string]request
	obeyed     map[string]*hold.Hold
	announced  []byte
	polls      int
}

// announce stores this server's notice, unless that would only repeat it.
func (s *Settler) announce(ctx context.Context) error {
	p := &s.presence
	n := notice{Holds: p.asked}
	for _, id := range slices.Sorted(maps.Keys(p.obeyed)) {
		select {
		case <-p.obeyed[id].Drained():
			if s.allRecorded() {
				n.Drained = append(n.Drained, id)
			}
		default:
		}
	}
	text, _ := json.Marshal(n) // it holds nothing that can fail
	if bytes.Equal(text, p.announced) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, freshNotice)
	defer cancel()
	p.announced = nil
	err := s.tables.Announce(ctx, s.id, text)
	if err == nil {
		p.announced = text
	}
	return err
}

// others returns the notices of the other servers, and whether all of them are fresh.
func (s *Settler) others(ctx context.Context) (others []notice, fresh bool, err error) {
	stored, err := s.tables.Notices(ctx)
	fresh = true
	for _, n := range stored {
		if n.Server != s.id {
			var other notice
			_ = json.Unmarshal(n.Text, &other) // one that cannot be read has drained nothing
			others, fresh = append(others, other), fresh && n.Age <= freshNotice
		}
	}
	return others, fresh, err
}

// attend renews this server's notice, and obeys the others'. A failure stops no view: the next poll tries again.
func (s *Settler) attend(ctx context.Context) {
	p := &s.presence
	unlock := p.announcing.lock()
	if p.polls++; p.polls%pollsPerNotice == 0 {
		p.announced = nil
	}
	_ = s.announce(ctx)
	unlock()

	reading, cancel := context.WithTimeout(ctx, freshNotice)
	defer cancel()
	others, _, err := s.others(reading)
	if err != nil {
		return
	}
	defer p.announcing.lock()()
	ended := p.obeyed
	p.obeyed = map[string]*hold.Hold{}
	for _, other := range others {
		for id, r := range other.Holds {
			if p.obeyed[id] = ended[id]; ended[id] == nil {
				p.obeyed[id] = s.Gate.Hold(r.Service, r.Contents, r.For)
			}
			delete(ended, id)
		}
	}
	for _, h := range ended {
		h.End()
	}
	_ = s.announce(ctx)
}

// ask adds a hold to this server's notice, or takes it out if r is nil.
func (s *Settler) ask(ctx context.Context, id string, r *request) error {
	p := &s.presence
	defer p.announcing.lock()()
	if p.asked == nil {
		p.asked = map[string]request{}
	}
	if delete(p.asked, id); r != nil {
		p.asked[id] = *r
	}
	return s.announce(ctx)
}

// Hold implements [views.Barrier]. Each server's hold begins after this one's and is as long, so all last
// while this one does.
func (s *Settler) Hold(ctx context.Context, service string, contents []string, d time.Duration, read func(context.Context) error) (bool, error) {
	ctx = views.Everywhere(ctx)
	// No view is held back for a server that may never answer.
	for waited, fresh := time.Duration(0), false; !fresh; waited += noticePoll {
		var err error
		if _, fresh, err = s.others(ctx); err == nil && !fresh {
			err = clock.Sleep(ctx, noticePoll)
		}
		if err != nil || waited > NoticeLifetime {
			return false, err
		}
	}
	own, id := s.Gate.Hold(service, contents, d), uuid.NewString()
	defer own.End()
	defer func() { _ = s.ask(ctx, id, nil) }() // if it fails, the next poll announces it
	if err := s.ask(ctx, id, &request{service, contents, d}); err != nil {
		return false, err
	}
	select {
	case <-own.Drained():
	case <-own.Ended():
		return false, nil
	}
	for {
		others, _, err := s.others(ctx)
		if err != nil {
			return false, err
		}
		if s.allRecorded() && !slices.ContainsFunc(others, func(n notice) bool { return !slices.Contains(n.Drained, id) }) {
			err = read(ctx)
			return own.End(), err
		}
		select {
		case <-time.After(noticePoll / 5):
		case <-own.Ended():
			return false, nil
		}
	}
}

// allRecorded is false while this server alone knows of a write that may yet be sent.
func (s *Settler) allRecorded() bool {
	s.streams.mu.Lock()
	defer s.streams.mu.Unlock()
	return s.backlog.empty() && !slices.ContainsFunc(s.streams.failed, func(f failedSeal) bool { return f.unsure })
}
