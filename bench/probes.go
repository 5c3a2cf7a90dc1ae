package main

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/99designs/gqlgen/graphql"
	"github.com/vektah/gqlparser/v2"
	"github.com/vektah/gqlparser/v2/ast"

	"viewcount/graph"
	price "viewcount/resolvers/cost"
	"viewcount/resolvers/scalar"
	"viewcount/views"
)

// A probe is one way to ask for a field many times. In any of its texts, words in capitals that start with
// an underscore stand for arguments that differ each time, so that no answer can be shared.
type probe struct {
	field, shape string
	// The request is around, with repeated in place of its %s.
	around, repeated string
}

// A host leads to objects of one type, whose selection goes in place of its %s.
type host struct{ shape, text string }

// hosts returns the ways to each type that are likely to cost most.
func hosts() map[string][]host {
	query := func(shape, text string) host { return host{shape, "query{" + text + "}"} }
	content := func(id, inner string) string { return `content(serviceId:$s contentId:"` + id + `"){` + inner + `}` }
	var (
		listing     = content("title1000", "episodes(first:1000){%s}")
		contents    = "service(serviceId:$s){contents(first:1000 after:_AFTERCONTENT){%s}}"
		corrections = "corrections(serviceId:$s first:1000){%s}"
		statements  = "service(serviceId:$s){statements{%s}}"
		lines       = `service(serviceId:$s){statement(name:"month"){lines(first:1000){%s}}}`
		topContents = "topContents(serviceId:$s period:LAST_7_DAYS first:100 offset:_OFFSET){%s}"
		topEpisodes = "topEpisodes(serviceId:$s period:LAST_7_DAYS first:100 offset:_OFFSET){%s}"
		in          = func(text, inner string) string { return strings.Replace(text, "%s", inner, 1) }
	)
	return map[string][]host{
		"Query":        {{"", "query{%s}"}},
		"Mutation":     {{"", "mutation{%s}"}},
		"Subscription": {{"", "subscription{%s}"}},
		"Episode": {
			query("a busy episode", `episode(serviceId:$s contentId:"c0000" episodeId:"e0000"){%s}`),
			query("1,000 scattered episodes", "episodes(serviceId:$s keys:$keys){%s}"),
			query("50 of a long title", "episodes(serviceId:$s keys:$long){%s}"),
			query("a busy title's episodes", in(listing, "nodes{%s}")),
		},
		"Content": {
			query("a busy title", content("title1000", "%s")), query("a long title", content("long", "%s")),
			query("a cleared title", content("cleared", "%s")), query("20 titles", "contents(serviceId:$s contentIds:$twenty){%s}"),
			query("1,000 titles", "contents(serviceId:$s contentIds:$ids){%s}"),
		},
		"Service": {query("the service", "service(serviceId:$s){%s}")},
		"Group": {
			query("all titles", `service(serviceId:$s){group(groupId:"viewed"){%s}}`), query("ten titles", `service(serviceId:$s){group(groupId:"creator0"){%s}}`),
		},
		"EpisodeConnection": {
			query("a busy title", listing), query("a long title", content("long", "episodes(first:1){%s}")),
			query("20 titles", "contents(serviceId:$s contentIds:$twenty){episodes{%s}}"),
		},
		"EpisodeEdge":          {query("a page", in(listing, "edges{%s}"))},
		"PageInfo":             {query("a page", in(listing, "pageInfo{%s}"))},
		"ContentConnection":    {query("a page", contents)},
		"ContentEdge":          {query("a page", in(contents, "edges{%s}"))},
		"CorrectionConnection": {query("a page", corrections)},
		"CorrectionEdge":       {query("a page", in(corrections, "edges{%s}"))},
		"Correction":           {query("a page", in(corrections, "nodes{%s}"))},
		"Slice":                {query("a month's countries", content("title1000", `breakdown(by:"country" from:_MONTH to:$to){%s}`))},
		"TagDeclaration":       {query("all", "tags{%s}")},
		"Interval":             {query("a month's hours", content("title1000", "history(from:_MONTH to:$to step:HOUR){%s}"))},
		"ContentRanking":       {query("a page", topContents)},
		"EpisodeRanking":       {query("a page", topEpisodes)},
		"RankedContent":        {query("a page", in(topContents, "entries{%s}"))},
		"RankedEpisode":        {query("a page", in(topEpisodes, "entries{%s}"))},
		"ViewResult":           {{"1,000 views", "mutation{incrementViews(views:$views){%s}}"}},
		"_Service":             {query("the schema", "_service{%s}")},

		"Statement":               {query("all", statements), query("one", `service(serviceId:$s){statement(name:"month"){%s}}`)},
		"StatementLineConnection": {query("a page", lines)},
		"StatementLineEdge":       {query("a page", in(lines, "edges{%s}"))},
		"StatementLine":           {query("a page", in(lines, "nodes{%s}"))},
		"TagValue":                {query("a page", in(lines, "nodes{tags{%s}}"))},
	}
}

