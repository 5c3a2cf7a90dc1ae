package transfer_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"viewcount/internal/testkit/apptest"
)

func TestAFileThatSharesItsRowsIsRefused(t *testing.T) {
	eachPair(t, func(t *testing.T, a, b site) {
		file, path := manyRows(3000), filepath.Join(t.TempDir(), "old site.csv")
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		a.run(true, []string{"import", path})
		mended := strings.Replace(file, "tv,c0,0,1\n", "tv,c0,0,10\n", 1)
		for _, other := range []string{mended, manyRows(100), manyRows(9000)} {
			b.refuses(other, `shares many rows with "old site.csv"`, "--replaces", "--allow-overlap")
		}
		b.run(false, []string{"import", save(t, mended), "--dry-run"}, "shares many rows")
		// A third of its rows agree, as they may by chance.
		lines := slices.Collect(strings.Lines(file))
		b.run(true, []string{"import", save(t, strings.Join(lines[:1001], "")+strings.ReplaceAll(strings.Join(lines[1001:], ""), "\n", "0\n")), "--dry-run"})

		b.replaces(true, file, mended, "Imported 1 row")
		a.exports(mended)
		for range 2 {
			a.run(true, []string{"import", save(t, header+"\ntv,c0,0,10\ntv,c1,1,2\n"), "--allow-overlap"})
		}
		for ago := range 3 {
			a.imports(dated+fmt.Sprintf("tv,c0,0,10,%[1]s\ntv,c1,1,2,%[1]s\n", daysAgo(ago)), "Imported 2 rows")
		}
		a.exports(strings.NewReplacer("tv,c0,0,1\n", "tv,c0,0,50\n", "tv,c1,1,2\n", "tv,c1,1,10\n").Replace(file))
	})
}

func TestALogDatesTheViewsOfTotals(t *testing.T) {
	apptest.EachStore(t, func(t *testing.T, store []string) {
		s := serve(t, store...)
		rows := strings.NewReplacer("HEAD\n", dated, "LOG", "at,service_id,content_id,episode_id", "OLD", daysAgo(900), "NEW", daysAgo(2)).Replace
		totals, log := rows("HEAD\ntv,a,1,100,\ntv,a,2,1,\n"), save(t, rows("LOG\nNEW,tv,a,1\nNEW,tv,a,1\nOLD,tv,a,1\nLOG\nNEW,tv,a,2\n"))
		within := []string{"import", log, "--one-per-row", "--within-totals"}
		s.run(false, within[:2], "--one-per-row")
		s.run(false, within, `line 6: the undated part of episode "2" of content "a" would go below zero`, "Import the totals first")
		s.imports(totals)

		s.run(true, within[:3], "Imported 4 rows", "needs --within-totals")
		s.exports(rows("HEAD\ntv,a,1,101,\ntv,a,1,2,NEW\ntv,a,2,1,\ntv,a,2,1,NEW\n"), "--history")
		s.run(false, within, "imported without --within-totals", "--undo")
		s.run(true, []string{"import", log, "--one-per-row", "--undo"})

		s.run(true, within, "Imported 4 rows")
		s.run(true, within, "nothing was added")
		s.exports(rows("HEAD\ntv,a,1,98,\ntv,a,1,2,NEW\ntv,a,2,1,NEW\n"), "--history")
		if got := s.recordedViews("tv"); got != 101 {
			t.Errorf("the records add up to %d views, and the service has 101", got)
		}
		s.undoes(false, totals, "the undated part")

		shorter := save(t, rows("LOG\nNEW,tv,a,1\n"))
		s.run(true, []string{"import", shorter, "--one-per-row", "--within-totals", "--replaces", log})
		s.exports(rows("HEAD\ntv,a,1,99,\ntv,a,1,1,NEW\ntv,a,2,1,\n"), "--history")
		s.run(true, []string{"import", shorter, "--one-per-row", "--undo"})
		s.exports(totals, "--history")
	})
}

func TestNoFlagThatIsAdvisedImportsARollup(t *testing.T) {
	s := serve(t)
	const days = header + ",period\nblog,posts,17,8,20260303\nblog,posts,17,4,20260304\n"
	file := save(t, days+"blog,posts,17,12,202610\nblog,posts,17,12,202603\nblog,posts,17,12,2026\nblog,posts,17,12,total\n")
	for _, flags := range [][]string{nil, {"--column", "at="}, {"--column", "at=period", "--time-zone", "UTC"}} {
		result := s.run(false, append([]string{"import", file}, flags...), `line 4: "202610" and, on line 2, "20260303" are periods of different lengths`)
		if strings.Contains(result.Stderr, "--column") {
			t.Errorf("with %q: %s", flags, result.Stderr)
		}
	}
	s.run(true, []string{"import", save(t, days), "--column", "at="})
	s.exports(header + "\nblog,posts,17,12\n")
}

func TestImportWaitsForAServerThatIsDownAtTheStart(t *testing.T) {
	s := serve(t)
	var calls atomic.Int32
	s.behind(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if calls.Add(1) < 3 {
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	}).imports(manyRows(1), "Imported 1 row")

	s.Kill()
	s.run(false, []string{"import", save(t, manyRows(1)), "--retry-for", "100ms"}, "gave up after 100ms", "check --url")
}

func TestAFileThatIsWrongInEveryLinePrintsLittle(t *testing.T) {
	file := dated + strings.Repeat("tv,a,1,1,01/02/2026\n", 5000)
	result := serve(t).run(false, []string{"import", save(t, file)}, "line 101: ", "5000 lines have faults, of which the first 100 are shown")
	if lines := strings.Count(result.Stderr, "\n"); lines != 101 {
		t.Errorf("it printed %d lines", lines)
	}
}
