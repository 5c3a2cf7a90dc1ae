package transfer

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A file that lost its dates would be taken for any other with the same counts. So a column that may
// say when the views happened is never ignored, whether its name or its values give it away.

var (
	wordStart = regexp.MustCompile(`(\p{Ll})(\p{Lu})|(\p{Lu})(\p{Lu}\p{Ll})`)
	nonLetter = regexp.MustCompile(`\PL+`)

	timeName = regexp.MustCompile(`(^| )(at|when|on|dt|ts|tm|dttm|ym|ymdh?|yyyymm(dd)?(hh)?|(\pL*date)?(time)?(stamp)?|days?|hours?|minute|week|month|quarter|year|` +
		`period|interval|bucket|epoch|unixtime|(year|date)(month|week|hour)|datum|tag|zeit(raum|punkt)?|monat|fecha|día|mes|jour|mois|heure|дата) $|` +
		`(^| )(date|datetime|timestamp|period|epoch|ymd) |^(time|hour|day|week|month) (utc|gmt|local|start|begin|end|bucket|key|id) $|` +
		`날짜|일자|일시|기간|기준일|집계일|조회일|시작일|년월|연월|日付|日時|年月|日期`)
	// Such a name holds a word for time, and its values are amounts or attributes.
	measureName = regexp.MustCompile(`(^| )(avg|average|mean|median|total|per|of|in|watch|read|reading|play|run|load|dwell|spent|duration|engagement|` +
		`views|count|free|wait|zone|serial|tag|candidate|validate|mandate) |연재`)
	// Such a date is the row's or the title's, and not that of the views.
	bookkeepingName = regexp.MustCompile(`(^| )(upd|updt|mod|mdfy|chg|reg|regdate|crt|ins|pub|pubdate|etl|load|loaded|sync|synced|last|latest|first|air|aired|added|open|opened|` +
		`(last)?(updat|modif|chang|edit|creat|regist|insert|delet|publi|posted|releas|upload|launch|expir|export|import|ingest|generat|refresh)\pL*) |` +
		`수정|등록|생성|변경|갱신|공개|발행|업데이트|更新|作成|登録|公開|创建`)

	// The day or the month comes first, or is a word.
	otherDate = regexp.MustCompile(`(?i)^(\pL{2,9},? )?(\d\d?[-/.] ?\d\d?[-/.] ?\d{4}|\d\d?/\d\d?/\d\d\b|(\d\d?\.?[- ])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[- ](\d\d?,? )?\d\d(\d\d)?\b)`)
)

// words spells startDate, START_DATE and "Start date" alike, with a space after each word.
func words(name string) string {
	return strings.TrimSpace(strings.ToLower(nonLetter.ReplaceAllString(wordStart.ReplaceAllString(name, "$1$3 $2$4"), " "))) + " "
}

// namesTime reports whether a column's name alone says that it dates the counts.
func namesTime(name string) bool {
	w := words(name)
	return w != " " && timeName.MatchString(w) && !measureName.MatchString(w) && !bookkeepingName.MatchString(w)
}

// A dateWatch follows the columns that may date the views: at, and those that are ignored.
type dateWatch []*timeColumn

type timeColumn struct {
	place   int
	named   bool // its name says that it holds times
	dated   bool // it has held a date
	last    string
	periods map[string]*period // by their kind
}

func newDateWatch(l layout) (w dateWatch) {
	for i, name := range l.names {
		if i == l.index[colAt] || slices.Contains(l.others, i) && !bookkeepingName.MatchString(words(name)) {
			w = append(w, &timeColumn{place: i, named: i == l.index[colAt] || namesTime(name) || grainName.MatchString(name), periods: map[string]*period{}})
		}
	}
	if l.names == nil {
		w = dateWatch{{place: colAt, named: true, periods: map[string]*period{}}}
	}
	return w
}

// see drops a column that holds anything but times, unless its name says that it should.
func (w *dateWatch) see(fields []string, line int) {
	*w = slices.DeleteFunc(*w, func(c *timeColumn) bool {
		cell := strings.TrimSpace(field(fields, c.place))
		if cell == c.last || absent(cell) || len(cell) > 10 && len(c.last) > 10 && cell[4] == '-' && cell[:11] == c.last[:11] { // the same day again
			return false
		}
		c.last = cell
		p, ok := periodOf(cell, c.named)
		if ok {
			c.add(p, cell, line)
		}
		return !ok && !c.named
	})
}

// droppedDates refuses a file, read to its end, whose only dates are in a column that it ignores.
func (r *reader) droppedDates() error {
	if _, chosen := r.dialect.Columns[colAt]; chosen || r.dated {
		return nil
	}
	for _, c := range r.watch {
		name := strings.TrimSpace(field(r.names, c.place))
		if c.place != r.index[colAt] && (c.dated || r.index[colAt] < 0 && namesTime(name)) {
			return fmt.Errorf("line %d: the column %q may date the counts; pass --column %q if it does. If each view is in one row alone, and not in a running total, "+
				"--column at= imports them undated", r.skip, name, "at="+name)
		}
	}
	return nil
}
