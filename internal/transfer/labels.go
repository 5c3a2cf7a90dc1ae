package transfer

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// totalWords are what spreadsheets, analytics tools and their users call a row of totals.
const totalWords = `(?:(?:grand|sub|overall|running)[ _-]?)?totals?|gesamt(?:ergebnis|summe)?|(?:teil)?ergebnis|(?:zwischen)?summe|insgesamt|` +
	`(?:sous-)?total(?: général| general| geral)?|totale(?: complessivo)?|(?:eind|sub)?totaal|итого?|общий итог|всего|` +
	`총?합계|[소총누]계|총합|요약|[合総总總小集][計计]|汇总`

var (
	totalWord = regexp.MustCompile(`(?i)^(?:` + totalWords + `|sum|summary|overall|rollup|result|σ|∑)$`)
	// As in "tower Total" and "Total for tower".
	totalAffix = regexp.MustCompile(`(?i)^(?:` + totalWords + `|sum of)[ :_-]+(?:(?:for|of) )?|[ :_(-]+(?:` + totalWords + `|sum)\)?$`)
	allWord    = regexp.MustCompile(`(?i)^(?:all(?:[ _-](?:episode|chapter|content|title|service|page|item)s)?|any|alle|tous|todos|전체|すべて|全部|全体)$`)
)

// bare strips what sets a label off, as in "(all)", "** TOTAL **" and "Total:".
func bare(cell string) string {
	return strings.TrimFunc(cell, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '∑' })
}

// saysTotal reports whether a cell is a word for a total, and nothing more.
func saysTotal(cell string) bool {
	return len(cell) <= 32 && !strings.ContainsAny(cell, "0123456789") && totalWord.MatchString(bare(cell))
}

// saysEvery reports whether a cell stands for every value, as SQL's NULL does in a ROLLUP.
func saysEvery(cell string) bool {
	return absent(cell) || cell == "*" || len(cell) <= 32 && !strings.ContainsAny(cell, "0123456789") && allWord.MatchString(bare(cell))
}

// isLabel reports whether an id, in its column, is one that tools give to rows of totals.
func isLabel(col int, id string) bool {
	return saysTotal(id) || saysEvery(id) || col == colEpisode && strings.ContainsAny(id, " :_-(") && totalAffix.MatchString(id)
}

// A scope is the id columns that a total runs over, as bits. In the zero scope it runs over the rows of
// one episode.
type scope uint8

const (
	overServices scope = 1 << colService
	overContents scope = 1 << colContent
	overEpisodes scope = 1 << colEpisode
)

// signs are what a row shows of being a total. They prove nothing until the sums agree.
type signs struct {
	labels scope // the ids that are labels
	noted  bool  // another cell says "total"
	gaps   uint8 // how many of the other cells name no one value
	null   bool  // and one of those is not merely empty
}

func (r *reader) signsOf(fields []string, parsed row) (s signs) {
	for col, id := range []string{parsed.service, parsed.Content, parsed.Episode} {
		// Neighbouring rows mostly share their service and content.
		if last := &r.lastIDs[col]; last.id != id {
			last.id, last.label = id, isLabel(col, id)
		}
		if r.lastIDs[col].label && r.index[col] >= 0 {
			s.labels |= 1 << col
		}
	}
	note := func(cell string) {
		cell = strings.TrimSpace(cell)
		total := saysTotal(cell)
		if total || saysEvery(cell) {
			s.noted, s.null, s.gaps = s.noted || total, s.null || cell != "", min(s.gaps, 254)+1
		}
	}
	if r.index[colAt] >= 0 {
		note(r.field(fields, colAt))
	}
	for _, i := range r.others {
		note(field(fields, i))
	}
	for _, c := range r.tags {
		note(field(fields, c.place))
	}
	return s
}

// plainlyTotals reports whether a row that cannot be read is one of totals.
func (r *reader) plainlyTotals(fields []string) bool {
	lacks := func(col int) bool { return r.index[col] >= 0 && strings.TrimSpace(r.field(fields, col)) == "" }
	misplaced := saysTotal(r.field(fields, colAt)) || slices.ContainsFunc(fields[min(len(fields), r.width):], saysTotal)
	labelled := slices.ContainsFunc(fields, func(f string) bool { return saysTotal(f) || totalAffix.MatchString(strings.TrimSpace(f)) })
	return misplaced || labelled && (lacks(colService) || lacks(colContent) || lacks(colEpisode))
}
