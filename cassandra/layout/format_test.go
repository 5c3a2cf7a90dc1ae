package layout

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"viewcount/views"
)

// Whatever these tests pin is stored. A change to it needs a new format version, and a migration.

const (
	aLane = `"lane":{"epoch":20513,"id":"5f0c1a52-7d3e-4b8a-9c21-0e6f4d2b7a90","seq":7}`
	aTime = `"2026-03-01T09:20:00Z"`

	record2Text = `plan:{"plan":{"version":2,"mutations":[{"bucket":"s#3","day":0,"cells":[{"table":"counts","content":"c","episode":"e","by":-2}]}]},` + aLane + `,"due":` + aTime + `}`
)

func equal(t *testing.T, got any, want string) {
	t.Helper()
	if text := fmt.Sprint(got); text != want {
		t.Errorf("got  %s\nwant %s", text, want)
	}
}

func describe(p Plan) (text string) {
	for _, m := range p.Mutations {
		text += m.Key + ":"
		for _, c := range m.Cells {
			text += fmt.Sprintf(" %s(%s,%s,%d)%+d", c.Table, c.Content, c.Episode, c.Slot, c.By)
		}
		text += "\n"
	}
	return text
}

func TestRecordsAndClaimsKeepTheirText(t *testing.T) {
	for _, text := range []string{record2Text, record2Text[:len(record2Text)-1] + `,"service":"s","entries":[{"Key":"t1","Value":"AQID"}]}`} {
		r, err := DecodeRecord(text)
		equal(t, err, "<nil>")
		equal(t, r.Encode(), text)
	}
	for _, text := range []string{
		`{"payload":"AQID",` + aLane + `,"at":` + aTime + `,"version":2,"service":"s","deltas":[{"content":"c","episode":"e","by":1,"slot":1969285}]}`,
		`{"payload":"AQID",` + aLane + `,"at":` + aTime + `,"version":2}`,
	} {
		var c Claim
		equal(t, json.Unmarshal([]byte(text), &c), "<nil>")
		again, _ := json.Marshal(c)
		equal(t, string(again), text)
	}
}

func TestPlans(t *testing.T) {
	plan := func(d views.Delta) string { return describe(Layout{1}.Plan("s", []views.Delta{d})) }
	equal(t, plan(views.Delta{Key: views.Key{Content: "c", Episode: "e"}, By: -2, Slot: 1969285}), "s: counts(c,e,0)-2 totals(c,,0)-2 totals(,,0)-2\n"+
		"s/20513: episode_days(c,e,1969285)-2 content_days(c,,1969285)-2 content_days(,,1969285)-2\n")
	equal(t, plan(views.Delta{Key: views.Key{Content: "c"}, By: 3}), "s: totals(c,,0)+3 totals(,,0)+3\n")
	equal(t, plan(views.Delta{By: 3}), "s: totals(,,0)+3\n")
}

func TestRecordsThatCannotBeSettledAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"{": "unexpected end", "plan:{}": "0 mutations",
		strings.Replace(record2Text, `"version":2`, `"version":3`, 1): "version 3",
		strings.Replace(record2Text, `"counts"`, `"weeks"`, 1):        `unknown table "weeks"`,
	} {
		if _, err := DecodeRecord(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestShardsOfContents(t *testing.T) {
	// XXH64 with seed 0 gives 0xd24ec4f1a98c6e5b for "a", and 0x44bc2cf5ad770999 for "abc".
	l := Layout{1000}
	equal(t, []int{l.ShardOf("a"), l.ShardOf("abc")}, fmt.Sprint([]uint64{0xd24ec4f1a98c6e5b % 1000, 0x44bc2cf5ad770999 % 1000}))
	equal(t, l.ServiceOf(l.ShardKey("a#1", 7)), "a#1")
	equal(t, Layout{1}.ShardKey("a#1", 0), "a#1")
	equal(t, describe(Layout{4}.Plan("s", []views.Delta{{Key: views.Key{Content: "a", Episode: "1"}, By: 1}, {Key: views.Key{Content: "abc", Episode: "1"}, By: 2}})),
		"s#1: counts(abc,1,0)+2 totals(abc,,0)+2 totals(,,0)+2\ns#3: counts(a,1,0)+1 totals(a,,0)+1 totals(,,0)+1\n")
}
