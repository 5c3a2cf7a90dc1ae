package storetest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"viewcount/views"
	titles "viewcount/views/catalogue"
)

func seesAll(string) bool { return true }

// anotherServer follows the same store, and hears nothing of what this one changes.
func (s *Site) anotherServer(store titles.Store) *titles.Catalogue {
	c := titles.New(s.T.Context(), store, s.Now)
	s.T.Cleanup(c.Close)
	return c
}

func (s *Site) title(c *titles.Catalogue, content string) string {
	name, groups := must(c.Snapshot(s.T.Context(), s.Service))(s.T).Title(content, seesAll)
	return fmt.Sprint(name, groups)
}

// descriptions holds two servers against a model, through random changes.
func descriptions(s *Site) {
	random, ctx := rand.New(rand.NewPCG(1, 2)), s.T.Context()
	servers := []*titles.Catalogue{s.Catalogue, s.anotherServer(s.Store)}
	words := []string{"달", "달빛", "빛 a", "ab", "b", "c1", "별"}
	word := func() string { return words[random.IntN(len(words))] }
	names, groups := map[string]string{}, map[string][]string{}
	ids := []string{"viewed"}
	s.add("viewed", "1", 1, nil)
	for i := range 40 {
		ids = append(ids, fmt.Sprint("c", i))
	}
	slices.Sort(ids)
	for range 8 {
		var list []titles.Description
		for range 30 {
			d := titles.Description{Key: views.Key{Content: ids[random.IntN(len(ids))]}}
			switch id := d.Content; random.IntN(6) {
			case 0:
				d.Name.Given, names[id] = true, ""
			case 1:
				d.Groups.Given, groups[id] = true, nil
			case 2, 3:
				names[id] = word() + word()
				d.Name = titles.To(names[id])
			default:
				groups[id] = slices.Compact([]string{word(), word()})
				d.Groups = titles.To(groups[id])
			}
			list = append(list, d)
		}
		Equal(s.T, "describing", servers[random.IntN(2)].Describe(ctx, s.Service, list), nil)
		s.Advance(5 * time.Second)
		for _, c := range servers {
			for _, id := range ids {
				Equal(s.T, id, s.title(c, id), fmt.Sprint(names[id], groups[id]))
			}
			for _, text := range append(words, "빛달", "bab", "iewe", "none") {
				members := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !slices.Contains(groups[id], text) })
				Equal(s.T, "the group "+text, must(c.Snapshot(ctx, s.Service))(s.T).Group(text).Public, members)
				found, _, err := c.Search(ctx, s.Service, text, "", "", 100, seesAll)
				Equal(s.T, "a search for "+text, fmt.Sprint(found, err), fmt.Sprint(slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
					return id != "viewed" && names[id] == "" && groups[id] == nil || !strings.Contains(id+"\x00"+names[id], text)
				}), nil))
			}
		}
	}

	// Two servers that describe one title at once keep both fields.
	key, episode := views.Key{Content: "both"}, views.Key{Content: "both", Episode: "1"}
	lists := [][]titles.Description{
		{{Key: key, Name: titles.To("Both")}, {Key: episode, Name: titles.To("One")}},
		{{Key: key, Groups: titles.To([]string{"g"})}, {Key: episode, Position: titles.To(-1.5)}},
	}
	Equal(s.T, "at once", together(2, func(i int) []string {
		return []string{fmt.Sprint(servers[i].Describe(ctx, s.Service, lists[i]))}
	}), map[string]int{"<nil>": 2})
	s.Restart()
	Equal(s.T, "the title", s.title(s.Catalogue, "both"), "Both[g]")
	Equal(s.T, "its episodes", must(s.Catalogue.Episodes(ctx, s.Service, []views.Key{episode, {Content: "both", Episode: "2"}}))(s.T),
		[]titles.Episode{{Name: new("One"), Position: new(-1.5)}, {}})
}

// dying is the store of a server that stops once its entries have landed.
type dying struct {
	views.Store
	before func()
}

func (d dying) PutEntries(ctx context.Context, c views.Collection, entries []views.Entry) error {
	d.before()
	return errors.Join(d.Store.PutEntries(ctx, c, entries), errors.New("killed"))
}

func unfinishedDescription(s *Site) {
	other := s.anotherServer(dying{s.Store, func() { Equal(s.T, "before it lands", s.title(s.Catalogue, "c"), "[]") }})
	err := other.Describe(s.T.Context(), s.Service, []titles.Description{{Key: views.Key{Content: "c"}, Name: titles.To("Late")}})
	Equal(s.T, "its answer", views.CodeOf(err), views.OutcomeUnknown)
	s.Advance(30 * time.Second)
	Equal(s.T, "what landed", s.title(s.Catalogue, "c"), "Late[]")
}
