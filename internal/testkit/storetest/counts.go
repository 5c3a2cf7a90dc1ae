package storetest

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"viewcount/views"
)

func key(content, episode string) views.Key { return views.Key{Content: content, Episode: episode} }

func counts(s *Site) {
	t, ctx := s.T, s.T.Context()
	Equal(t, "ping", s.Ping(ctx), nil)
	s.add("a", "1", 3, nil)
	s.add("a", "2", 4, nil)
	s.add("b", "1", -5, nil)
	other := s.View("a", "1")
	other.Service += "-other"
	Equal(t, "a bad view among good ones", s.Send(s.View("a", "1"), s.View("a", ""), other), []string{"COUNTED", "BAD_USER_INPUT", "COUNTED"})

	secret := s.Store.Secret()
	s.Restart()
	Equal(t, "the secret after a restart", s.Store.Secret(), secret)
	Equal(t, "the secret is long enough", len(secret) >= 16, true)
	Equal(t, "counts", must(s.Reader.Counts(ctx, s.Service, []views.Key{key("b", "1"), key("a", "1"), key("a", "9"), key("b", "1"), key("a", "2")}))(t), []int64{-5, 4, 0, -5, 4})
	Equal(t, "totals", must(s.Reader.Totals(ctx, s.Service, []string{"b", "none", "a", "b"}))(t), []int64{-5, 0, 8, -5})
	Equal(t, "no counts", len(must(s.Reader.Counts(ctx, s.Service, nil))(t)), 0)
	Equal(t, "no totals", len(must(s.Reader.Totals(ctx, s.Service, nil))(t)), 0)

	must(s.Reader.Counts(ctx, s.Service+"-read", []views.Key{key("a", "1")}))(t)
	services := slices.DeleteFunc(slices.Clone(must(s.Rankings.Services(ctx))(t)), func(id string) bool { return !strings.HasPrefix(id, s.Service) })
	Equal(t, "services", services, []string{s.Service, other.Service})
}

func ids(s *Site) {
	tricky := []views.Key{
		key("a", "b/c"), key("a/b", "c"), key("a", "b"), key("ab", "b"), key("a ", "b"), key("A", "b"), key("007", "7"), key("7", "007"),
		key("\u00e9", "1"), key("e\u0301", "1"), key("신의 탑", "1화"), key("'; DROP TABLE x; --", `"?"`), key("😀", "\uffff"),
		key(strings.Repeat("x", views.MaxIDBytes), strings.Repeat("한", views.MaxIDBytes/3)),
	}
	var want []int64
	for i, k := range tricky {
		s.add(k.Content, k.Episode, int64(i+1), nil)
		want = append(want, int64(i+1))
	}
	Equal(s.T, "counts", must(s.Reader.Counts(s.T.Context(), s.Service, tricky))(s.T), want)
	Equal(s.T, "totals", must(s.Reader.Totals(s.T.Context(), s.Service, []string{"a", "ab", "A"}))(s.T), []int64{1 + 3, 4, 6})

	var scanned []views.Key
	for _, c := range must(s.Reader.Scan(s.T.Context(), s.Service, "", views.Key{}, 100))(s.T) {
		scanned = append(scanned, c.Key)
	}
	slices.SortFunc(tricky, func(a, b views.Key) int { return b.Compare(a) })
	Equal(s.T, "the order of a scan", scanned, tricky)
}

