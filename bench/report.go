package main

import (
	"fmt"
	"math"
	"os"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// A report is one suite's Markdown. It is printed as it comes, so a failure loses none.
type report struct {
	headline    string // the part that the manual holds
	forHeadline bool
}

func (r *report) write(text string) {
	if fmt.Print(text); r.forHeadline {
		r.headline += text
	}
}

// inManual makes what is printed until end is called the suite's headline.
func (r *report) inManual() (end func()) {
	r.forHeadline = true
	return func() { r.forHeadline = false }
}

// say adds a paragraph.
func (r *report) say(format string, args ...any) { r.write("\n" + fmt.Sprintf(format, args...) + "\n") }

// heading starts a table.
func (r *report) heading(columns ...any) {
	r.write("\n")
	r.line(columns...)
	r.write(strings.Repeat("|---", len(columns)) + "|\n")
}

func (r *report) line(cells ...any) {
	for _, cell := range cells {
		r.write(fmt.Sprint("| ", cell, " "))
	}
	r.write("|\n")
}

// publish replaces what a file holds between a suite's marks.
func (r *report) publish(path, suite string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	start, end := "<!-- "+suite+" -->\n", "<!-- /"+suite+" -->\n"
	before, rest, _ := strings.Cut(string(page), start)
	_, after, ok := strings.Cut(rest, end)
	if !ok {
		return fmt.Errorf("%s needs the lines %q and %q", path, start, end)
	}
	return os.WriteFile(path, []byte(before+start+r.headline+"\n"+end+after), 0o644)
}

func whole[T int | int64 | float64](n T) string {
	return message.NewPrinter(language.English).Sprint(int64(math.Round(float64(n))))
}

// millis gives about three digits.
func millis(seconds float64) string {
	switch ms := seconds * 1000; {
	case ms < 10:
		return fmt.Sprintf("%.2f", ms)
	case ms < 100:
		return fmt.Sprintf("%.1f", ms)
	default:
		return whole(ms)
	}
}

func times(ratio float64) string   { return fmt.Sprintf("%.2f×", ratio) }
func percent(share float64) string { return fmt.Sprintf("%.0f%%", share*100) }

func atLeast(value, target float64, unit string) string {
	return fmt.Sprintf("≥%g%s: %s", target, unit, verdict(value >= target))
}

func atMost(value, target float64, unit string) string {
	return fmt.Sprintf("≤%g%s: %s", target, unit, verdict(value <= target))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}
