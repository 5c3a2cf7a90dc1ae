package layout

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"viewcount/views"
)

// A Lane carries writes one at a time, and each adds 1 to the lane's receipt in the same mutation as
// its counts. A lane is used again only after a write has landed whole, so a receipt that reaches Seq
// proves that this write landed, and one that stands at Seq-1 that it has not yet.
type Lane struct {
	Epoch views.Day `json:"epoch"` // receipts are deleted by it
	ID    uuid.UUID `json:"id"`
	Seq   int64     `json:"seq"`
}

// Forever is the epoch of receipts that are never deleted.
const Forever views.Day = 1<<31 - 1

// NewLane returns a lane that nothing has used.
func NewLane(epoch views.Day) Lane { return Lane{epoch, uuid.New(), 1} }

// A Delta is a [views.Delta] as it is stored.
type Delta struct {
	Content string     `json:"content"`
	Episode string     `json:"episode"`
	By      int64      `json:"by"`
	Slot    views.Slot `json:"slot"`
	Tags    views.Tags `json:"tags,omitempty"`
}

func storedDelta(d views.Delta) Delta { return Delta{d.Content, d.Episode, d.By, d.Slot, d.Tags} }

func (d Delta) delta() views.Delta {
	return views.Delta{Key: views.Key{Content: d.Content, Episode: d.Episode}, By: d.By, Slot: d.Slot, Tags: d.Tags}
}

// A Write is all that is needed to make a write's plan again.
type Write struct {
	Service string  `json:"service,omitempty"`
	Deltas  []Delta `json:"deltas,omitempty"`
	// Entries are [views.Write.Record].
	Entries []views.Entry `json:"entries,omitempty"`
}

// NewWrite returns the stored form of some deltas, and of the entries that go with them.
func NewWrite(service string, deltas []views.Delta, entries []views.Entry) Write {
	w := Write{Service: service, Deltas: make([]Delta, len(deltas)), Entries: entries}
	for i, d := range deltas {
		w.Deltas[i] = storedDelta(d)
	}
	return w
}

// A Claim binds an idempotency key to a write, and to the lane that will carry it. The lane's receipts then
// tell any server whether that write landed, so no gap opens between claiming and counting.
type Claim struct {
	Payload []byte `json:"payload"`
	// Lane has a Seq of 0, which every receipt reaches, once the write is known to count on other lanes.
	Lane Lane      `json:"lane"`
	At   time.Time `json:"at"`
	// Version is the plan's.
	Version int `json:"version,omitempty"`
	// Repeat says that its view was a repeat. Only a key that came from another store has it.
	Repeat bool `json:"repeat,omitempty"`
	// Write lacks its deltas if the key is permanent, since they would stay for ever, and is empty before
	// format 3. The deltas are then those of the next write with the same payload.
	Write
}

// NewClaim returns the claim for a keyed write.
func NewClaim(service string, w views.Write, lane Lane) Claim {
	if w.Idempotency.Permanent {
		w.Deltas = nil
	}
	return Claim{Payload: w.Idempotency.Payload[:], Lane: lane, At: w.Now, Version: planVersion, Write: NewWrite(service, w.Deltas, w.Record)}
}

// A Record is a write whose fate is open. It says the same whoever stores it, and however often.
type Record struct {
	Plan Plan `json:"plan"`
	Lane Lane `json:"lane"`
	// Due is when a mutation that has not landed may be sent again.
	Due time.Time `json:"due"`
	// Entries go into the trail of Service before anything is sent.
	Service string        `json:"service,omitempty"`
	Entries []views.Entry `json:"entries,omitempty"`
}

// Record returns the record of a write that was sent, or may have been, on a lane.
func (l Layout) Record(w Write, lane Lane, due time.Time) Record {
	deltas := make([]views.Delta, len(w.Deltas))
	for i, d := range w.Deltas {
		deltas[i] = d.delta()
	}
	return Record{l.Plan(w.Service, deltas), lane, due, w.Service, w.Entries}
}

// planMark starts a record. Those of format 1 lack it.
const planMark = "plan:"

// Encode returns the record as it is stored.
func (r Record) Encode() string {
	text, _ := json.Marshal(r) // only a time outside the years 0 to 9999 can fail
	return planMark + string(text)
}

// DecodeRecord refuses a record that this program could not settle as it was meant.
func DecodeRecord(text string) (r Record, err error) {
	if err := json.Unmarshal([]byte(strings.TrimPrefix(text, planMark)), &r); err != nil {
		return r, err
	}
	if r.Plan.Version != planVersion || len(r.Plan.Mutations) == 0 {
		return r, fmt.Errorf("its plan has version %d and %d mutations", r.Plan.Version, len(r.Plan.Mutations))
	}
	for _, m := range r.Plan.Mutations {
		for _, c := range m.Cells {
			if !slices.Contains([]Table{Counts, Totals, EpisodeDays, ContentDays, EpisodeTags, ContentTags}, c.Table) {
				return r, fmt.Errorf("its plan names the unknown table %q", c.Table)
			}
		}
	}
	return r, nil
}

// RecordID names the record of a lane's write, which has an idempotency key unless that is nil.
func RecordID(lane Lane, key *views.Idempotency) string {
	id := fmt.Sprintf("%s/%d", lane.ID, lane.Seq)
	if key != nil {
		id += fmt.Sprintf("/%x", key.Key)
	}
	return id
}

// KeyOf returns the hash of the idempotency key in a record's id, or nil.
func KeyOf(recordID string) []byte {
	parts := strings.Split(recordID, "/")
	if len(parts) != 3 {
		return nil
	}
	key, _ := hex.DecodeString(parts[2])
	return key
}