func scan(s *Site) {
	for _, k := range []views.Key{key("a", "1"), key("b", "1"), key("b", "10"), key("b", "2"), key("bb", "1")} {
		s.add(k.Content, k.Episode, 1, nil)
	}
	s.add("b", "2", -1, nil)
	page := func(content string, after views.Key, limit int) (text string) {
		for _, c := range must(s.Reader.Scan(s.T.Context(), s.Service, content, after, limit))(s.T) {
			text += fmt.Sprintf("%s/%s=%d ", c.Content, c.Episode, c.Views)
		}
		return text
	}
	Equal(s.T, "a content", page("b", views.Key{}, 10), "b/2=0 b/10=1 b/1=1 ")
	Equal(s.T, "its first page", page("b", views.Key{}, 2), "b/2=0 b/10=1 ")
	Equal(s.T, "its next page", page("b", key("b", "10"), 2), "b/1=1 ")
	Equal(s.T, "after an id that is not there", page("b", key("b", "11"), 1), "b/10=1 ")
	Equal(s.T, "past its end", page("b", key("b", "1"), 2), "")
	Equal(s.T, "across contents", page("", key("b", "10"), 5), "b/1=1 a/1=1 ")
	Equal(s.T, "an unknown content", page("c", views.Key{}, 5), "")
}

func wideCounts(s *Site) {
	s.add("c", "1", 1<<40, nil)
	s.add("c", "2", math.MaxInt64-1<<40, nil)
	Equal(s.T, "count", s.Count("c", "1"), 1<<40)
	Equal(s.T, "total", must(s.Reader.Totals(s.T.Context(), s.Service, []string{"c"}))(s.T), []int64{math.MaxInt64})
	Equal(s.T, "history", s.Dated("c", ""), math.MaxInt64)
}

func concurrentViews(s *Site) {
	const callers, each, episodes = 50, 30, 250
	Equal(s.T, "answers", together(callers, func(i int) (answers []string) {
		for j := range each {
			answers = append(answers, s.Send(s.View("hot", "1"), s.View("spread", fmt.Sprint((i*each+j)%episodes)))...)
		}
		return answers
	}), map[string]int{"COUNTED": 2 * callers * each})

	keys := make([]views.Key, episodes)
	for i := range keys {
		keys[i] = key("spread", fmt.Sprint(i))
	}
	Equal(s.T, "spread counts", must(s.Reader.Counts(s.T.Context(), s.Service, keys))(s.T), slices.Repeat([]int64{callers * each / episodes}, episodes))
	Equal(s.T, "the hot count", s.Count("hot", "1"), callers*each)
	Equal(s.T, "the hot history", s.Dated("hot", "1"), callers*each)
	Equal(s.T, "the spread history", s.Dated("spread", ""), callers*each)
}

// Pages of every size list the same episodes and contents, whichever shards hold them.
func catalogue(s *Site) {
	t, ctx := s.T, s.T.Context()
	var list []views.View
	var episodes, contents []views.Count
	for c := range 40 {
		content := fmt.Sprintf("c%02d", c)
		for e := range c%3 + 1 {
			list = append(list, s.View(content, fmt.Sprint(e)))
			episodes = append(episodes, views.Count{Key: key(content, fmt.Sprint(e)), Views: 1})
		}
		contents = append(contents, views.Count{Key: key(content, ""), Views: int64(c%3 + 1)})
	}
	slices.Reverse(episodes)
	Equal(t, "answers", slices.Compact(s.Send(list...)), []string{"COUNTED"})
	Equal(t, "the service's total", s.Total(""), int64(len(list)))

	all := func(page func(after views.Key) ([]views.Count, error)) (all []views.Count) {
		for next := must(page(views.Key{}))(t); len(next) > 0; next = must(page(all[len(all)-1].Key))(t) {
			all = append(all, next...)
		}
		return all
	}
	for _, size := range []int{7, 38, 1000} {
		Equal(t, "episodes", all(func(after views.Key) ([]views.Count, error) { return s.Store.Scan(ctx, s.Service, "", after, size) }), episodes)
		for prefix, want := range map[string][]views.Count{"": contents, "c1": contents[10:20], "d": nil} {
			Equal(t, "contents", all(func(after views.Key) ([]views.Count, error) {
				return s.Store.Contents(ctx, s.Service, prefix, after.Content, size)
			}), want)
		}
	}
}
