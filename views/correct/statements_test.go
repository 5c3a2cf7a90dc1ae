package correct_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/internal/testkit/storetest"
	"viewcount/views"
	"viewcount/views/access"
	"viewcount/views/statement"
)

// Statements are tested here, since their promises are about corrections, and a Cassandra world is slow to make.

func (s *server) close(name string, from, to time.Time) (*statement.Statement, error) {
	return s.Statements.Close(s.t.Context(), admin, s.service, name, from, to)
}

func (s *server) linesOf(closed *statement.Statement) (lines []statement.Line) {
	storetest.Equal(s.t, "reading lines", closed.Lines(s.t.Context(), statement.Place{}, func(_ statement.Place, l statement.Line) bool {
		lines = append(lines, l)
		return true
	}), nil)
	return lines
}

func (s *server) csv(closed *statement.Statement) string {
	var text strings.Builder
	storetest.Equal(s.t, "writing", closed.WriteCSV(s.t.Context(), &text), nil)
	return text.String()
}

func onQuarter(t time.Time) time.Time { return views.SlotOf(t).Time() }

// A watched store calls a function in the middle of each page that a closing reads: after its tagged views.
type watched struct {
	views.Store
	midPage atomic.Pointer[func()]
	// midEpisode is the same for an episode that is read again, unless its content is held.
	midEpisode func()
	holds      int
}

func (w *watched) Hold(ctx context.Context, service string, contents []string, d time.Duration, read func(context.Context) error) (bool, error) {
	w.midEpisode, w.holds = nil, w.holds+1
	return w.Store.Hold(ctx, service, contents, d, read)
}

func (w *watched) Sums(ctx context.Context, service string, of views.Selection, in views.Intervals, yield func(views.Key, int, int64)) error {
	if f := w.midPage.Load(); f != nil && of.Span != (views.Span{}) {
		(*f)()
	} else if of.Episodes != nil && w.midEpisode != nil {
		w.midEpisode()
	}
	return w.Store.Sums(ctx, service, of, in, yield)
}

// A meddler changes the past at random. Contents with an even number only ever get tagged views.
type meddler struct {
	*server
	random *rand.Rand
	serial int
	made   []string // the ids of corrections
}

// manyEpisodes take more than one page.
const manyEpisodes = 1300

func episode(i int) views.Key {
	return views.Key{Content: fmt.Sprintf("c%02d", i%26), Episode: fmt.Sprint(i / 26)}
}

func (m *meddler) delta(i int) views.Delta {
	tags := []views.Tags{kr, us, ""}[m.random.IntN(2+i%2)]
	return views.Delta{Key: episode(i), By: 1 + m.random.Int64N(9), Slot: views.SlotOf(m.world.now()) - views.Slot(m.random.IntN(38*views.SlotsPerDay)), Tags: tags}
}

func (m *meddler) addViews() {
	var deltas []views.Delta
	for range 20 {
		deltas = append(deltas, m.delta(m.random.IntN(manyEpisodes)))
	}
	m.write(deltas...)
	d := m.delta(m.random.IntN(manyEpisodes))
	m.serial++
	must(m.Ingester.Import(access.WithCaller(m.t.Context(), admin), views.Chunk{
		File: fmt.Sprint(m.serial), Service: m.service, Rows: []views.Row{{Key: d.Key, Views: d.By, At: d.Slot.Time().Unix(), Tags: d.Tags}},
	}))
}

func (m *meddler) correct() {
	m.serial++
	i, key := m.random.IntN(manyEpisodes), fmt.Sprint(m.serial)
	switch m.serial % 4 {
	case 0:
		m.made = append(m.made, must(m.clear(views.Key{Content: episode(i).Content}, new(m.world.now().Add(-20*day)), nil, key)).ID)
	case 1:
		if len(m.made) > 0 {
			if _, err := m.revert(m.made[m.random.IntN(len(m.made))], key); err != nil && views.CodeOf(err) != views.BadInput {
				m.t.Error(err)
			}
		}
	default: // between the first page and the last
		ends := []views.Key{episode(i / 26 * 26), episode(i/26*26 + 24)}
		m.made = append(m.made, must(m.move(ends[m.serial%2], ends[1-m.serial%2], key)).ID)
	}
}

// An account is what a span's statement and its adjustments come to.
type account struct {
	span string
	views.Key
	tags views.Tags
}

