package resolvers

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/99designs/gqlgen/graphql/introspection"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"viewcount/graph"
	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/resolvers/cost"
	"viewcount/views/access"
	"viewcount/views/core"
	"viewcount/views/ranking"
)

func TestEveryFieldHasACost(t *testing.T) {
	_, err := cost.New(graph.NewExecutableSchema(graph.Config{}).Schema(), nil, nil)
	storetest.Equal(t, "the schema's rules", err, nil)
}

func TestAFieldWithoutAWholeRuleIsRefused(t *testing.T) {
	// The last two have rules, but for a number and an object.
	schema := gqlparser.MustLoadSchema(&ast.Source{Input: `
		type Query { unheard: Int node(id: ID! = ""): Node _service: Any }
		interface Node { id: ID! } union Any = Interval | ViewResult
		type Other implements Node { id: ID! } type Interval { views: String } type ViewResult { episode: [Other] }`})
	model, err := cost.New(schema, nil, nil)
	texttest.Expect(t, fmt.Sprint(err), "Query.unheard", "Other.id", "Interval.views", "ViewResult.episode")
	for query, field := range map[string]string{
		`{ unheard }`: "Query.unheard", `{ node { id } }`: "Other.id", `{ _service { ... on Interval { views } } }`: "Interval.views",
	} {
		doc := gqlparser.MustLoadQueryWithRules(schema, query, nil)
		_, err := model.Price(&graphql.OperationContext{Doc: doc, Operation: doc.Operations[0]}, &Budget{})
		texttest.Expect(t, fmt.Sprint(err), field+" has no known cost")
	}
}

func TestThePriceBoundsTheReplyAndTheReads(t *testing.T) {
	s := newSite(t, core.Options{})
	// What rankings read is shared between requests and has bounds of its own, so it is not metered.
	s.domain.Rankings.Close()
	s.domain.Rankings = ranking.New(t.Context(), s.store.Store, s.domain.Policy, s.domain.Retention, s.now, nil)
	var answered, refused, tight int
	for seed := range uint64(400) {
		a := newAuthor(s, seed)
		a.longest = pick(a, 10, 10, 100, 1100)
		query, budget := a.document(), &Budget{}
		for _, counter := range []*atomic.Int64{&s.store.keys, &s.store.scans, &s.store.sums, &s.store.days} {
			counter.Store(0)
		}
		op, next := s.start(WithBudget(s.as(access.Admin), budget), query, nil)
		response := next()
		reply := encode(response)
		if response.Data == nil {
			refused++
			if !strings.Contains(reply, "introspection depth") {
				texttest.Expect(t, reply, "LIMIT_EXCEEDED")
			}
		} else {
			answered++
		}
		var data any
		_ = json.Unmarshal(response.Data, &data)
		keys, scans, sums, days := int(s.store.keys.Load()), int(s.store.scans.Load()), int(s.store.sums.Load()), int(s.store.days.Load())
		// Either end of a history may reach into one more interval, which is priced in bytes but not in fields or days.
		if len(reply) > ReplyBytes(op) || countFields(data) > 3*budget.Fields || keys > budget.Keys+budget.Writes || 10*scans > budget.Keys ||
			sums > budget.HistoryDays || days > budget.HistoryDays+2*sums {
			t.Fatalf("seed %d: %d bytes of %d, %d keys, %d scans and %d days of %.200s, for %.2000s", seed, len(reply), ReplyBytes(op), keys, scans, days, fmt.Sprintf("%+v", *budget), query)
		}
		if 2*len(reply) > ReplyBytes(op) {
			tight++
		}
	}
	if answered < 250 || refused < 10 || tight < 3 {
		t.Errorf("the documents do not reach the limits: %d answered, %d refused, %d near their price", answered, refused, tight)
	}
}

func countFields(value any) (n int) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			n += countFields(item)
		}
	case map[string]any:
		for _, member := range value {
			n += 1 + countFields(member)
		}
	}
	return n
}

func keysOf(n int, content, episode string) map[string]any {
	keys := make([]any, n)
	for i := range keys {
		keys[i] = map[string]any{"contentId": content, "episodeId": strings.ReplaceAll(episode, "#", fmt.Sprint(i))}
	}
	return map[string]any{"k": keys}
}

func TestRepliesAreBoundedByBytesAndNotByFields(t *testing.T) {
	s, long := newSite(t, core.Options{}), strings.Repeat("x", 256)
	query := `query($k: [EpisodeKey!]!) { episodes(serviceId: "` + long + `", keys: $k) {` + texttest.Repeat(49, long[:120]+`#: id`) + `} }`
	texttest.Expect(t, s.ask(query, keysOf(1000, long, long)), "more than 16 MiB", "LIMIT_EXCEEDED")

	for _, real := range []string{
		introspection.Query, `{ _service { sdl } }`,
		`query($k: [EpisodeKey!]!) { episodes(serviceId: "s", keys: $k) {` + texttest.Repeat(49, `a#: id`) + `} }`,
		`{ contents(serviceId: "s", contentIds: [` + texttest.Repeat(9, `"#"`) + `]) { episodes(first: 1000) { edges { cursor node { id episodeId viewCount } } } } }`,
	} {
		op, next := s.start(s.as(access.Anonymous), real, keysOf(1000, "c", "#"))
		if reply := encode(next()); !strings.HasPrefix(reply, `{"data":{`) || len(reply) > ReplyBytes(op) {
			t.Errorf("%.60s: got %d bytes of %d: %.200s", real, len(reply), ReplyBytes(op), reply)
		}
	}
}

