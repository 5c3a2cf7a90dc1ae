package cost

import (
	"encoding/base64"
	"slices"

	"viewcount/resolvers/scalar"
	"viewcount/views"
	"viewcount/views/audit"
	"viewcount/views/ranking"
	"viewcount/views/reader"
)

// A rule is a field's cost and limits. Every field counts as one in the response and takes its bytes,
// so the zero rule is for a field that is of a fixed size and reads nothing.
type rule struct {
	// length bounds a list, and is required of one. It runs before charge, and may charge too.
	length func(*call) int
	// text bounds a String or an ID, as JSON without its quotes, and is required of one.
	text func(idBytes) int
	// charge refuses arguments that are past their limits, and spends what the field reads or writes.
	charge func(*call)
	// guarded marks a field that can fail, though it has no arguments and is never null.
	guarded bool
}

const (
	// scanKeys is the price of reading all of a content's episodes, or all of a service's totals.
	scanKeys = 100
	// contentsPerSum is how many contents of one service are priced as one read of history.
	contentsPerSum = 20
	// maxSDLBytes is well above the subgraph's schema, as JSON.
	maxSDLBytes = 32 << 10
)

// rules has an entry for every field of every object type.
func rules() map[string]map[string]rule {
	var (
		free      = rule{}
		serviceID = rule{text: func(ids idBytes) int { return ids.service }}
		contentID = rule{text: func(ids idBytes) int { return ids.content }}
		episodeID = rule{text: func(ids idBytes) int { return ids.episode }}
		storedID  = rule{text: fixed(anyID)}
		recordID  = rule{text: fixed(recordIDBytes)}
		cursor    = rule{text: fixed(scalar.MaxCursorBytes)}
		page      = rule{length: func(c *call) int { return c.in.page }}
		lookup    = rule{charge: func(c *call) { c.named(); c.keys(1) }}
		write     = rule{charge: func(c *call) { c.named(); c.writes(1) }}
		wholeScan = rule{charge: func(c *call) { c.keys(scanKeys) }}
		history   = rule{length: intervals}
		summed    = rule{charge: sum}
		ranked    = rule{charge: rank}
	)
	return map[string]map[string]rule{
		"Query": {
			"episode":          lookup,
			"episodes":         {length: episodesByKey},
			"content":          lookup,
			"contents":         {length: contentsByID},
			"services":         {length: services, text: fixed(anyID)},
			"tags":             {length: func(c *call) int { return len(c.tags) }},
			"topContents":      ranked,
			"topEpisodes":      {charge: rankEpisodes},
			"trendingContents": ranked,
			"service":          lookup,
			"node":             {charge: func(c *call) { nodes(c, []any{c.arg("id")}, parseNodeID) }},
			"nodes":            {length: func(c *call) int { return nodes(c, c.list("ids", maxList), parseNodeID) }},
			"_entities":        {length: func(c *call) int { return nodes(c, c.list("representations", maxKeys), parseEntity) }},
			"corrections":      {charge: listCorrections},
			"_service":         free,
			"__schema":         {charge: introspectSchema},
			"__type":           {charge: introspectType},
		},
		"Mutation": {
			"incrementView":  write,
			"incrementViews": {length: manyViews},
			"decrementView":  write,
			"clearViews":     {charge: func(c *call) { c.where(); correction(c) }},
			"moveEpisode":    {charge: correction},
			"setHidden":      {charge: correction},
			"describe":       {charge: describe},

			"revertCorrection": {charge: correction},
			"closeStatement":   {charge: correction},
		},
		"Subscription": {"episodeChanged": lookup, "contentChanged": lookup},

		"Episode": {
			"id":        {text: func(ids idBytes) int { return nodeID(ids.service, ids.content, ids.episode) }},
			"serviceId": serviceID,
			"contentId": contentID,
			"episodeId": episodeID,
			"viewCount": free, // whatever gave the episode paid for its key
			"content":   free,
			"name":      {text: fixed(maxTitleBytes), charge: described},
			"position":  {charge: described},
			"history":   history,
			"views":     summed,
			"breakdown": {length: breakdown},

			"uniqueViewers": {charge: viewers},
		},
		"Content": {
			"id":        {text: func(ids idBytes) int { return nodeID(ids.service, ids.content) }},
			"serviceId": serviceID,
			"contentId": contentID,
			"viewCount": {charge: total},
			"episodes":  {charge: listEpisodes},
			"name":      {text: fixed(maxTitleBytes)},
			"groups":    {length: groupsOfContent, text: fixed(anyID)},
			"rank":      {charge: rankOfContent},
			"hidden":    {charge: func(c *call) { c.keys(1) }},
			"history":   history,
			"views":     summed,
			"breakdown": {length: breakdown},

			"uniqueViewers": {charge: viewers},
		},
		"Service": {
			"serviceId":    serviceID,
			"viewCount":    wholeScan,
			"views":        summed,
			"breakdown":    {length: breakdown},
			"history":      history,
			"contents":     {charge: listContents},
			"historySince": free,
			"group":        free,
			"statement":    {charge: func(c *call) { c.keys(statementKeys) }},
			"statements":   {length: listStatements},
			"groups":       {length: groupsOfService, text: fixed(anyID)},

			"uniqueViewers": {charge: viewers},
		},
		"Group": {
			"groupId":   storedID,
			"viewCount": wholeScan,
			"views":     summed,
			"breakdown": {length: breakdown},
			"history":   history,
			"contents":  {charge: listContents},
		},
		"Correction": {
			"at": free, "views": free, "from": free, "to": free,
			"kind": {text: fixed(len(audit.Increment))}, "actor": storedID, "reason": {text: fixed(maxReasonBytes)},
			"contentId": storedID, "episodeId": storedID, "toContentId": storedID, "toEpisodeId": storedID,
			"id": recordID, "reverts": recordID, "revertedBy": recordID,
		},
		"Statement": {
			"name": storedID, "from": free, "to": free, "closedAt": free, "actor": storedID, "digest": {text: fixed(digestBytes)},
			"views": free, "adjustments": free, // a creator's are paid for as they are read
			"lines": {charge: listLines},
		},
		"StatementLine": {
			"contentId": storedID, "episodeId": storedID, "adjusts": storedID, "views": free,
			"tags": {length: tagsOfLine},
		},
		"StatementLineConnection": {"edges": page, "nodes": page, "pageInfo": free},
		"StatementLineEdge":       {"cursor": cursor, "node": free},
		"TagValue":                {"name": {text: fixed(views.MaxTagBytes)}, "value": {text: fixed(maxTagText)}},

		"CorrectionConnection": {"edges": page, "nodes": page, "pageInfo": free},
		"CorrectionEdge":       {"cursor": cursor, "node": free},

		"_Service":          {"sdl": {text: fixed(maxSDLBytes)}},
		"ContentConnection": {"edges": page, "nodes": page, "pageInfo": free},
		"ContentEdge":       {"cursor": cursor, "node": free},
		"ViewResult":        {"outcome": free, "episode": free},
		"EpisodeConnection": {"edges": page, "nodes": page, "pageInfo": free, "totalCount": wholeScan},
		"EpisodeEdge":       {"cursor": cursor, "node": free},
		"PageInfo":          {"hasNextPage": free, "hasPreviousPage": free, "startCursor": cursor, "endCursor": cursor},
		"Slice":             {"value": {text: fixed(maxTagText)}, "views": free},
		"TagDeclaration":    {"name": {text: fixed(maxTagText)}, "values": {length: declaredValues, text: fixed(maxTagText)}, "trusted": free},
		"Interval":          {"start": free, "views": free},
		"ContentRanking":    {"asOf": free, "entries": page},
		"EpisodeRanking":    {"asOf": free, "entries": page},
		"RankedContent":     {"rank": free, "previousRank": free, "previousViews": free, "views": {guarded: true}, "content": free},
		"RankedEpisode":     {"rank": free, "previousRank": free, "previousViews": free, "views": {guarded: true}, "episode": free},
	}
}

