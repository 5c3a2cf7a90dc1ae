package access

import (
	"encoding/json"
	"fmt"
	"strconv"

	"viewcount/views"
)

// Tags returns the server's declarations.
func (p *Policy) Tags() views.DeclaredTags { return p.opts.Tags }

// TagsOf returns what a view counts under, given a sender that [Policy.Admit] returned. A claim wins over a
// proxy's header, and that over the view's own tags. A backend's request says nothing of its reader, so its
// headers are left out.
func (p *Policy) TagsOf(sender Caller, given []views.Tag) (views.Tags, error) {
	if len(given)+len(p.opts.Tags) == 0 {
		return "", nil
	}
	own, err := p.opts.Tags.Resolve(given)
	if err != nil {
		return "", err
	}
	backend := sender.Role == Writer || sender.Role == Admin
	counted := make([]views.Tag, 0, views.MaxTags)
	for i := range p.opts.Tags {
		d, value := &p.opts.Tags[i], ""
		if sender.grant != nil {
			value = d.Counted(sender.grant.tags[d.Name])
		}
		if value == "" && !backend && !d.Trusted {
			value = sender.ProxyTags.Value(d.Name)
		}
		if value == "" {
			if value = own.Value(d.Name); value != "" && d.Trusted && !backend {
				return "", sender.refusal("the tag " + d.Name + " is trusted, so it needs a writer's or an admin's token, or a signed token's `tags` claim")
			}
		}
		if value != "" {
			counted = append(counted, views.Tag{Name: d.Name, Value: value})
		}
	}
	return views.JoinTags(counted), nil
}

// MaySeeTags guards figures that are filtered or divided by these tags, of an episode, a content or a service
// as for [Policy.MaySeeHistory]. It refuses an undeclared name, which may have been a trusted one.
func (p *Policy) MaySeeTags(caller Caller, service string, key views.Key, names []string) error {
	for _, name := range names {
		d, err := p.opts.Tags.Need(name)
		if err != nil {
			return err
		}
		if !d.Trusted {
			continue
		}
		if caller = p.toward(caller, service, key); caller.Role != Analyst && caller.Role != Admin {
			return caller.refusal("figures by the trusted tag " + name + " need an analyst's or an admin's token")
		}
	}
	return nil
}

// MaySeeTagsOf is to [Policy.MaySeeTags] as [Policy.MaySeeHistoryOf] is to history.
func (p *Policy) MaySeeTagsOf(caller Caller, service, group string, contents, names []string) error {
	if len(names) == 0 {
		return nil
	}
	return together(caller, group, contents, func(c Caller, key views.Key) error { return p.MaySeeTags(c, service, key, names) })
}

// A tagsClaim has a value for each name. An identity provider may mean something else by `tags`, and a token
// outlives a server's declarations, so whatever does not fit is left out and the token stays good.
type tagsClaim map[string]string

func (c *tagsClaim) UnmarshalJSON(text []byte) error {
	var claim any
	err := json.Unmarshal(text, &claim)
	members, _ := claim.(map[string]any)
	*c = tagsClaim{}
	for name, value := range members {
		switch value := value.(type) {
		case string, bool:
			(*c)[name] = fmt.Sprint(value)
		case float64:
			(*c)[name] = strconv.FormatFloat(value, 'f', -1, 64)
		}
	}
	return err
}
