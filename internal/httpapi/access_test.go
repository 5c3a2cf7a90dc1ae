package httpapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/vektah/gqlparser/v2/ast"

	"viewcount/graph"
	"viewcount/internal/testkit/storetest"
	"viewcount/internal/testkit/texttest"
	"viewcount/views/access"
	"viewcount/views/core"
)

// Each right lists who has it, toward the content c of the service s, on a server that keeps all that it
// can private. A name after a colon is the one content, or service, that a token is confined to. The group g
// holds c alone, so its tokens have the rights of c's.
const (
	anyone         = ""
	counting       = "viewer:c write-token writer admin-token admin admin:c"
	contentHistory = "analyst:s analyst:c write-token writer admin-token admin admin:c"
	serviceHistory = "analyst:s write-token writer admin-token admin"
	describing     = "write-token writer admin-token admin admin:c"
	contentAdmin   = "admin-token admin admin:c"
	storeAdmin     = "admin-token admin"
	ownLines       = "analyst:s analyst:c analyst:d analyst:h admin-token admin admin:c admin:d admin:h"
)

// rights has every field of the schema, so that one cannot be added without a decision.
var rights = map[string]map[string]string{
	"Query": {
		anyone:         "episode episodes content contents service services node nodes topContents trendingContents tags _service _entities",
		contentHistory: "topEpisodes",
		contentAdmin:   "corrections",
	},
	"Mutation":     {counting: "incrementView incrementViews", describing: "describe", contentAdmin: "decrementView clearViews moveEpisode setHidden revertCorrection", storeAdmin: "closeStatement"},
	"Subscription": {anyone: "episodeChanged contentChanged"},
	"Episode":      {anyone: "id serviceId contentId episodeId viewCount content name position", contentHistory: "history views breakdown uniqueViewers"},
	"Content":      {anyone: "id serviceId contentId viewCount episodes hidden name groups rank", contentHistory: "history views breakdown uniqueViewers"},
	"Service":      {anyone: "serviceId viewCount contents historySince group groups", serviceHistory: "history views breakdown uniqueViewers", ownLines: "statement statements"},
	"Group":        {anyone: "groupId viewCount contents", contentHistory: "history views breakdown"},

	// These are guarded, if at all, by the field that leads to them.
	"ViewResult":           {anyone: "outcome episode"},
	"Slice":                {anyone: "value views"},
	"TagDeclaration":       {anyone: "name values trusted"},
	"Interval":             {anyone: "start views"},
	"EpisodeConnection":    {anyone: "edges nodes pageInfo totalCount"},
	"ContentConnection":    {anyone: "edges nodes pageInfo"},
	"CorrectionConnection": {anyone: "edges nodes pageInfo"},
	"EpisodeEdge":          {anyone: "cursor node"},
	"ContentEdge":          {anyone: "cursor node"},
	"CorrectionEdge":       {anyone: "cursor node"},
	"PageInfo":             {anyone: "hasNextPage hasPreviousPage startCursor endCursor"},
	"ContentRanking":       {anyone: "asOf entries"},
	"EpisodeRanking":       {anyone: "asOf entries"},
	"RankedContent":        {anyone: "content rank previousRank", contentHistory: "views previousViews"},
	"RankedEpisode":        {anyone: "episode rank previousRank", contentHistory: "views previousViews"},
	"Correction":           {anyone: "at kind actor reason contentId episodeId views toContentId toEpisodeId from to id reverts revertedBy"},
	"_Service":             {anyone: "sdl"},

	"Statement":               {anyone: "name from to closedAt actor views adjustments digest lines"},
	"StatementLineConnection": {anyone: "edges nodes pageInfo"},
	"StatementLineEdge":       {anyone: "cursor node"},
	"StatementLine":           {anyone: "contentId episodeId tags adjusts views"},
	"TagValue":                {anyone: "name value"},
}

func has(right, who string) bool {
	return right == anyone || slices.Contains(strings.Fields(right), strings.Replace(who, ":g", ":c", 1))
}

func everyRole(t *testing.T) map[string]string {
	tokens := map[string]string{
		"anonymous": "", "unknown": "another site's", "write-token": "backend", "admin-token": "admin",
		"expired": sign(t, jwt.MapClaims{"role": "admin", "exp": 1}),
	}
	for _, who := range strings.Fields("viewer:c viewer:d analyst:s analyst:t analyst:c analyst:d writer writer:d admin admin:c admin:d admin:t viewer:g analyst:g analyst:h writer:h admin:g admin:h") {
		role, confined, _ := strings.Cut(who, ":")
		claims := jwt.MapClaims{"role": role, "sub": "kim", "exp": time.Now().Add(time.Hour).Unix()}
		switch confined {
		case "s", "t":
			claims["services"] = []string{confined}
		case "c", "d":
			claims["contents"] = []string{confined}
		case "g", "h":
			claims["groups"] = []string{confined}
		}
		tokens[who] = sign(t, claims)
	}
	return tokens
}

// A walk writes the operation that reaches all that one root field can, for one role.
type walk struct {
	t         *testing.T
	schema    *ast.Schema
	arguments map[string]string // by name, or by name and type
	who       string
	refused   []string // the paths that it must be refused
}

