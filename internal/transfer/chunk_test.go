package transfer

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"viewcount/views"
)

func sorted(t *testing.T, o order, rows []row) *sorter {
	t.Helper()
	s, err := newSorter()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.close(); err != nil {
			t.Error(err)
		}
	})
	for i, r := range rows {
		r.line = i + 1
		if err := s.add(o, r); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// If this test fails, files imported by earlier versions are no longer recognised. Do not update it.
func TestDigestAndChunksAreAStoredFormat(t *testing.T) {
	var rows []row
	for i := range 2100 {
		rows = append(rows, newRow("many", "a", strconv.Itoa(i%1500), int64(i%7-3), 0))
	}
	for i := range 40 {
		rows = append(rows, newRow("old", strconv.Itoa(i%3), "1", 1, 1_700_006_400+int64(i)*12*3600))
	}
	for i := range 300 {
		rows = append(rows, newRow("wide", strings.Repeat("<", 256), strings.Repeat(">", 253)+strconv.Itoa(100+i), math.MinInt64, 0))
	}

	for seed := range uint64(2) {
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		s := sorted(t, byDay, rows)
		digest, sample, err := s.digest()
		if got, want := fmt.Sprint(len(sample), sample[0], sample[len(sample)-1]), "1024 2216411 2062620999"; got != want {
			t.Errorf("the sample's size and ends are %s, want %s", got, want)
		}
		if want := "8977f78d51c84f58b1f715aa6e8b6940919d05269cf8f90b38d69cc3202efe28"; digest != want || err != nil {
			t.Errorf("the digest is %s, %v; want %s", digest, err, want)
		}
		var sizes []int
		all := sha256.New()
		err = s.cut(func(c chunk) error {
			sizes = append(sizes, len(c.rows))
			for _, r := range c.rows {
				_, _ = fmt.Fprintln(all, c.index, r.service, r.Content, r.Episode, r.Views, r.At)
			}
			body, err := json.Marshal(c.of(digest))
			if len(body) > 1<<20 {
				t.Errorf("chunk %d takes %d bytes", c.index, len(body))
			}
			return err
		})
		if want := []int{1000, 1000, 100, 16, 16, 8, 256, 44}; !slices.Equal(sizes, want) || err != nil {
			t.Errorf("the chunks have %v rows, %v; want %v", sizes, err, want)
		}
		if got, want := fmt.Sprintf("%x", all.Sum(nil)), "4e2b710c52ee8e43c60cfdbb9dc03eb056d6bd84a7892943c6e82e6f30d178da"; got != want {
			t.Errorf("the chunks hash to %s, want %s", got, want)
		}
	}
}

func TestFilesWithOtherRowsHaveOtherDigests(t *testing.T) {
	one := newRow("tv", "ab", "c", 1, 60)
	seen := map[string][]row{}
	for _, rows := range [][]row{
		{one},
		{one, one},
		{newRow("t", "vab", "c", 1, 60)},
		{newRow("tv", "a", "bc", 1, 60)},
		{newRow("tv", "ab", "c", 2, 60)},
		{newRow("tv", "ab", "c", 1, 61)},
	} {
		digest, _, err := sorted(t, byDay, rows).digest()
		if err != nil || seen[digest] != nil {
			t.Errorf("%v has the digest of %v; %v", rows, seen[digest], err)
		}
		seen[digest] = rows
	}
}

func TestSumsThatWouldWrap(t *testing.T) {
	const half = views.MaxViews / 2
	for name, c := range map[string]struct {
		counts   []int64
		episodes string // one letter for each count
		stored   int64
		want     string
	}{
		"just fits":         {[]int64{half, half - 2}, "aa", 1, ""},
		"one more":          {[]int64{half / 2, half}, "aa", half / 2, `line 2: the count of episode "a"`},
		"below":             {[]int64{-1}, "a", math.MinInt64, `line 1: the count of episode "a"`},
		"all the way round": {[]int64{1 << 62, 1 << 62, 1 << 62, 1 << 62, 1}, "aaaaa", 0, "adds 18446744073709551617"},
		"on the way":        {[]int64{-1, 1}, "aa", math.MaxInt64, "would wrap"},
		"on the mend":       {[]int64{-math.MaxInt64}, "a", math.MaxInt64, ""},
		"the content alone": {[]int64{half, half}, "ab", 0, `line 1: the total of content "show"`},
	} {
		var rows []row
		for i, count := range c.counts {
			rows = append(rows, newRow("tv", "show", c.episodes[i:i+1], count, 0))
		}
		// The same episode of another service is another sum.
		s := sorted(t, byKey, append(rows, newRow("radio", "show", "a", 0, 0)))
		var got string
		for _, of := range []views.Measure{views.EpisodeCount, views.ContentTotal} {
			cellOf := func(r row) (cell, bool) {
				if of == views.ContentTotal {
					r.Episode = ""
				}
				return cell{service: r.service, Key: r.Key}, true
			}
			err := addUp(s.rowsOf(byKey), cellOf, func(s *sum) error {
				if fault := s.wraps(of, c.stored); fault != nil {
					got += s.service + " " + fault.Error()
				}
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		if !strings.Contains(got, c.want) || strings.HasPrefix(got, "tv ") != (c.want != "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
