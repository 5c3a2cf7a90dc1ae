package main

import (
	"context"
	"slices"
	"strings"

	"github.com/gocql/gocql"
)

// Untagged views are stored as the whole less the rest, so slices would add up whatever was lost. Each episode
// therefore has a tag on all of its views or on none, which shows any view that lost its tag or kept only that.

type tag struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// tagFlags differ between a site's servers, as they may during a deploy.
func tagFlags(server int) []string {
	return []string{"--tag", []string{"country=kr,jp", "country=kr,us"}[server%2]}
}

// isTagged leaves out a content that no correction moves views to.
func (c counter) isTagged() bool { return c.Content != "keyless-3" }

// withTags gives a keyed view the same tag each time that it is sent.
func withTags(views []view) []view {
	views = slices.Clone(views)
	for i, v := range views {
		pick := i
		if v.Key != "" {
			pick = int(v.Key[len(v.Key)-1])
		}
		if v.isTagged() {
			views[i].Tags = []tag{{"country", []string{"KR", "JP", "US"}[pick%3]}}
		}
	}
	return views
}

// slicesOf has the history of each value of the tag.
type slicesOf map[string]map[counter]int64

func (s slicesOf) of(value string) map[counter]int64 {
	if s[value] == nil {
		s[value] = map[counter]int64{}
	}
	return s[value]
}

func (s slicesOf) distance(other slicesOf) (views int64) {
	for value := range other {
		s.of(value)
	}
	for value := range s {
		views += distance(s[value], other[value])
	}
	return views
}

// gaps returns the views by which episodes' slices differ from their history, and sums of slices from their parts.
func (s slicesOf) gaps(history map[counter]int64) (ofEpisodes, ofSums int64) {
	tagged := map[counter]int64{}
	for _, slice := range s {
		episodes := only(slice, counter.isEpisode)
		for e, n := range episodes {
			tagged[e] += n
		}
		ofSums += distance(rollUp(episodes, counter.content), only(slice, counter.isContent)) + distance(rollUp(episodes, counter.service), only(slice, counter.isService))
	}
	return distance(tagged, only(history, counter.isTagged)), ofSums
}

// readSlices adds the rows of a table of tagged history.
func (s *stored) readSlices(ctx context.Context, session *gocql.Session, episodeColumn, table string) error {
	var c counter
	var partition, tags string
	var counts [1 + 96]int64
	into := []any{&partition, &c.Content, &c.Episode, &tags}
	for i := range counts {
		into = append(into, &counts[i])
	}
	rows := session.Query(`SELECT bucket, content_id, ` + episodeColumn + `, tags, views` + quarters(96) + ` FROM ` + table).WithContext(ctx).PageSize(1000).Iter()
	for rows.Scan(into...) {
		c.Service = partition[:strings.IndexAny(partition, "#/")]
		whole, parts := counts[0], sum(counts[1:])
		s.slices.of(strings.TrimPrefix(tags, "country="))[c] += parts
		s.dayGap += max(whole-parts, parts-whole)
	}
	return rows.Close()
}