func (w *walk) field(parent *ast.Definition, field *ast.FieldDefinition, path string, above []string, reached bool) string {
	right := "undecided"
	for r, fields := range rights[parent.Name] {
		if slices.Contains(strings.Fields(fields), field.Name) {
			right = r
		}
	}
	if right == "undecided" {
		w.t.Fatalf("say in rights who may use %s.%s", parent.Name, field.Name)
	}
	alias := parent.Name + "_" + field.Name
	if path += "/" + alias; reached && !has(right, w.who) {
		w.refused, reached = append(w.refused, path), false
	}
	var arguments, selections []string
	for _, a := range field.Arguments {
		if strings.HasPrefix(field.Name, "top") && a.Type.Name() == "Time" { // a span needs other rights
			continue
		}
		if value := cmp.Or(w.arguments[a.Name+" "+a.Type.Name()], w.arguments[a.Name]); value != "" {
			arguments = append(arguments, a.Name+": "+value)
		}
	}
	text := alias + ": " + field.Name
	if arguments != nil {
		text += "(" + strings.Join(arguments, ", ") + ")"
	}
	result := w.schema.Types[field.Type.Name()]
	if result.IsLeafType() {
		return text
	}
	for _, object := range w.schema.GetPossibleTypes(result) {
		if field.Name == "node" && result.IsAbstractType() && object.Name != "Episode" { // its id is an episode's
			continue
		}
		selections = append(selections, "... on "+object.Name+" {")
		for _, child := range object.Fields {
			if name := object.Name + "." + child.Name; !slices.Contains(above, name) {
				selections = append(selections, w.field(object, child, path, append(slices.Clip(above), name), reached))
			}
		}
		selections = append(selections, "}")
	}
	return text + " { " + strings.Join(selections, " ") + " }"
}

