package transfer

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"golang.org/x/text/encoding/unicode"

	"viewcount/views"
)

// readAll returns a file's rows without their line numbers, and the text of all that is wrong.
func readAll(file string, d Dialect) (rows []row, faults string) {
	r, err := newReader(strings.NewReader(file), d)
	if err != nil {
		return nil, err.Error()
	}
	for {
		row, err := r.next()
		switch {
		case errors.Is(err, io.EOF):
			if err := r.droppedDates(); err != nil {
				faults += err.Error()
			}
			return rows, faults
		case err != nil:
			faults += err.Error() + "\n"
		default:
			row.line, row.signs = 0, signs{}
			rows = append(rows, row)
		}
	}
}

func newRow(service, content, episode string, count, at int64) row {
	return row{service: service, Row: views.Row{Key: views.Key{Content: content, Episode: episode}, Views: count, At: at}}
}

func TestDialectsReadAlike(t *testing.T) {
	const (
		body  = "tv,드라마,007,5000000000,2026-03-01T00:00:00Z\ntv,\"a,b;c\",'1,-3,\n"
		clean = header + "\n" + body
		tabs  = "service_id\tcontent_id\tepisode_id\tview_count\tat\r\ntv\t드라마\t007\t5000000000\t2026-03-01T00:00:00Z\r\ntv\ta,b;c\t'1\t-3\t\r\n"
	)
	want := []row{newRow("tv", "드라마", "007", 5_000_000_000, 1772323200), newRow("tv", "a,b;c", "'1", -3, 0)}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tabs)
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]string{
		"clean":            clean,
		"byte-order mark":  "\ufeff" + clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               "Views\r" + strings.ReplaceAll(clean, "\n", "\r"),
		"no final newline": strings.TrimSpace(clean),
		"tabs":             tabs,
		"Unicode text":     utf16,
		"title":            "Views, by \"episode\", 12\" screens\n,,,,\n\n" + clean,
		"blank rows":       strings.ReplaceAll(clean, "\n", "\n\n,,,,\n  \n"),
		"empty columns":    strings.ReplaceAll(clean, "\n", ",,\n"),
		"no last cell":     strings.Replace(clean, "-3,", "-3", 1),
		"joined files":     header + "\n" + strings.Replace(body, "\n", "\n\ufeff"+header+"\n", 1),
		"semicolons":       "sep=;\nservice_id;content_id;episode_id;view_count;at\ntv;드라마;007;5.000.000.000;2026-03-01 09:00+09:00\ntv;\"a,b;c\";'1;-3,00;\n",
		"other columns":    ",AT,View Count,Title,episodeId,Content-ID,SERVICE_ID\n0,2026-03-01 00:00:00 UTC,5000000000.0,x,007,드라마,tv\n1,,-3,y,'1,\"a,b;c\",tv\n",
		"padded":           "service_id, content_id, episode_id, view_count, at\ntv , 드라마, 007, 5000000000, 2026-03-01T00:00:00Z\ntv, \"a,b;c\", '1, -3, \n",
		"cqlsh":            "tv,드라마,007,5000000000,2026-03-01 00:00:00.000+0000\r\ntv,\"a,b;c\",'1,-3,\r\n",
	} {
		if got, faults := readAll(file, Dialect{}); faults != "" || !slices.Equal(got, want) {
			t.Errorf("%s: got %v\n%s", name, got, faults)
		}
	}
}

func TestFaultsNameTheLineAndTheCause(t *testing.T) {
	const top = "Title\n" + header + "\n\ntv,a,1,1,\n"
	for file, want := range map[string]string{
		"":                                   "empty",
		"PK\x03\x04\x14\x00":                 "not CSV text",
		"site,show,part,views\ntv,a,1,1\n":   "line 1: \"site,show,part,views\" is neither",
		"Title\ntv,a,1,1\n":                  "line 1: \"Title\" is neither",
		"x\nservice_id;content_id;views\n":   "line 2: the header lacks episode_id and view_count",
		header + ",View_Count\n":             "line 1: the header names view_count twice",
		"tv,a,1,1\n" + header + "\n":         "line 1: this looks like a row of counts",
		strings.Replace(top, "at", "Day", 1): `line 2: the column "Day" may date the counts`,
		top + "tv,a,1":                       "line 5: the row has 3 of 4 fields",
		top + "tv,a,1,1,,234":                "line 5: the row has 6 fields",
		top + "Total,,,12,":                  "line 5: this looks like a row of totals",
		top + "tv,a Total,,12,":              "line 5: this looks like a row of totals",
		top + "tv,a,1,12,Subtotal":           "line 5: this looks like a row of totals",
		top + ",,,12,,Grand total":           "line 5: this looks like a row of totals",
		top + "tv,a,,12,":                    "line 5: episode_id is empty; fill it in, or delete the row if it totals others",
		top + "tv,,1,1,":                     "line 5: content_id is empty",
		top + "tv,caf\xe9,1,1,":              `line 5: content_id "caf\xe9" is not UTF-8`,
		top + "tv,a ,1,1,":                   "line 5: content_id `a ` starts or ends with a space",
		top + `tv,a\\b,1,1,`:                 "has doubled backslashes",
		top + `tv,a\"b,1,1,`:                 "line 5: a quote is misplaced",
		top + "tv,\"a\nb\",1,1,\ntv,a,1,,":   "U+000A; remove it\nline 7: view_count is empty",
		top + "tv,a,1,1.23E+10,":             `line 5: view_count "1.23E+10" is in scientific notation`,
		top + `tv,a,1,"1,234",`:              `line 5: view_count "1,234" could be thousands`,
		top + "tv,a,1,1.000,":                `line 5: view_count "1.000" could be thousands`,
		top + "tv,a,1,1.5,":                  `line 5: view_count "1.5" is not a whole number`,
		top + "tv,a,1,9223372036854775808,":  "does not fit in 64 bits",
		top + "tv,a,1,1,01/02/2026":          `line 5: at "01/02/2026" is not a date with the year first`,
		top + "tv,a,1,1,2026-02-01":          `line 5: at "2026-02-01" names no time zone`,
		top + "tv,a,1,x,y":                   "is not a whole number\nline 5: at \"y\"",
		top + "\n" + cutShort:                "line 6: the export that wrote this file was cut short",
	} {
		if _, faults := readAll(file, Dialect{}); !strings.Contains(faults, want) {
			t.Errorf("%q: got %q, want %q", file, faults, want)
		}
	}
}

