// Package job does once, and in order, whatever must read the counts before it changes them.
//
// A job is a stored list of deltas, with a record of who asked for it and why. A service's jobs take turns.
// A server waits for the open writes, plans the job from a read that nothing disturbed, stores its deltas,
// and commits it by taking the service's next turn in one compare-and-set. From then on any server can
// finish it, since every step is safe to repeat, and none can begin the next until one has. There is no
// lease to run out. [Decide] says what to do next, and [Engine] does it.
package job

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

	"viewcount/views"
	"viewcount/views/audit"
)

// The collections' names, and the JSON of turns and jobs, are a stored format.

// Turns has the latest turn of each service that has had one, keyed by the service.
func Turns() views.Collection { return views.Collection{Name: "correction turns"} }

// finishedJobs has each finished job that had a key, by that key, for ever.
func finishedJobs(service string) views.Collection {
	return views.Collection{Service: service, Name: "correction keys"}
}

// plans holds the deltas of all who tried for one turn. Those of the job that took it stay for ever.
func plans(service string, turn int64) views.Collection {
	return views.Collection{Service: service, Name: "correction plans " + strconv.FormatInt(turn, 10)}
}

// A Turn is a job's place in its service's order. Its number only grows, so
// a plan that was made before another job can never be committed.
type Turn struct {
	Number int64
	Job    *Job `json:",omitempty"` // nil once it is finished
	// Counted is the last turn whose job had deltas.
	Counted int64 `json:",omitempty"`

	stored []byte
}

// A Job is a record, and the size of its plan.
type Job struct {
	Record audit.Record
	// Key and Payload are the hashes of its idempotency key and its arguments. A hiding has neither.
	Key, Payload string `json:",omitempty"`
	// Parts is how many keyed writes its deltas are stored as.
	Parts int `json:",omitempty"`
	// Turn says where they are kept, and is 0 if they were not.
	Turn int64 `json:",omitempty"`
}

// A Request asks for a job.
type Request struct {
	Job
	// Reads is what Plan will read, and so the open writes to wait for.
	Reads views.Selection
	// Plan reads, and adds the job's deltas. It may be called again, with an empty plan. Nil changes no count.
	Plan func(context.Context, *Plan) error
}

// Keyed returns a job that is done once for its key, and binds the key to the arguments that decide what
// it changes. None of them holds a NUL.
func Keyed(r audit.Record, key string, args ...string) Job {
	keyHash, payloadHash := hashOf(key), hashOf(args...)
	return Job{Record: r, Key: hex.EncodeToString(keyHash[:]), Payload: hex.EncodeToString(payloadHash[:])}
}

// hashOf is a stored format.
func hashOf(parts ...string) views.Hash {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return views.Hash(sum[:])
}

// DecodeTurn reads a value of [Turns], which may be nil.
func DecodeTurn(stored []byte) (t Turn, err error) {
	t.stored = stored
	err = audit.Decode(stored, &t)
	return t, err
}
