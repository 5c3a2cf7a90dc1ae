package job

import (
	"time"

	"viewcount/views/audit"
)

const (
	// turnWait is how long a job waits for those before it.
	turnWait = 10 * time.Second
	// pendingWait is how long a part that the store has taken on is waited for. Any server goes on later.
	pendingWait = 3 * time.Second
)

// A Step is what a server must do next about a service's jobs.
type Step string

// The last two end an attempt, as does any I/O that fails.
const (
	ReadingTurn Step = "reading the turn"
	LookingUp   Step = "looking up" // a finished job that the wanted one repeats
	Settling    Step = "settling"   // pass the barrier
	Queueing    Step = "queueing"   // wait for this server's other jobs of the service
	Planning    Step = "planning"   // read, and store the deltas
	Committing  Step = "committing" // take the next turn, if the stored one is unchanged
	Recording   Step = "recording"  // list the open job, and see whether another server has finished it
	Applying    Step = "applying"   // send its next part
	Closing     Step = "closing"    // note that it is finished, and free the turn
	Answering   Step = "answering"  // with the Answer, which is zero if no job was wanted
	GivingUp    Step = "giving up"
)

// An Attempt is what one server has observed while it tries for one job. It may be dropped at any step,
// since whatever must outlast a crash is in the stored [Turn].
type Attempt struct {
	Wanted *Job // nil to finish the open job, and begin none
	// Settled says that the barrier is passed. Queued says that this server has no other job of the
	// service running, and Since is when it began to wait for that.
	Settled, Queued bool
	Since           time.Time
	Answer          *audit.Record
	Seen            // starts afresh whenever the turn may have changed
}

// Seen is what holds for one reading of the turn.
type Seen struct {
	Turn     *Turn
	LookedUp bool
	Planned  *Turn // the next one
	Recorded bool
	Applied  int       // parts of the open job that have landed whole
	Pending  time.Time // since when the next has been waited for, or zero
}

// Decide returns the next step. Every step is safe to race with another server's, and to be cut short.
func Decide(a Attempt, now time.Time) Step {
	switch {
	case a.Answer != nil:
		return Answering
	case a.Turn == nil:
		return ReadingTurn
	case a.Turn.Job != nil:
		return finish(a, now)
	case a.Wanted == nil:
		return Answering
	case !a.LookedUp:
		return LookingUp
	case !a.Settled:
		return Settling
	case !a.Queued:
		return Queueing
	case a.Planned != nil:
		return Committing
	case now.Sub(a.Since) > turnWait:
		return GivingUp
	default:
		return Planning
	}
}

// finish carries out a committed turn, whoever committed it.
func finish(a Attempt, now time.Time) Step {
	switch {
	case !a.Queued:
		return Queueing
	case !a.Recorded:
		return Recording
	case a.Applied == a.Turn.Job.Parts:
		return Closing
	case !a.Pending.IsZero() && now.Sub(a.Pending) > pendingWait:
		return GivingUp
	default:
		return Applying
	}
}