// statementsAddUp closes span after span while another server changes the past, and history expires.
func statementsAddUp(t *testing.T, w *world, seed uint64) {
	store := &watched{Store: w.open(t)}
	s := w.start(t, store, fmt.Sprint("statements ", seed))
	m := &meddler{server: w.start(t, w.open(t), s.service), random: rand.New(rand.NewPCG(seed, 23))}
	var opening []views.Delta
	for i := range manyEpisodes {
		opening = append(opening, m.delta(i), m.delta(i))
	}
	m.write(opening...)

	var closed []*statement.Statement
	var files []string
	stated, history := map[account]int64{}, map[cell]int64{}
	end, adjustments := onQuarter(w.now().Add(-39*day)), 0
	closeNext := func(to time.Time) {
		next := must(s.close(fmt.Sprint(len(closed)), end, to))
		closed, files, end = append(closed, next), append(files, s.csv(next)), to
		var own, net int64
		for _, l := range s.linesOf(next) {
			span := l.Adjusts
			if net += l.Views; span == "" {
				span, own = next.Record.Statement.Name, own+l.Views
			} else {
				adjustments++
			}
			stated[account{span, l.Key(), l.Tags}] += l.Views
			if l.Tags == "" && l.Content[2]%2 == 0 {
				t.Fatalf("%v never had untagged views, and has a line of %d", l.Key(), l.Views)
			}
		}
		storetest.Equal(t, "its totals", []int64{next.Record.Statement.Views, next.Record.Statement.Adjustments}, []int64{own, net - own})
	}
	// What has expired stays as the last closing saw it.
	compare := func(when string) {
		first := must(s.Retention.Advance(t.Context())).Slot()
		maps.DeleteFunc(history, func(c cell, _ int64) bool { return c.slot >= first })
		maps.Copy(history, s.cells())
		left := maps.Clone(stated)
		for c, n := range history {
			if i := slices.IndexFunc(closed, func(s *statement.Statement) bool { return c.slot.Time().Before(*s.Record.To) }); i >= 0 {
				left[account{fmt.Sprint(i), c.Key, c.tags}] -= n
			} else {
				delete(history, c)
			}
		}
		maps.DeleteFunc(left, func(_ account, n int64) bool { return n == 0 })
		if len(left) > 0 {
			t.Fatalf("seed %d, after statement %d, %s: statements less history are %.500s", seed, len(closed)-1, when, fmt.Sprint(left))
		}
	}
	// beside has do run in the middle of the next few pages that are read.
	beside := func(do func()) {
		left := 3
		store.midPage.Store(new(func() {
			if left--; left >= 0 {
				do()
			}
		}))
	}
	for range 3 {
		m.addViews()
		beside(func() { m.correct(); m.correct() })
		closeNext(onQuarter(w.now().Add(-7 * day)))
		compare("beside corrections")

		beside(func() { m.addViews(); m.correct() })
		closeNext(onQuarter(w.now().Add(-3 * day)))
		store.midPage.Store(nil)
		closeNext(onQuarter(w.now()))
		compare("after late views")

		m.correct()
		w.advance(time.Duration(8+m.random.IntN(9)) * day)
	}
	if adjustments < 50 {
		t.Errorf("only %d lines were adjustments", adjustments)
	}
	for i, again := range must(m.Statements.List(t.Context(), admin, s.service, 100)) {
		file := files[len(files)-1-i]
		storetest.Equal(t, "an old statement, and its digest", []any{m.csv(again) == file, again.Record.Statement.Digest}, []any{true, fmt.Sprintf("%x", sha256.Sum256([]byte(file)))})
	}
}

func TestStatementsAddUpWithOtherSeeds(t *testing.T) {
	for seed := range uint64(3) {
		statementsAddUp(t, embeddedWorld(t, autumn), 10+seed)
	}
}

// closingCrashes kills a server before and after each change that a closing makes, and has another take over.
func closingCrashes(t *testing.T, w *world) {
	store, heir := w.open(t), w.start(t, w.open(t), "")
	from, to, resumed := onQuarter(w.now().Add(-2*day)), onQuarter(w.now()), 0
	for moment, survived := 1, false; !survived; moment++ {
		heir.service = fmt.Sprint("closing crash at ", moment)
		heir.add(a1, 7, from)
		doomed := w.start(t, store, heir.service)
		doomed.store.dieIn(moment)
		_, err := doomed.close("n", from, to)
		doomed.stop()
		survived = err == nil

		w.advance(time.Minute)
		storetest.Equal(t, "resuming", heir.Statements.Resume(), nil)
		if !survived && must(heir.Statements.Get(t.Context(), admin, heir.service, "n")) != nil {
			storetest.Equal(t, "what its caller was told", views.CodeOf(err), views.OutcomeUnknown)
			resumed++
		} else if !survived && moment > 1 {
			t.Errorf("%s: nobody finished it", heir.service)
		}
		storetest.Equal(t, "the lines", heir.csv(must(heir.close("n", from, to))), "statement,service_id,content_id,episode_id,views,adjusts,tag_country\nn,\""+heir.service+"\",a,1,7,,\n")
		storetest.Equal(t, "the records", heir.trail(), []string{"STATEMENT 0 by desk"})
	}
	if resumed < 10 {
		t.Errorf("only %d crashes left a closing to finish", resumed)
	}
}

