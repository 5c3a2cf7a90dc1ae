package demo

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"viewcount/views"
	"viewcount/views/catalogue"
	"viewcount/views/core"
)

// Creator is the group of [Studio] and three other titles.
const Creator = "creator:Han Areum"

// describe gives each title its name, creator and genre, and each episode its name and position. Every name is invented.
func (s service) describe(ctx context.Context, domain *core.Core, now time.Time) error {
	var list []catalogue.Description
	for i, show := range s.shows {
		name := cmp.Or(map[string]string{Studio: "Moon Diner"}[show.title], show.title)
		groups := []string{s.creators[i%len(s.creators)], s.genres[i%len(s.genres)]}
		list = append(list, catalogue.Description{Key: views.Key{Content: show.title}, Name: catalogue.To(name), Groups: catalogue.To(groups)})
		for episode := 1; episode <= show.latest(now); episode++ {
			list = append(list, catalogue.Description{Key: s.key(show, episode), Name: catalogue.To(fmt.Sprintf(s.names, episode)), Position: catalogue.To(float64(episode))})
		}
	}
	return domain.Catalogue.Describe(ctx, s.id, list)
}