func TestCounts(t *testing.T) {
	for cell, want := range map[string]int64{
		"+7": 7, "007": 7, "12.00": 12, "1,234": 1234, "-1.000": -1000, "1,234.00": 1234, "1.234,00": 1234,
		"1\u202f234": 1234, "1'234'567": 1234567, "12,34,567": 1234567, "-9223372036854775808": math.MinInt64, "−42": -42, "１２": 12,
	} {
		if got, err := (Dialect{Thousands: true}).count(cell); got != want || err != nil {
			t.Errorf("%q: got %d, %v; want %d", cell, got, err, want)
		}
	}
	for _, cell := range []string{"0.123", "1,23", "1.234,567", "1 2", "0x10", "1_000", "12%", "5²"} {
		if got, err := (Dialect{Thousands: true}).count(cell); err == nil {
			t.Errorf("%q was read as %d", cell, got)
		}
	}
}

func TestAFilesOwnColumnNames(t *testing.T) {
	const file = "Report\nSHOW_ID;PART_NO;content_id;HITS;DAY;UPD_DT\n7;1;x;120;2026-03-01;2026-03-09\n"
	named := []string{"content_id=SHOW_ID", "episodeId=part no", "view_count= HITS"}
	for _, c := range []struct {
		service string
		more    []string
		want    string
	}{
		{"tv", []string{"at=DAY"}, fmt.Sprint([]row{newRow("tv", "7", "1", 120, 1772323200)})},
		{"tv", []string{"at="}, fmt.Sprint([]row{newRow("tv", "7", "1", 120, 0)})},
		{"", []string{"at=", "service_id=SHOW_ID"}, fmt.Sprint([]row{newRow("7", "7", "1", 120, 0)})},
		{"tv", nil, `pass --column "at=DAY"`},
		{"tv", []string{"at=DATE"}, `line 2: the header lacks "DATE"`},
		{"", []string{"at="}, "line 2: the header lacks service_id"},
		{"tv", []string{"at=", "service_id=SHOW_ID"}, `line 3: service_id is "7", but --service is "tv"`},
		{"tv", []string{"title=SHOW_ID"}, "must be NAME=HEADER"},
		{"tv", []string{"at"}, "must be NAME=HEADER"},
		{"tv", []string{"content_id=DAY"}, "names content_id twice"},
	} {
		columns, err := ParseColumns(slices.Concat(named, c.more))
		got := fmt.Sprint(err)
		if err == nil {
			rows, faults := readAll(file, Dialect{Columns: columns, Service: c.service, Zone: time.UTC})
			got = cmp.Or(faults, fmt.Sprint(rows))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q %q: got %s, want %s", c.service, c.more, got, c.want)
		}
	}
	if _, faults := readAll(file, Dialect{}); !strings.Contains(faults, "--column NAME=HEADER") {
		t.Errorf("without flags: %s", faults)
	}
}