// closingRaces has two servers close one span at once, under one name and under two.
func closingRaces(t *testing.T, w *world) {
	for _, names := range [][2]string{{"n", "n"}, {"n", "m"}} {
		service := "closing races " + names[1]
		servers := []*server{w.start(t, w.open(t), service), w.start(t, w.open(t), service)}
		from, to := onQuarter(w.now().Add(-day)), onQuarter(w.now())
		servers[0].add(a1, 7, from)
		answers := make(chan string, 2)
		for i, s := range servers {
			go func() {
				closed, err := s.close(names[i], from, to)
				for try := 0; try < 20 && views.CodeOf(err) == views.OutcomeUnknown; try++ {
					closed, err = s.close(names[i], from, to)
				}
				if err != nil {
					answers <- string(views.CodeOf(err))
					return
				}
				answers <- fmt.Sprint(len(s.linesOf(closed)), " line of ", closed.Record.Statement.Views)
			}()
		}
		got := []string{<-answers, <-answers}
		slices.Sort(got)
		storetest.Equal(t, "the answers", got, []string{"1 line of 7", map[string]string{"n": "1 line of 7", "m": "BAD_USER_INPUT"}[names[1]]})
		storetest.Equal(t, "the records", servers[0].trail(), []string{"STATEMENT 0 by desk"})
	}
}

func deferredViewsAreStated(t *testing.T, w *world) {
	s, other := w.start(t, w.open(t), "deferred"), w.start(t, w.open(t), "deferred")
	from := onQuarter(w.now())
	storetest.Equal(t, "a deferred view", other.Ingester.Add(access.Caller{}, []views.View{{Service: s.service, Key: a1, By: 1, Deferred: true}})[0].Outcome, views.Accepted)
	w.advance(15 * time.Minute)
	storetest.Equal(t, "the statement's views", must(s.close("n", from, onQuarter(w.now()))).Record.Statement.Views, 1)
}

func TestALargeClosingResumesWhereItStopped(t *testing.T) {
	w := embeddedWorld(t, spring)
	store := &watched{Store: w.open(t)}
	s, heir := w.start(t, store, "s"), w.start(t, store, "s")
	var deltas []views.Delta
	for i := range 4000 { // three pages
		deltas = append(deltas, views.Delta{Key: episode(i), By: int64(1 + i), Slot: views.SlotOf(w.now()) - 1})
	}
	s.write(deltas...)
	pages, from, to := 0, onQuarter(w.now().Add(-day)), onQuarter(w.now())
	store.midPage.Store(new(func() {
		if pages++; pages == 3 {
			s.store.dieIn(1)
		}
	}))
	_, err := s.close("n", from, to)
	wantError(t, err, views.OutcomeUnknown, "the servers will finish it")
	storetest.Equal(t, "a closing that shows progress is left alone", []any{heir.Statements.Resume(), pages}, []any{nil, 3})
	closed := must(heir.close("n", from, to))
	storetest.Equal(t, "pages read, and views", []int64{int64(pages), closed.Record.Statement.Views}, []int64{4, 4000 * 4001 / 2})

	all := heir.linesOf(closed)
	storetest.Equal(t, "lines, in order and in several parts", []any{len(all), slices.IsSortedFunc(all, func(a, b statement.Line) int { return a.Key().Compare(b.Key()) }), closed.Record.Statement.LineParts > 3},
		[]any{4000, true, true})
	for i := range 27 {
		content := fmt.Sprintf("c%02d", i)
		var want [2]int64
		for _, l := range all {
			if l.Content == content {
				want[0], want[1] = want[0]+1, want[1]+l.Views
			}
		}
		part := must(closed.Narrow(&content, nil))
		own, _, err := part.Totals(t.Context())
		storetest.Equal(t, content, []any{[2]int64{int64(len(heir.linesOf(part))), own}, err}, []any{want, nil})
	}
}

