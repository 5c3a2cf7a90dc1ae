package transfer_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/transfer"
)

func (s site) replaces(ok bool, old, next string, want ...string) {
	s.t.Helper()
	s.run(ok, []string{"import", save(s.t, next), "--replaces", save(s.t, old)}, want...)
}

func daysAgo(n int) string {
	return time.Now().UTC().AddDate(0, 0, -n).Truncate(24 * time.Hour).Format(time.RFC3339)
}

func TestDumpsReplaceEachOtherInAChain(t *testing.T) {
	apptest.EachStore(t, func(t *testing.T, store []string) {
		s := serve(t, store...)
		dump := strings.NewReplacer("HEAD", header+",at", "OLD", daysAgo(40), "MID", daysAgo(2), "NEW", daysAgo(1)).Replace
		first := dump("HEAD\ntv,a,1,100,\ntv,a,1,7,OLD\ntv,a,1,5,MID\ntv,gone,1,3,\n")
		// A day has expired, another has grown, and a title was cleared.
		second := dump("HEAD\ntv,a,1,107,\ntv,a,1,6,MID\nradio,b,1,2,NEW\n")
		third := dump("HEAD\ntv,a,1,107,\ntv,a,1,6,MID\ntv,a,1,4,NEW\nradio,b,1,9,NEW\n")

		s.replaces(false, first, second, "never imported")
		s.imports(first)
		s.run(true, []string{"import", save(t, second), "--replaces", save(t, first), "--dry-run"}, "would import 5 rows")
		s.replaces(false, first, header+"\ntv,a,1,113\n", "export the new one with --history")
		s.replaces(false, first, header+",at\n", "no rows")
		s.replaces(true, first, first, "nothing was added")
		s.exports(first, "--history")

		s.replaces(true, first, second, "Imported 5 rows")
		s.exports(second, "--history")
		s.replaces(true, first, second, "nothing was added")
		s.imports(second, "nothing was added")
		s.imports(first, "nothing was added")
		s.replaces(false, first, third, "already replaced")
		s.exports(second, "--history")

		s.replaces(true, second, third, "Imported 2 rows")
		s.replaces(true, first, second, "nothing was added")
		s.exports(third, "--history")

		s.replaces(true, third, first) // and back
		s.imports(third, "Another file has replaced it")
		s.exports(first, "--history")
		s.imports(header + "\ntv,b,1,1\n")
		s.replaces(false, header+"\ntv,b,1,1\n", first, "already imported")
	})
}

func TestAnInterruptedReplacementCanOnlyBeFinished(t *testing.T) {
	s, old := serve(t), manyRows(3000)
	next := strings.Replace(strings.ReplaceAll(old, "\n", "0\n"), header+"0", header, 1) // ten times the views
	var writes atomic.Int32
	cut := s.behind(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if isWrite(r) && writes.Add(1)%100 != 1 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		server.ServeHTTP(w, r)
	})
	cut.run(false, []string{"import", save(t, old), "--retry-for", "0s"}, "run it again")
	s.replaces(false, old, next, "imported")
	s.imports(old)

	writes.Store(0)
	cut.run(false, []string{"import", save(t, next), "--replaces", save(t, old), "--retry-for", "0s"}, "run it again")
	s.refuses(next, "has begun and not finished")
	s.replaces(false, next, manyRows(5), "has begun and not finished")
	s.replaces(false, old, manyRows(5), "already replaced")
	s.replaces(true, old, next)
	s.exports(next)
}

func TestOfTwoRacingReplacementsOneWins(t *testing.T) {
	eachPair(t, func(t *testing.T, a, b site) {
		dumps := []string{header + "\ntv,a,1,10\n", header + "\ntv,a,1,20\n", header + "\ntv,a,1,35\n"}
		a.imports(dumps[0])
		old := save(t, dumps[0])
		results := race(t, transfer.StepBegin, []site{a, b}, []string{"import", save(t, dumps[1]), "--replaces", old}, []string{"import", save(t, dumps[2]), "--replaces", old})
		winner, loser := 1, 2
		if results[0].Code != 0 {
			winner, loser = 2, 1
		}
		if results[winner-1].Code != 0 || !strings.Contains(results[loser-1].Stderr, "already replaced") {
			t.Fatalf("%+v", results)
		}
		a.exports(dumps[winner])
		b.replaces(true, dumps[winner], dumps[loser])
		a.exports(dumps[loser])
	})
}

func TestSimultaneousImportsShareTheCredit(t *testing.T) {
	eachPair(t, func(t *testing.T, a, b site) {
		file := manyRows(2100)
		command := []string{"import", save(t, file)}
		total := 0
		for _, result := range race(t, transfer.StepWrite, []site{a, b}, command, command) {
			var made int
			_, report, _ := strings.Cut(result.Stdout, "Imported ")
			if _, err := fmt.Sscan(report, &made); err != nil || result.Code != 0 ||
				made < 2100 && !strings.Contains(report, fmt.Sprintf("Another run added the other %d rows", 2100-made)) {
				t.Errorf("%+v", result)
			}
			total += made
		}
		if total != 2100 {
			t.Errorf("the two runs imported %d rows of 2100", total)
		}
		a.exports(file)
	})
}

func TestDatesThatWereIgnoredDoNotMakeAFileNew(t *testing.T) {
	s := serve(t)
	day := func(ago int) string { return header + ",startDate\ntv,a,1,10," + daysAgo(ago) + "\n" }
	first, second := save(t, day(2)), save(t, day(1))
	s.run(false, []string{"import", first}, `--column "at=startDate"`)
	s.run(true, []string{"import", first, "--column", "at="}, "Imported 1 row") // as the first release read it

	s.run(false, []string{"import", first, "--column", "at=startDate"}, "--replaces", "--allow-redated")
	s.run(true, []string{"import", first, "--column", "at=startDate", "--replaces", first})
	s.run(true, []string{"import", first, "--column", "at=startDate"}, "nothing was added")
	s.run(true, []string{"import", second, "--column", "at=startDate"}, "Imported 1 row")
	s.exports(fmt.Sprintf("%s,at\ntv,a,1,10,%s\ntv,a,1,10,%s\n", header, daysAgo(2), daysAgo(1)), "--history")
}

func TestTotalsAreRefusedAndCanBeTakenBack(t *testing.T) {
	s, mended := serve(t), header+"\ntv,a,1,4\ntv,a,2,5\n"
	file := mended + "tv,a,Total,9\nTotal,Total,Total,9\n"
	s.refuses(file, "line 4: this row is marked as a total", "line 5: this row is marked as a total")
	s.run(true, []string{"import", save(t, file), "--allow-totals"}) // as the first release read it
	s.imports(file, "nothing was added", "[4 5] look like totals")

	copied := serve(t)
	copied.imports(s.export(), "count as episodes")
	copied.exports(file)

	s.replaces(true, file, mended)
	s.exports(mended)
}
