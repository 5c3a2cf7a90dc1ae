package transfer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"viewcount/internal/testkit/apptest"
)

func tagFlags() []string {
	return []string{"--tag", "country=KR,JP", "--tag", "access=유료,-free", "--trusted-tag", "access"}
}

// yesterday fills in each @ with one quarter hour of yesterday.
func yesterday(file string) string {
	return strings.ReplaceAll(file, "@", time.Now().UTC().Truncate(24*time.Hour).Add(-12*time.Hour).Format(time.RFC3339))
}

func (s site) hasSlices(by, want string) {
	s.t.Helper()
	s.answers(fmt.Sprintf(`{ s: service(serviceId: "tv") { b: breakdown(by: %q, from: "2020-01-01T00:00:00Z", to: %q) { v: value n: views } } }`, by, time.Now().Format(time.RFC3339)),
		`{"s":{"b":[`+want+`]}}`)
}

func TestTagsSurviveExportAndImport(t *testing.T) {
	apptest.EachStore(t, func(t *testing.T, store []string) {
		old := serve(t, tagFlags()...)
		old.imports(yesterday("Tag_Country,"+header+",at,tag_access\nkr,tv,a,1,10,@,유료\nJP,tv,a,1,200,@,\nFR,tv,a,1,3000,@,-FREE\n\"D,E\",tv,a,1,1000,@,-free\n,tv,a,1,50000,@,\n,tv,a,1,7,,\n"), "6 rows")
		exported := yesterday(header + ",at,tag_access,tag_country\ntv,a,1,10,@,유료,KR\ntv,a,1,200,@,,JP\ntv,a,1,4000,@,\"'\t-free\",other\ntv,a,1,50000,@,,\ntv,a,1,7,,,\n")
		old.exports(exported, "--history")
		old.exports(header + "\ntv,a,1,54217\n")

		next := serve(t, slices.Concat(store, tagFlags())...)
		next.imports(old.export("--history"))
		next.exports(exported, "--history")
		next.hasSlices("country", `{"v":null,"n":50000},{"v":"other","n":4000},{"v":"JP","n":200},{"v":"KR","n":10}`)

		// A replacement that changes nothing but a tag moves views between slices, and an undoing empties them.
		retagged := save(t, strings.Replace(exported, ",JP", ",KR", 1))
		next.run(true, []string{"import", retagged, "--replaces", save(t, exported)})
		next.hasSlices("country", `{"v":null,"n":50000},{"v":"other","n":4000},{"v":"KR","n":210}`)
		next.run(true, []string{"import", retagged, "--undo"})
		next.hasSlices("country", "")
	})
}

func TestImportAndExportUnderOtherDeclarations(t *testing.T) {
	dir, file := t.TempDir(), yesterday(header+",at,tag_country\ntv,a,1,5,@,JP\n")
	s := serve(t, append(tagFlags(), "--data-dir", dir)...)
	s.refuses(header+",tag_country\ntv,a,1,5,KR\n", "line 2", "tags and no date")
	s.refuses(yesterday(header+",at,tag_plan\ntv,a,1,5,@,gold\n"), "line 2", `"plan" is not declared`, "rename")
	s.refuses(header+",tag_country,TAG_COUNTRY\n", "tag_country twice")
	s.imports(file)
	s.refuses(yesterday(header+",at\ntv,a,1,-1,@\n"), "below zero")
	if err := s.Stop(); err != nil {
		t.Fatal(err)
	}

	s = serve(t, "--data-dir", dir, "--tag", "country=KR")
	s.imports(file, "already")
	s.run(false, []string{"import", save(t, file), "--undo"}, "with country=other", "below zero")
	if err := s.Stop(); err != nil {
		t.Fatal(err)
	}
	serve(t, "--data-dir", dir).exports(strings.Replace(file, "JP", "jp", 1), "--history")
}