func fixed(n int) func(idBytes) int { return func(idBytes) int { return n } }

func nodeID(ids ...int) int {
	n := len("Episode")
	for _, id := range ids {
		n += 1 + min(id, views.MaxIDBytes)
	}
	return base64.RawURLEncoding.EncodedLen(n)
}

func episodesByKey(c *call) int {
	keys := c.list("keys", maxList)
	ids := idBytes{service: idSize(c.arg("serviceId"))}
	for _, item := range keys {
		var key scalar.EpisodeKey
		_ = key.UnmarshalGQL(item) // the resolver reports it
		ids.content, ids.episode = max(ids.content, textSize(key.ContentID)), max(ids.episode, textSize(key.EpisodeID))
	}
	c.inner.ids = ids
	c.inner.sums = func() int {
		return distinct(keys, func(item any) string {
			var key scalar.EpisodeKey
			_ = key.UnmarshalGQL(item)
			return key.ContentID[:min(len(key.ContentID), views.MaxIDBytes)]
		})
	}
	c.keys(len(keys))
	return len(keys)
}

func contentsByID(c *call) int {
	ids := c.list("contentIds", maxList)
	c.inner.ids = idBytes{service: idSize(c.arg("serviceId")), content: longest(ids, "")}
	c.inner.sums = contentSums(len(ids))
	c.keys(len(ids))
	return len(ids)
}

func services(c *call) int {
	n := c.number("first", maxList)
	c.keys(n)
	return n
}

