package main

import (
	"fmt"
	"math"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// heading starts a Markdown table. Its rows are printed as they come, so a failure loses none.
func heading(columns ...any) {
	fmt.Println()
	line(columns...)
	fmt.Println(strings.Repeat("|---", len(columns)) + "|")
}

func line(cells ...any) {
	for _, cell := range cells {
		fmt.Print("| ", cell, " ")
	}
	fmt.Println("|")
}

func whole[T int | int64 | float64](n T) string {
	return message.NewPrinter(language.English).Sprint(int64(math.Round(float64(n))))
}

func millis(seconds float64) string { return fmt.Sprintf("%.2f", seconds*1000) }
func times(ratio float64) string    { return fmt.Sprintf("%.2f×", ratio) }

func atLeast(value, target float64, unit string) string {
	return fmt.Sprintf("≥ %g%s: %s", target, unit, verdict(value >= target))
}

func atMost(value, target float64, unit string) string {
	return fmt.Sprintf("≤ %g%s: %s", target, unit, verdict(value <= target))
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}