// arguments returns those of each field that takes any, by its name or its type's and its own, and by shape.
func arguments() map[string]map[string]string {
	const episode, content, why = `serviceId:$s contentId:_CONTENT episodeId:"e0001"`, "serviceId:$s contentId:_CONTENT", ` reason:"r" idempotencyKey:_NEW`
	one := func(text string) map[string]string { return map[string]string{"": text} }
	spans := map[string]string{"a day": "from:_DAY to:$to", "a month": "from:_MONTH to:$to"}
	const where = ` where:{name:"country" value:_NEW}`
	filtered := maps.Clone(spans)
	filtered["a month by a tag"] = spans["a month"] + where
	ranking := func(more map[string]string) map[string]string {
		more["11 titles"] = "serviceId:$s period:LAST_30_DAYS among:_ELEVEN"
		more["all titles, every period"] = "serviceId:$s period:_PERIOD among:$among"
		more["many filters"] = "serviceId:$s period:LAST_30_DAYS" + where
		more["many zones"] = "serviceId:$s period:LAST_WEEK timeZone:_ZONE"
		more["a group"] = `serviceId:$s period:_PERIOD group:"viewed"`
		more["a span"] = "serviceId:$s from:_QUARTER to:$to"
		return more
	}
	return map[string]map[string]string{
		"episode": one(episode), "episodeChanged": one(episode), "incrementView": one(episode + " idempotencyKey:_NEW"), "decrementView": one(episode),
		"content": one(content), "contentChanged": one(content), "service": one("serviceId:$s"), "services": one("first:1"),
		"Query.episodes": one("serviceId:$s keys:$keys"), "Query.contents": one("serviceId:$s contentIds:$ids"),
		"node": one("id:_NODE"), "nodes": one("ids:$nodes"), "_entities": one("representations:$entities"),
		"corrections": one("serviceId:$s first:100"), "__type": one(`name:"Query"`),
		"topContents": ranking(map[string]string{}),
		"topEpisodes": ranking(map[string]string{
			"5 titles":                   "serviceId:$s period:LAST_30_DAYS among:_FIVE",
			"a long title":               `serviceId:$s period:LAST_7_DAYS among:["long" _NEW]`,
			"a long title in many zones": `serviceId:$s period:LAST_WEEK timeZone:_ZONE contentId:"long"`,
		}),
		"trendingContents": {"11 titles": "serviceId:$s among:_ELEVEN", "10,000 titles": "serviceId:$s among:$among"},
		"incrementViews":   one("views:$views"), "clearViews": one(content + why), "setHidden": one(content + ` hidden:true reason:"r"`),
		"moveEpisode": one(`serviceId:$s from:{contentId:_CONTENT episodeId:"e0002"} to:{contentId:"moved" episodeId:"1"}` + why),
		"breakdown":   {"a day": `by:"country" from:_DAY to:$to`, "a month": `by:"country" from:_MONTH to:$to`},
		"views":       filtered, "history": filtered, "uniqueViewers": spans,
		"viewCount":        {"": "episodeIds:null", "100 episodes": "episodeIds:$episodes"},
		"Service.contents": {"": "first:10 after:_AFTERCONTENT", "a search": `search:"a" after:_AFTERCONTENT`},
		"Group.contents":   one("first:10 after:_AFTERCONTENT"), "group": one("groupId:_NEW"), "groups": one("first:1000"),
		"rank":      {"": "period:_PERIOD", "many zones": "period:LAST_WEEK timeZone:_ZONE"},
		"describe":  one("serviceId:$s entries:{contentId:_CONTENT name:_NEW}"),
		"statement": one(`name:"month"`), "statements": one("first:1"),
		"lines": {"": "first:100", "a title": "contentId:_CONTENT", "a group": `group:"viewed"`},
		// These two are repeats, which a server answers from its record. The suite "statements" measures a closing.
		"closeStatement":   one(`serviceId:$s name:"month" from:$opened to:$closed`),
		"revertCorrection": one(`serviceId:$s id:$correction reason:"r" idempotencyKey:"undo"`),
		"Content.episodes": {
			"by id": "first:10 after:_AFTEREPISODE", "in order": "first:_FIRST orderBy:NATURAL", "most viewed": "first:_FIRST orderBy:MOST_VIEWED",
			"by position": "first:_FIRST orderBy:POSITION",
		},
	}
}