func TestAColumnThatDatesTheViewsIsNeverDropped(t *testing.T) {
	for want, columns := range map[bool][]string{
		true: {
			"startDate=x", "START_DT=x", "stat_date=x", "Date (UTC)=x", "viewed_at=x", "viewedOn=x", "event_time=x", "ts=x", "eventTS=x", "Week=x", "YearMonth=x",
			"period_start=x", "dateHour=x", "base_ymd=x", "Report Day=x", "hour_start=x", "날짜=x", "기준일자=x", "Datum=x", "date_of_view=2026-03-01",
			"from=2026-03-01", "x=20260301", "x=03/01/2026", "x=1 Mar 2026", `x="Mar 1, 2026"`, "x=2026-03",
		},
		false: {
			"updated_at=2026-03-01", "UPD_DT=2026-03-01", "lastModified=2026-03-01", "created_at=2026-03-01", "published_date=2026-03-01", "release_date=2026-03-01",
			"last_viewed_at=2026-03-01", "수정일시=2026-03-01", "watch_time=12", "avg_time_on_page=00:01:10", "views_per_day=3", "day_of_week=Mon", "time_zone=UTC",
			"title=1984", "title=March of Time", "author_id=10203040", "tag=drama", "update=x", "note=",
		},
	} {
		for _, column := range columns {
			name, value, _ := strings.Cut(column, "=")
			_, faults := readAll(fmt.Sprintf("service_id,content_id,episode_id,view_count,%s\ntv,a,1,1,%s\ntv,a,2,1,NULL\n", name, value), Dialect{})
			if strings.Contains(faults, "--column") != want || !want && faults != "" {
				t.Errorf("%s: got %q", column, faults)
			}
		}
	}
	if _, faults := readAll(header+",start\ntv,a,1,1,,2026-03-01\n", Dialect{}); !strings.Contains(faults, `"at=start"`) {
		t.Errorf("beside an empty at: got %q", faults)
	}
}

func TestOnlyMarkedEscapingIsUndone(t *testing.T) {
	got, faults := readAll("'=a,'\t=a, b\\\\ ,1\n", Dialect{Verbatim: true})
	if want := []row{newRow("'=a", "=a", ` b\\ `, 1, 0)}; !slices.Equal(got, want) {
		t.Errorf("got %v %s, want %v", got, faults, want)
	}
}

func TestCqlshEscapes(t *testing.T) {
	// Enough rows that an escape falls across two reads.
	file := strings.Repeat(`q\",a\\\\b,"\"a,\\\\\"",1`+"\r\n"+`q, a\\\\,\\\\\\\\,20`+"\r\n", 5000)
	want := slices.Repeat([]row{newRow(`q"`, `a\b`, `"a,\"`, 1, 0), newRow("q", ` a\`, `\\`, 20, 0)}, 5000)
	if got, faults := readAll(file, Dialect{Cqlsh: true}); !slices.Equal(got, want) {
		t.Errorf("got %.200s %.200s", fmt.Sprint(got), faults)
	}
}

func TestALogHasOneViewInEachRow(t *testing.T) {
	const log = "Episode ID;content_id;service_id;ip\n1;a;tv;x\n"
	one := newRow("tv", "a", "1", 1, 0)
	if got, faults := readAll(log+log, Dialect{OnePerRow: true}); faults != "" || !slices.Equal(got, []row{one, one}) {
		t.Errorf("got %v %s", got, faults)
	}
	for file, want := range map[string]string{header + "\ntv,a,1,5,\n": "leave that flag out", "tv,a,1,5\n": "needs a header"} {
		if _, faults := readAll(file, Dialect{OnePerRow: true}); !strings.Contains(faults, want) {
			t.Errorf("%q: got %q, want %q", file, faults, want)
		}
	}
	for column, advised := range map[string]bool{"ip": true, "country": true, "Pageviews": false, "VIEW_CNT": false} {
		if _, faults := readAll(strings.Replace(log, "ip", column, 1), Dialect{}); strings.Contains(faults, "--one-per-row") != advised {
			t.Errorf("with the column %s: %s", column, faults)
		}
	}
}

func TestPeriodsOfDifferentLengthsThatOverlap(t *testing.T) {
	for want, columns := range map[bool][]string{
		true: {
			"at=2026-03-03|2026-03", "at=2026-03-03T09:00:00Z|2026-W10", "at=2026-W10|2026-03", "period=20260303|202603", "x=20260303|2026", "period=202603|2026",
			"month=2026-03|2026-Q1", "date=03/03/2026|Mar 2026", "period=2026-03-03|all time", "x=2026-03-03|Total", "granularity=day|week", "period=daily|Monthly",
		},
		false: {
			"at=2026-03-03|2026-03-03 09:00|NULL", "at=2026-01|2026-02|2026-03-01|2026-03-02", "period=2025|20260303", "period=202602|202603", "at=2026-W10|2026-W11",
			"schedule=daily|weekly", "title=2026|2026-03-03|Tower", "released=2026|2026-03-03", "author_id=2026|202603", "period=day|daily",
		},
	} {
		for _, column := range columns {
			name, values, _ := strings.Cut(column, "=")
			file := "service_id,content_id,episode_id,view_count," + name + strings.ReplaceAll("|"+values, "|", "\ntv,a,1,1,")
			r, err := newReader(strings.NewReader(file), Dialect{Zone: time.UTC})
			if err != nil {
				t.Fatal(err)
			}
			for !errors.Is(err, io.EOF) {
				_, err = r.next()
			}
			if err := r.mixedPeriods(); (err != nil) != want {
				t.Errorf("%s: got %v", column, err)
			}
		}
	}
}
