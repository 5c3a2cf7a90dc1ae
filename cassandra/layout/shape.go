package layout

import (
	"fmt"
	"slices"
	"strings"
)

func (c Column) describe() string {
	switch c.Kind {
	case "partition_key":
		return fmt.Sprintf("%s, partition key %d", c.Type, c.Position+1)
	case "clustering":
		return fmt.Sprintf("%s, clustering column %d, %sending", c.Type, c.Position+1, c.Order)
	default:
		return c.Type + ", " + c.Kind
	}
}

// Differences names every way in which the columns found are not the table's.
func (t Table) Differences(found []Column) (diffs []string) {
	wanted, _ := t.definition()
	if t == Counts {
		wanted = adopt(wanted, found)
	}
	if t == Keys && indexOf(found, KeysColumnBefore) >= 0 {
		wanted[0].Name = KeysColumnBefore
	}
	for _, want := range wanted {
		if i := indexOf(found, want.Name); i < 0 {
			diffs = append(diffs, fmt.Sprintf("it lacks %s (%s)", want.Name, want.describe()))
		} else if found[i] != want {
			diffs = append(diffs, fmt.Sprintf("%s is (%s) and must be (%s)", want.Name, found[i].describe(), want.describe()))
		}
	}
	for _, got := range found {
		if indexOf(wanted, got.Name) < 0 {
			diffs = append(diffs, fmt.Sprintf("it has an extra column %s (%s)", got.Name, got.describe()))
		}
	}
	slices.Sort(diffs)
	return diffs
}

func indexOf(list []Column, name string) int {
	return slices.IndexFunc(list, func(c Column) bool { return c.Name == name })
}

// adopt gives each column the name and the order of the one that a site's table has in its place. One
// of our own names in another place is no match: that table means something else by it.
func adopt(ours, found []Column) []Column {
	adopted := slices.Clone(ours)
	for i, want := range ours {
		inPlace := slices.DeleteFunc(slices.Clone(found), func(c Column) bool { return c.Kind != want.Kind || c.Position != want.Position })
		if len(inPlace) == 1 && (inPlace[0].Name == want.Name || indexOf(ours, inPlace[0].Name) < 0) {
			adopted[i].Name, adopted[i].Order = inPlace[0].Name, inPlace[0].Order
		}
	}
	return adopted
}

// A CountsShape is how one site's counter table names and orders its columns.
type CountsShape struct {
	Service, Content, Episode, Views       string // as CQL
	ContentsDescending, EpisodesDescending bool
}

// ShapeOf reads a counter table that has no Differences.
func ShapeOf(found []Column) CountsShape {
	ours, _ := Counts.definition()
	c := adopt(ours, found)
	name := func(i int) string {
		if c[i].Name == ours[i].Name {
			return c[i].Name
		}
		return `"` + strings.ReplaceAll(c[i].Name, `"`, `""`) + `"`
	}
	return CountsShape{name(0), name(1), name(2), name(3), c[1].Order == "desc", c[2].Order == "desc"}
}