// An author writes the requests of prices.
type author struct {
	probes    []probe
	schema    *ast.Schema
	model     *price.Model
	variables map[string]variable
	fillers   map[string]func(n int) string
	serial    int
}

type variable struct {
	kind  string
	value any
}

func newAuthor(contents, long int, now time.Time) (_ *author, err error) {
	a := &author{schema: graph.NewExecutableSchema(graph.Config{}).Schema()}
	if a.model, err = price.New(a.schema, func() time.Duration { return 400 * 24 * time.Hour }, declaredTags()); err != nil {
		return nil, err
	}
	a.setValues(contents, long, now)
	// Mutations go last, so that the reads all find the same data.
	for _, name := range append(slices.DeleteFunc(slices.Sorted(maps.Keys(a.schema.Types)), func(name string) bool { return name == "Mutation" }), "Mutation") {
		def := a.schema.Types[name]
		for i := 0; def.Kind == ast.Object && !def.BuiltIn && i < len(def.Fields); i++ {
			if err := a.addProbes(name, def.Fields[i]); err != nil {
				return nil, err
			}
		}
	}
	return a, nil
}

func (a *author) addProbes(typeName string, f *ast.FieldDefinition) error {
	field, shapes := typeName+"."+f.Name, map[string]string{"": ""}
	if len(f.Arguments) > 0 {
		if shapes = arguments()[field]; shapes == nil {
			shapes = arguments()[f.Name]
		}
	}
	if shapes == nil || hosts()[typeName] == nil {
		return fmt.Errorf("bench/probes.go has no way to ask for %s", field)
	}
	for _, h := range hosts()[typeName] {
		for _, shape := range slices.Sorted(maps.Keys(shapes)) {
			text := f.Name
			if shapes[shape] != "" {
				text += "(" + shapes[shape] + ")"
			}
			text += a.selection(f.Type.Name())
			name := strings.Trim(h.shape+", "+shape, ", ")
			a.probes = append(a.probes, probe{field, name, h.text, text})
			if operation, root, _ := strings.Cut(h.text, "{"); h.shape != "" { // and with all that leads to it repeated too
				a.probes = append(a.probes, probe{field, name, operation + "{%s}", strings.Replace(strings.TrimSuffix(root, "}"), "%s", text, 1)})
			}
		}
	}
	return nil
}

// selection asks an object for what makes its field do all its work.
func (a *author) selection(typeName string) string {
	if a.schema.Types[typeName].IsLeafType() {
		return ""
	}
	return "{" + cmp.Or(map[string]string{
		"Episode": "viewCount", "Content": "viewCount", "Interval": "views", "EpisodeConnection": "nodes{viewCount}",
		"Node": "...on Episode{viewCount}", "_Entity": "...on Episode{viewCount}",
		"ContentRanking": "entries{previousRank}", "EpisodeRanking": "entries{previousRank}",
		"__Schema": "types{fields{description}}", "__Type": "fields{description}",
	}[typeName], "__typename") + "}"
}