// refusedPaths fails on an error that is not a refusal, and on a refusal that leaves its field a value.
func refusedPaths(t *testing.T, response string) (paths []string) {
	t.Helper()
	var r struct {
		Data   any
		Errors []struct {
			Message    string
			Path       []any
			Extensions struct{ Code string }
		}
	}
	storetest.Equal(t, "decoding", json.Unmarshal([]byte(response), &r), nil)
	for _, e := range r.Errors {
		path, value := "", r.Data
		for _, step := range e.Path {
			if name, ok := step.(string); ok {
				object, _ := value.(map[string]any)
				path, value = path+"/"+name, object[name]
			} else if list, ok := value.([]any); ok {
				value = list[int(step.(float64))]
			}
		}
		if e.Extensions.Code != "FORBIDDEN" || value != nil || !strings.Contains(e.Message, "the token is ") {
			t.Fatalf("got %+v, beside %v", e, value)
		}
		paths = append(paths, path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

func newPrivateSite(t *testing.T) *site {
	s := newSite(t, core.Options{UniqueViewers: "UTC", Access: access.Options{RequireToken: true, PrivateHistory: true, PrivateEpisodeRankings: true, Tags: storetest.Declare(t, "country=KR")}}, Options{})
	texttest.Expect(t, s.post(strings.Replace(increment, `"e"`, `"e", by: 1000`, 1), asAdmin), "COUNTED")
	texttest.Expect(t, s.post(`mutation { describe(serviceId: "s", entries: [{contentId: "c", groups: "g"}, {contentId: "d", groups: "h"}]) }`, asAdmin), `"describe":2`)
	return s
}

func TestEveryFieldByEveryPathForEveryRole(t *testing.T) {
	s, tokens := newPrivateSite(t), everyRole(t)
	var ids struct {
		Data struct {
			Episode struct {
				ID      string
				Content struct{ ID string }
			}
		}
	}
	storetest.Equal(t, "decoding", json.Unmarshal([]byte(s.post(`{ episode(serviceId: "s", contentId: "c", episodeId: "e") { id content { id } } }`)), &ids), nil)
	const key, now = `contentId: "c", episodeId: "e"`, `"` + time.RFC3339 + `"`
	hour := time.Now().UTC().Truncate(time.Hour)
	w := &walk{t: t, schema: graph.NewExecutableSchema(graph.Config{}).Schema(), arguments: map[string]string{
		"serviceId": `"s"`, "contentId": `"c"`, "episodeId": `"e"`, "contentIds": `["c"]`, "keys": `[{` + key + `}]`, "views": `[{serviceId: "s", ` + key + `}]`,
		"id": fmt.Sprintf("%q", ids.Data.Episode.ID), "ids": fmt.Sprintf("[%q, %q]", ids.Data.Episode.ID, ids.Data.Episode.Content.ID),
		"representations": `[{__typename: "Episode", serviceId: "s", ` + key + `}, {__typename: "Content", serviceId: "s", contentId: "c"}]`,
		"from":            hour.Add(-2 * time.Hour).Format(now), "to": hour.Add(-time.Hour).Format(now), "name": `"n"`,
		"from EpisodeKey": `{contentId: "c", episodeId: "f"}`, "to EpisodeKey": `{` + key + `}`,
		"first": "1", "hidden": "false", "reason": `"a test"`, "groupId": `"g"`, "by String": `"country"`, "entries": `{contentId: "c", name: "C"}`,
	}}
	for _, root := range []*ast.Definition{w.schema.Query, w.schema.Subscription, w.schema.Mutation} {
		for _, field := range root.Fields {
			if strings.HasPrefix(field.Name, "__") {
				continue
			}
			for _, w.who = range slices.Sorted(maps.Keys(tokens)) {
				w.refused, w.arguments["idempotencyKey"] = nil, fmt.Sprintf(`"%s %s"`, field.Name, w.who)
				if field.Name == "revertCorrection" { // each role gets one of its own
					s.post(strings.Replace(increment, `"e"`, `"e", by: 2`, 1), asAdmin)
					w.arguments["id"] = regexp.MustCompile(`"\w{40}"`).FindString(s.post(`{ corrections(serviceId: "s", first: 1) { nodes { id } } }`, asAdmin))
				}
				operation, authorization := strings.ToLower(root.Name)+" { "+w.field(root, field, "", nil, true)+" }", "Bearer "+tokens[w.who]
				var response string
				if root == w.schema.Subscription {
					ws, err := s.dial(listed, `{"Authorization": "`+authorization+`"}`)
					storetest.Equal(t, "dialling", err, nil)
					ws.SetReadLimit(-1)
					ws.start(1, operation)
					_, response, _ = strings.Cut(strings.TrimSuffix(ws.next(), "}"), `"payload":`)
					_ = ws.CloseNow()
				} else {
					response = s.post(operation, "Authorization: "+authorization)
				}
				slices.Sort(w.refused)
				storetest.Equal(t, "what "+w.who+" is refused of "+field.Name, refusedPaths(t, response), w.refused)
			}
		}
	}
}

func TestArgumentsAndRoutesThatNeedOtherRights(t *testing.T) {
	s := newPrivateSite(t)
	post := func(query string) [3]string { return [3]string{http.MethodPost, "/graphql", payload(query, nil)} }
	view := func(arguments string) [3]string { return post(strings.Replace(increment, `"e"`, `"e", `+arguments, 1)) }
	dated := func(age time.Duration) [3]string {
		return view(fmt.Sprintf(`at: %q, idempotencyKey: "%s"`, time.Now().Add(-age).Format(time.RFC3339), age))
	}
	for request, right := range map[[3]string]string{
		view(`by: 2`):         contentAdmin,
		dated(71 * time.Hour): "viewer:c writer " + contentAdmin,
		dated(73 * time.Hour): contentAdmin,
		post(`{ topEpisodes(serviceId: "s") { asOf } }`):         anyone,
		post(`{ corrections(serviceId: "s") { nodes { at } } }`): storeAdmin,
		post(`mutation { moveEpisode(serviceId: "s", from: {contentId: "c", episodeId: "f"}, to: {contentId: "d", episodeId: "f"}, reason: "r", idempotencyKey: "k") { at } }`): storeAdmin,
		post(`{ topEpisodes(serviceId: "s", among: ["c"]) { asOf } }`):                                             contentHistory,
		post(`{ topEpisodes(serviceId: "s", among: ["c", "d"]) { asOf } }`):                                        serviceHistory,
		post(`{ topContents(serviceId: "s", among: ["c", "d"]) { asOf } }`):                                        anyone,
		post(`{ topEpisodes(serviceId: "s", group: "g") { asOf } }`):                                               contentHistory,
		post(`{ topContents(serviceId: "s", from: "2100-01-01T00:00:00Z", to: "2100-01-02T00:00:00Z") { asOf } }`): serviceHistory,
		post(`mutation { describe(serviceId: "s", entries: {contentId: "c", groups: "g"}) }`):                      "write-token writer " + storeAdmin,
		{http.MethodPost, "/beacon", beacon}:                                                                       "viewer:c",
		{http.MethodGet, "/badge.svg?serviceId=s&contentId=c", ""}:                                                 anyone,
		{http.MethodPost, "/import?step=terms", "{}"}:                                                              storeAdmin,
		{http.MethodGet, "/move", ""}:                                                                              storeAdmin,
		{http.MethodPost, "/move", ""}:                                                                             storeAdmin,
		{http.MethodGet, "/backup", ""}:                                                                            storeAdmin,
	} {
		for who, token := range everyRole(t) {
			if got := s.do(request[0], request[1], request[2], "Authorization: Bearer "+token); strings.Contains(got.body, "FORBIDDEN") == has(right, who) {
				t.Errorf("%s got %d %.200s from %s", who, got.status, got.body, request)
			}
		}
	}
	for who, token := range everyRole(t) {
		for _, path := range []string{"/export", "/export?service=s&history=true"} {
			got := s.do(http.MethodGet, path, "", "Authorization: Bearer "+token).body
			storetest.Equal(t, "c is in the "+path+" of "+who, strings.Contains(got, `"c"`), has("analyst:s analyst:c "+contentAdmin, who))
		}
	}
}
