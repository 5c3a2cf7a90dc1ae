package ranking

import (
	"cmp"
	"time"

	"viewcount/views"
	"viewcount/views/catalogue"
)

// The limits of a request, which whoever makes one must keep to.
const (
	MaxFirst = 100
	MaxRank  = 1000
	MaxAmong = 10_000
)

// Span is the period of a request that gives its own times. The one before it is as long.
const Span views.Period = "SPAN"

// A Request asks for a page of a ranking.
type Request struct {
	Service  string
	Period   views.Period
	TimeZone string // an IANA name
	// From and To bound the period [Span].
	From, To time.Time
	// Group confines the ranking to its contents, unless it is nil.
	Group *catalogue.Group
	// Among confines the ranking to these contents, unless it is nil.
	Among []string
	// Content, unless it is "", confines a ranking of episodes to one content.
	Content       string
	Offset, First int
	// Where counts only the views that it keeps.
	Where views.Where
	// Previous asks for ranks and views in the period before, which has to be read too.
	Previous bool
}

type kind int

const (
	topContents kind = iota + 1
	topEpisodes
	trending
	everyContent // topContents to its end, as the rank of each
)

// A question is what the requests that share an answer have in common.
type question struct {
	service *service
	edits   int64 // calls of Changed so far
	kind    kind
	period  views.Period
	// The slots of a calendar period, so that zones which agree share an answer, and a new day shows at once.
	before, from, to views.Slot
	previous         bool
	scope            uint64 // a hash of it
	where            views.Where
	depth            int
}

// question checks a request, and leaves its service to be filled in.
func (r *Rankings) question(kind kind, req Request) (question, scope, error) {
	zone, zoneErr := r.zones.Load(req.TimeZone)
	if err := cmp.Or(r.policy.CheckService(req.Service), req.check(), zoneErr); err != nil {
		return question{}, scope{}, err
	}
	in, hash := r.newScope(kind, req)
	q := question{kind: kind, period: req.Period, scope: hash, where: req.Where, depth: MaxFirst}
	if req.Offset+req.First > q.depth {
		q.depth = MaxRank
	}
	if req.Period == views.AllTime {
		return q, in, nil
	}
	before, from, to := req.Period.Slots(r.now(), zone)
	name, limit := string(req.Period), r.retention.First()
	if req.Period == Span {
		if err := views.CheckRange(req.From, req.To); err != nil {
			return q, in, err
		}
		from, to = views.SlotOf(req.From), views.SlotOf(req.To.Add(-time.Nanosecond))+1
		name, before = "the span", from-(to-from)
	}
	if from < limit.Slot() {
		return q, in, views.Errorf(views.BadInput, "%s began before %s, the first day whose history is kept; ask for a later period, or have the operator raise --history-days",
			name, limit.Time().Format(time.DateOnly))
	}
	q.previous = req.Previous && before >= limit.Slot()
	if req.Period.Hours() == 0 {
		q.before, q.from, q.to = before, from, to
	}
	return q, in, nil
}

// slots returns the period [from, to) as it stands at now, and the start of the one before.
func (q question) slots(now time.Time) (before, from, to views.Slot) {
	if q.period.Hours() == 0 {
		return q.before, q.from, q.to
	}
	before, from, _ = q.period.Slots(now, time.UTC)
	return before, from, (views.DayOf(now) + 1).Slot() // no view is in the future, so today's table serves all day
}

// daysBack returns how many days before today the answer reads.
func (q question) daysBack(now time.Time) views.Day {
	before, first, _ := q.slots(now)
	switch {
	case q.period == views.AllTime:
		return 0
	case q.kind == trending:
		first -= usualDays * views.SlotsPerDay
	case q.previous:
		first = before
	}
	return views.DayOf(now) - first.Day()
}

func (req Request) check() error {
	if req.Where != "" && req.Period == views.AllTime {
		return views.Errorf(views.BadInput, "tags are kept with the history, so `where` does not go with ALL_TIME; choose another period")
	}
	for _, id := range req.Among {
		if err := views.CheckID("an id in among", id); err != nil {
			return err
		}
	}
	if req.Content != "" {
		return views.CheckID("contentId", req.Content)
	}
	return nil
}