func (a *author) setValues(contents, long int, now time.Time) {
	list := func(n int, item func(i int) any) (items []any) {
		for i := range n {
			items = append(items, item(i))
		}
		return items
	}
	content := func(i int) string { return contentID(i * 7919 % contents) }
	ids := func(n int) variable { return variable{"[ID!]!", list(n, func(i int) any { return content(i) })} }
	episode := func(i int) map[string]any {
		return map[string]any{"serviceId": service, "contentId": content(i), "episodeId": episodeID(i % rankedEpisodesEach)}
	}
	node := func(i int) string {
		return scalar.Ref{Service: service, Key: views.Key{Content: content(i), Episode: episodeID(1)}}.NodeID()
	}
	opened, closed := lastDays(now, monthDays)
	a.variables = map[string]variable{
		"opened": {"Time!", opened}, "closed": {"Time!", closed}, "correction": {"ID!", "set once there is one"},
		"s": {"ID!", service}, "to": {"Time!", now.UTC().Format(time.RFC3339)}, "twenty": ids(20), "ids": ids(1000), "among": ids(10_000),
		"episodes": {"[ID!]!", list(100, func(i int) any { return episodeID(i) })},
		"keys":     {"[EpisodeKey!]!", list(1000, func(i int) any { e := episode(i); delete(e, "serviceId"); return e })},
		"long":     {"[EpisodeKey!]!", list(50, func(i int) any { return map[string]any{"contentId": "long", "episodeId": fmt.Sprint(i * long / 50)} })},
		"views":    {"[ViewInput!]!", list(1000, func(i int) any { return episode(i) })},
		"nodes":    {"[ID!]!", list(1000, func(i int) any { return node(i) })},
		"entities": {"[_Any!]!", list(1000, func(i int) any { e := episode(i); e["__typename"] = "Episode"; return e })},
	}
	quoted := func(text func(n int) string) func(int) string {
		return func(n int) string { return `"` + text(n) + `"` }
	}
	ago := func(d time.Duration) func(int) string {
		return quoted(func(n int) string { return now.Add(time.Duration(n%3600)*time.Second - d).UTC().Format(time.RFC3339) })
	}
	a.fillers = map[string]func(int) string{
		"_CONTENT": quoted(content), "_NODE": quoted(node), "_NEW": quoted(func(n int) string { return fmt.Sprint("new", n) }),
		"_DAY": ago(24 * time.Hour), "_MONTH": ago(monthDays * 24 * time.Hour),
		"_QUARTER": quoted(func(n int) string {
			return now.Add(-time.Duration(1+n*7919%1300) * 15 * time.Minute).UTC().Format(time.RFC3339)
		}),
		"_PERIOD": func(n int) string {
			periods := a.schema.Types["Period"].EnumValues
			return periods[n%len(periods)].Name
		},
		"_OFFSET": func(n int) string { return fmt.Sprint(n % 900) }, "_FIRST": func(n int) string { return fmt.Sprint(1 + n%100) },
		"_ZONE":         quoted(func(n int) string { return fmt.Sprintf("Etc/GMT%+d", n%24-12) }),
		"_AFTERCONTENT": quoted(func(n int) string { return scalar.Cursor("content", content(n)) }),
		"_AFTEREPISODE": quoted(func(n int) string { return scalar.Cursor("after", fmt.Sprint(n*7919%long)) }),
		"_FIVE":         func(n int) string { return fmt.Sprintf("%q", list(5, func(i int) any { return content(5*n + i) })) },
		"_ELEVEN":       func(n int) string { return fmt.Sprintf("%q", list(11, func(i int) any { return content(n + i) })) },
	}
}

var fillerPattern, variablePattern = regexp.MustCompile(`_[A-Z]{2,}`), regexp.MustCompile(`\$[a-z]+`)

// request repeats a probe's field n times.
func (a *author) request(p probe, n int) request {
	fill := func(text string) string {
		a.serial++
		return fillerPattern.ReplaceAllStringFunc(text, func(word string) string {
			if filler := a.fillers[word]; filler != nil {
				return filler(a.serial)
			}
			return word // part of a name of the schema
		})
	}
	var fields, declared strings.Builder
	for i := range n {
		fmt.Fprintf(&fields, "a%d:%s ", i, fill(p.repeated))
	}
	r := request{Variables: map[string]any{}}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(variablePattern.FindAllString(p.around+p.repeated, -1)))) {
		v := a.variables[name[1:]]
		r.Variables[name[1:]] = v.value
		fmt.Fprintf(&declared, "%s:%s ", name, v.kind)
	}
	if r.Query = strings.Replace(fill(p.around), "%s", fields.String(), 1); declared.Len() > 0 {
		r.Query = strings.Replace(r.Query, "{", "("+declared.String()+"){", 1)
	}
	return r
}

// fit returns how many times a request can hold a probe's field, to within 3%, and the limit that stops it there.
func (a *author) fit(p probe) (n int, limit string, err error) {
	if strings.HasPrefix(p.around, "subscription") {
		return 1, "one field to a subscription", nil
	}
	for refused := 0; refused == 0 || refused-n > max(1, n/32); {
		try := 4*n + 1
		if refused != 0 {
			try = (n + refused) / 2
		}
		switch err := a.admit(a.request(p, try)); {
		case err == nil:
			n = try
		case views.CodeOf(err) == views.LimitExceeded:
			refused = try
			limit, _, _ = strings.Cut(strings.TrimPrefix(err.Error(), "the request has more than "), ";")
		default:
			return 0, "", err
		}
	}
	return n, limit, nil
}

// admit prices a request as the server does.
func (a *author) admit(r request) error {
	if err := new(price.Size).Measure(r.Query); err != nil {
		return err
	}
	doc, errs := gqlparser.LoadQueryWithRules(a.schema, r.Query, nil)
	if errs != nil {
		return errs
	}
	_, err := a.model.Price(&graphql.OperationContext{Doc: doc, Operation: doc.Operations[0], Variables: r.Variables}, new(price.Budget))
	return err
}
