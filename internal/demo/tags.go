package demo

import (
	"math/rand/v2"

	"viewcount/views"
)

// TrustedTag is the one of [Tags] that readers cannot set.
const TrustedTag = "access"

// Tags are the demo's, as --tag takes them.
func Tags() []string {
	return []string{"access=free,paid", "country=KR,JP,US,TH", "device=phone,tablet,desktop"}
}

// drawTags returns those of one view, as they are stored. Each value is drawn as often as it is listed.
func drawTags(random *rand.Rand) []views.Tag {
	draw := func(name string, values ...string) views.Tag {
		return views.Tag{Name: name, Value: values[random.IntN(len(values))]}
	}
	return []views.Tag{
		draw("access", "free", "free", "free", "paid"),
		draw("country", "kr", "kr", "kr", "kr", "kr", "jp", "jp", "us", "us", "th", views.OtherValue),
		draw("device", "phone", "phone", "phone", "phone", "tablet", "desktop"),
	}
}

// tagged gives each delta's views the tags of one draw or, if they are many, of a few.
func tagged(random *rand.Rand, deltas []views.Delta) (parts []views.Delta) {
	for _, d := range deltas {
		for n := min(1+d.By/20, 8); n > 0; n-- {
			part := views.Delta{Key: d.Key, By: d.By / n, Slot: d.Slot, Tags: views.JoinTags(drawTags(random))}
			parts, d.By = append(parts, part), d.By-part.By
		}
	}
	return parts
}
