package transfer

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"viewcount/internal/testkit/texttest"
)

func described(file string, dialect CatalogueDialect) string {
	var out strings.Builder
	all, err := ReadDescriptions(strings.NewReader(file), dialect, func(f *Fault) { fmt.Fprintln(&out, f) })
	if err != nil {
		return out.String() + err.Error()
	}
	return strings.ReplaceAll(fmt.Sprintf("%s", all.entries), `"`, "")
}

func TestDescriptionsInEveryForm(t *testing.T) {
	const plain = catalogueHeader + "\ns,c,,\"달, 빛\",kim|drama,\ns,c,1,One,,2.5\n"
	const want = "map[s:[{contentId:c,groups:[kim,drama],name:달, 빛} {contentId:c,episodeId:1,name:One,position:2.5}]]"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for _, file := range []string{
		plain, "\ufeff" + plain, utf16, strings.ReplaceAll(plain, "\n", "\r"), "Titles,,,,,\n\n" + plain + ",,,,,\n" + plain,
		"sep=;\r\nPosition;Name;Groups;Episode ID;Content ID;Service ID;Note\r\n;달, 빛;kim | drama;NULL;c;s;x\r\n2,5;One;;1;c;s\r\n",
		"service_id, content_id, episode_id, name, groups, position\ns, c, , \"달, 빛\", kim|drama\ns, c, 1, One, , ２.５\n",
	} {
		if got := described(file, CatalogueDialect{}); got != want {
			t.Errorf("%q gave %s", file, got)
		}
	}
	texttest.Expect(t, described("no,name,title\n7,x,Tower\n", CatalogueDialect{Dialect: Dialect{Service: "s"}, Headers: []string{"content_id=no", "name=title"}}), "map[s:[{contentId:7,name:Tower}]]")
	texttest.Expect(t, described("service_id,content_id,name\ns,c,\n", CatalogueDialect{ClearEmpty: true}), "map[s:[{contentId:c,name:null}]]")
	texttest.Expect(t, described(catalogueHeader+"\ns,c,1,,,\"1,234\"\n", CatalogueDialect{Dialect: Dialect{Thousands: true}}), "position:1234}")
}

func TestDoubtfulDescriptionsAreRefused(t *testing.T) {
	const head = catalogueHeader + "\ns,first,,First,,\n"
	for file, want := range map[string]string{
		"": "the file is empty", "s,c,,Name,,\n": "no header", "content_id,name\nc,N\n": "lacks service_id", "service_id,content_id,title\n": "lacks one of name",
		"service_id,content_id,name,Name\n": "twice", "s,c,,N,,\n" + head: "line 1: this looks like a row",
		head + "s,c,,Hello, World,,\n": "line 3: the row has 7 fields", head + "s,first,,,drama,\n": "line 3: line 2 describes the same one",
		head + "s,c,1,,,1.234\n": "thousands or a fraction", head + "s,c,1,,,NaN\n": "not a plain number", head + "s,c,,,,1\n": "a content has no position",
		head + "s,c,,\xb4\xde,,\n": "not UTF-8", head + "s,,,N,,\n": "content_id is empty", head + "The end\n": "it is a note",
	} {
		texttest.Expect(t, described(file, CatalogueDialect{}), want)
	}
}