func TestAnEpisodeWhoseLateViewsNeverStopIsHeldStill(t *testing.T) {
	w := embeddedWorld(t, spring)
	store, slot := &watched{Store: w.open(t)}, views.SlotOf(w.now())-1
	s, late := w.start(t, store, "s"), int64(0)
	store.midEpisode = func() { late++; s.write(views.Delta{Key: a1, By: 1, Slot: slot, Tags: kr}) }
	store.midPage.Store(new(store.midEpisode))
	lines := s.linesOf(must(s.close("n", slot.Time(), (slot + 1).Time())))
	storetest.Equal(t, "holds, and the one line", []any{store.holds, len(lines), lines[0].Tags, lines[0].Views}, []any{1, 1, kr, late})
}

func TestAPageThatIsTooLargeIsReadInSmallerOnes(t *testing.T) {
	w := embeddedWorld(t, spring)
	store, today := &watched{Store: w.open(t)}, views.DayOf(w.now())
	s, pages := w.start(t, store, "s"), 0
	const episodes, combinations, days = 300, 24, 35 // too many cells for one page, in too few episodes for two
	for i := range episodes {
		var deltas []views.Delta
		for j := range combinations * days {
			deltas = append(deltas, views.Delta{Key: episode(i), By: 1, Slot: (today - 1 - views.Day(j%days)).Slot(), Tags: views.Tags(fmt.Sprint("n=", j/days))})
		}
		s.write(deltas...)
	}
	store.midPage.Store(new(func() { pages++ }))
	first := must(s.close("first", (today - days).Time(), today.Time()))
	storetest.Equal(t, "several pages, their lines and views", []any{pages > 1, len(s.linesOf(first)), first.Record.Statement.Views},
		[]any{true, episodes * combinations, int64(episodes * combinations * days)})
	storetest.Equal(t, "the next one's lines", len(s.linesOf(must(s.close("next", today.Time(), onQuarter(w.now()))))), 0)
}

func TestAStatementsFileNeverChanges(t *testing.T) {
	w := embeddedWorld(t, spring)
	s, slot := w.start(t, w.open(t), "s"), views.SlotOf(w.now())-2
	s.write(views.Delta{Key: views.Key{Content: "=1+1", Episode: `a,"b";@c`}, By: 2, Slot: slot, Tags: "country=kr,gone=x"}, views.Delta{Key: a1, By: 5, Slot: slot})
	must(s.close("-old", slot.Time(), (slot + 1).Time()))
	must(s.clear(a1, nil, nil, "k"))
	storetest.Equal(t, "the files", []string{s.csv(must(s.close("-old", slot.Time(), (slot + 1).Time()))), s.csv(must(s.close("new", (slot + 1).Time(), (slot + 2).Time())))}, []string{
		"statement,service_id,content_id,episode_id,views,adjusts,tag_country,tag_gone\n" + "\"'\t-old\",s,\"'\t=1+1\",\"a,\"\"b\"\";'\t@c\",2,,KR,x\n" + "\"'\t-old\",s,a,1,5,,,\n",
		"statement,service_id,content_id,episode_id,views,adjusts,tag_country\n" + "new,s,a,1,-5,\"'\t-old\",\n",
	})
}

func TestBadStatementsAreRefusedByName(t *testing.T) {
	w := embeddedWorld(t, spring)
	s := w.start(t, w.open(t), "s")
	today := views.DayOf(w.now()).Time()
	refused := func(name string, from, to time.Duration, why string) {
		t.Helper()
		_, err := s.close(name, today.Add(from), today.Add(to))
		wantError(t, err, views.BadInput, why)
	}
	refused("n", -41*day, -9*day, "starts before the history, which is kept from 2025-01-22T00:00:00Z")
	first := must(s.close("first", today.Add(-40*day), today.Add(-9*day)))
	refused("n", -8*day, 0, `leaves a gap: the statement "first" ends at 2025-02-22T00:00:00Z`)
	refused("n", -10*day, 0, "overlaps")
	refused("n", -9*day, day, "has not ended")
	refused("n", -9*day, -time.Second, "on a quarter hour")
	refused("n", -9*day, -9*day, "later than from")
	refused("", -9*day, 0, "name is empty")
	refused("first", -9*day, 0, "is already closed")
	_, err := s.Statements.Close(t.Context(), access.Caller{Role: access.Analyst}, "s", "n", today.Add(-9*day), today)
	wantError(t, err, views.Forbidden, "closeStatement needs")
	_, err = s.revert(first.Record.ID, "k")
	wantError(t, err, views.BadInput, "a statement never changes")
	storetest.Equal(t, "the records", s.trail(), []string{"STATEMENT 0 by desk"})

	// What has expired can never be closed, and must not stop what comes after.
	w.advance(40 * day)
	refused("n", -9*day, 9*day, "starts before the history")
	refused("n", day, 9*day, "leaves a gap")
	must(s.close("n", today, today.Add(9*day)))
}