func rank(c *call) {
	c.named()
	c.inner.page = c.number("first", ranking.MaxFirst)
	c.list("among", ranking.MaxAmong)
	if c.field.Name != "trendingContents" {
		if last := c.number("offset", ranking.MaxRank) + c.inner.page; last > ranking.MaxRank {
			c.fail(views.Errorf(views.LimitExceeded, "offset and first reach rank %d, and a ranking ends at %d", last, ranking.MaxRank))
		}
		rankedSpan(c, contentSpanReads)
	}
	c.keys(c.inner.page)
	if c.field.Name != "topEpisodes" {
		c.inner.sums = contentSums(c.inner.page)
	} else if c.arg("contentId") != nil {
		c.inner.sums = func() int { return 1 }
	}
	c.fail(spend(&c.budget.Rankings, c.dayPrice(), maxRankings, "rankings"))
}

func rankEpisodes(c *call) {
	rank(c)
	rankedSpan(c, episodeSpanReads-contentSpanReads)
	zone, _ := textOf(c.arg("timeZone"))
	if from, ok := textOf(c.arg("from")); ok { // a span cuts days as a zone does
		to, _ := textOf(c.arg("to"))
		zone = from + to
	}
	if !slices.Contains(c.budget.zones, zone) {
		c.budget.zones = append(c.budget.zones, zone)
		c.fail(spend(new(int), len(c.budget.zones), maxZones, "time zones in topEpisodes, each span counting as one"))
	}
}

func manyViews(c *call) int {
	list := c.list("views", maxList)
	c.inner.ids = idBytes{longest(list, "serviceId"), longest(list, "contentId"), longest(list, "episodeId")}
	c.writes(len(list))
	return len(list)
}

func total(c *call) {
	if c.arg("episodeIds") == nil {
		c.keys(1)
	} else {
		c.keys(len(c.list("episodeIds", maxList)))
	}
}

func listEpisodes(c *call) {
	c.inner.ids.episode = anyID
	c.inner.page = c.number("first", maxList)
	contents := c.in.objects
	c.inner.sums = func() int { return contents }
	least := 10 // each content is a query, however short its page
	if order, _ := scalar.UnmarshalEpisodeOrder(c.arg("orderBy")); order != reader.IDDescending {
		least = scanKeys
	}
	c.keys(max(c.inner.page, least))
}

func listContents(c *call) {
	c.inner.page = c.number("first", maxList)
	c.inner.sums = contentSums(c.inner.page)
	least := 10
	if c.field.Arguments.ForName("search") != nil && c.arg("search") != nil {
		least = scanKeys
	}
	c.keys(max(c.inner.page, least))
}

func contentSums(n int) func() int {
	return func() int { return (n + contentsPerSum - 1) / contentsPerSum }
}

func sum(c *call) {
	reads := c.in.objects
	if c.in.sums != nil {
		reads = max(c.in.sums(), 1)
	}
	_, span := c.span()
	days := c.history(reads, span)
	c.fail(spend(&c.budget.SummedDays, c.in.objects*days, maxSummedDays, "days of views, over all its episodes and contents"))
}

func parseNodeID(value any) scalar.Ref {
	id, _ := value.(string)
	return scalar.ParseNodeID(id)
}

func parseEntity(value any) scalar.Ref {
	ref, _ := scalar.ParseEntity(value) // the resolver reports it
	return ref
}

// nodes looks at what each value names, so that each type's selections are priced for its own objects.
func nodes(c *call, values []any, parse func(any) scalar.Ref) int {
	c.keys(len(values))
	c.inner.mixed, c.inner.ids = true, idBytes{}
	refs, ids := make([]scalar.Ref, len(values)), &c.inner.ids
	for i, value := range values {
		refs[i] = parse(value)
		*ids = idBytes{max(ids.service, escaped(refs[i].Service)), max(ids.content, escaped(refs[i].Content)), max(ids.episode, escaped(refs[i].Episode))}
		if refs[i].Episode != "" {
			c.inner.episodes++
		}
	}
	c.inner.sums = func() int {
		return distinct(refs, func(ref scalar.Ref) [2]string { return [2]string{ref.Service, ref.Content} })
	}
	return len(values)
}

func distinct[T any, K comparable](list []T, key func(T) K) int {
	seen := map[K]bool{}
	for _, item := range list {
		seen[key(item)] = true
	}
	return len(seen)
}

func intervals(c *call) int {
	step, _ := scalar.UnmarshalStep(c.arg("step"))
	from, span := c.span()
	span = min(span, views.MaxIntervals*step.Duration())
	read := span
	// A minute of a month reads the month.
	if (step == views.Weekly || step == views.Monthly) && span < c.kept() {
		name, _ := textOf(c.arg("timeZone"))
		if zone, err := c.zones.Load(name); err == nil {
			if bounds, err := views.Boundaries(from, from.Add(span), step, zone); err == nil {
				read = bounds[len(bounds)-1].Sub(bounds[0])
			}
		}
	}
	c.history(c.in.objects, read)
	c.spare = 2 // both ends may cut an interval, and a change of the clocks may shorten one
	return int(span/step.Duration()) + 1
}