func TestErrorsPastTheirRoomAreCountedButAWritesAreKept(t *testing.T) {
	s := newSite(t, core.Options{})
	s.store.failFor("down")
	op, next := s.start(s.as(access.Admin), `query($k: [EpisodeKey!]!) { episodes(serviceId: "down", keys: $k) {`+texttest.Repeat(10, `a#: viewCount`)+`} }`, keysOf(1000, "c", "#"))
	response := next()
	n := len(response.Errors) - 1
	texttest.Expect(t, response.Errors[n].Message, fmt.Sprint(10_000-n, " more fields failed"))
	storetest.Equal(t, "a page's worth of errors, within the price", n > 1000 && len(encode(response)) <= ReplyBytes(op), true)

	_, next = s.start(s.as(access.Anonymous), `mutation($v: [ViewInput!]!) { a: incrementView(serviceId: "down", contentId: "c", episodeId: "e") { episode { content {`+
		texttest.Repeat(3000, `a#: viewCount`)+`} } } b: incrementViews(views: $v) { outcome } }`, map[string]any{"v": []any{map[string]any{"serviceId": "s", "contentId": "c", "episodeId": "e", "by": 2}}})
	texttest.Expect(t, encode(next()), `"path":["b",0],"extensions":{"code":"FORBIDDEN"}`, "more fields failed")
}

func TestALongValueIsLookedAtOnce(t *testing.T) {
	s := newSite(t, core.Options{})
	query := `query($t: Time!) { content(serviceId: "s", contentId: "c") {` + texttest.Repeat(500, `a#: history(from: $t, to: $t) { views }`) + `} }`
	got := s.ask(query, map[string]any{"t": strings.Repeat("<", 1_000_000)})
	texttest.Expect(t, got, "$t has 1000000 bytes", "BAD_USER_INPUT")
	storetest.Equal(t, "errors", strings.Count(got, `"message"`), 1)
	texttest.Expect(t, s.ask(query, map[string]any{"t": make([]int, 40_000)}), "a list is not a Time")
	texttest.Expect(t, s.ask(`{ content(serviceId: "s", contentId: "c") { history(from: [1], to: 2) { views } } }`), "a list is not a Time", `"data":}`)
}

func TestABatchPaysForItsDocumentsWhetherCachedOrNot(t *testing.T) {
	s := newSite(t, core.Options{})
	document := func(name string) string { return `query ` + name + `{` + texttest.Repeat(3000, `a#: __typename`) + `}` }
	for _, state := range []string{"cold", "warm"} {
		ctx := WithBudget(s.as(access.Anonymous), &Budget{})
		var refused []bool
		for _, name := range []string{"A", "A", "B"} {
			_, next := s.start(ctx, document(name), nil)
			refused = append(refused, strings.Contains(encode(next()), "15000 tokens"))
		}
		storetest.Equal(t, state, refused, []bool{false, false, true})
		s.ask(document("B"))
	}
}

func TestARequestWithinTheLimitsNeverOverfillsTheQueue(t *testing.T) {
	s := newSite(t, core.Options{})
	s.store.onRead(func(string) { time.Sleep(100 * time.Microsecond) })
	got := s.ask(`{` + texttest.Repeat(250, `a#: contents(serviceId: "s", contentIds: [1 2 3 4 5 6 7 8]) { ...h }`) +
		`} fragment h on Content { history(from: "2026-03-18T00:00:00Z", to: "2026-03-19T00:00:00Z") { views } }`)
	storetest.Equal(t, "charts", strings.Count(got, `[{"views":0}]`), 2000)
}

func TestReadsStopWhenTheirClientLeaves(t *testing.T) {
	const charts = `{ ...h } } fragment h on Content { episodes(first: 100) { nodes { history(from: "2026-03-18T00:00:00Z", to: "2026-03-19T00:00:00Z") { views } } } }`
	for _, query := range []string{
		`{ content(serviceId: "s", contentId: "c")` + charts,
		`subscription { contentChanged(serviceId: "s", contentId: "c")` + charts,
		`mutation { incrementView(serviceId: "s", contentId: "c", episodeId: "0") { episode { content { ...h } } } last: incrementView(serviceId: "s", contentId: "c", episodeId: "0")` +
			strings.Replace(charts, "...h", "outcome", 1),
	} {
		s := newSite(t, core.Options{})
		s.ask(`mutation { incrementViews(views: [` + texttest.Repeat(100, `{serviceId: "s", contentId: "c", episodeId: "#"}`) + `]) { outcome } }`)
		ctx, leave := context.WithCancel(s.as(access.Admin))
		s.store.onRead(func(string) {
			if s.store.sums.Load() > 0 {
				leave()
			}
		})
		_, next := s.start(ctx, query, nil)
		next()
		if n := s.store.sums.Load(); n == 0 || n > 8 {
			t.Errorf("%.30s: %d of 100 charts were read", query, n)
		}
		if leave(); strings.HasPrefix(query, "mutation") {
			s.expect(`{ episode(serviceId: "s", contentId: "c", episodeId: "0") { viewCount } }`, `{"episode":{"viewCount":3}}`)
		}
	}
}
