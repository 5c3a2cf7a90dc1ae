package access

import (
	"slices"

	"viewcount/views"
)

// A Catalogue tells which contents name some groups, whose ids are sorted. Only a token with `groups` has it asked.
type Catalogue interface {
	InGroups(service, content string, groups []string) (bool, error)
	// Members are in ascending order, and the caller's own.
	Members(service string, groups []string) ([]string, error)
}

// toward returns a caller as it stands now toward an episode, or toward all that an empty id leaves
// open. Where its token does not hold, it is anonymous.
func (p *Policy) toward(c Caller, service string, key views.Key) Caller {
	if c.grant == nil {
		return c
	}
	if why := c.grant.lapse(); why != "" {
		return c.anonymous(why)
	}
	covered, groups := c.grant.scope.Covers(service, key), c.grant.groups
	if covered && groups != nil {
		var err error
		if covered = key.Content != "" && p.CheckService(service) == nil; covered {
			covered, err = p.opts.Catalogue.InGroups(service, key.Content, groups)
		}
		if err != nil {
			return c.anonymous(unchecked)
		}
	}
	if !covered {
		return c.anonymous(outOfScope)
	}
	return c
}

// inGroups returns the contents of a service that a token with groups covers, sorted, and never nil.
func (p *Policy) inGroups(g *grant, service string) ([]string, error) {
	if known := p.CheckService(service) == nil; !known {
		return []string{}, nil
	}
	members, err := p.opts.Catalogue.Members(service, g.groups)
	return append([]string{}, slices.DeleteFunc(members, func(id string) bool { return !allows(g.scope.Contents, id) })...), err
}

// SeesHidden reports whether the caller is shown a hidden content's names, and its place in search and in groups.
// A viewer is not, since any reader may hold such a token.
func (p *Policy) SeesHidden(caller Caller, service, content string) bool {
	role := p.toward(caller, service, views.Key{Content: content}).Role
	return role != Anonymous && role != Viewer
}

// MaySeeHistoryOf is [Policy.MaySeeHistory] for some contents together, which are all in a group unless that is "".
// A token that names the group may see it even while it is empty.
func (p *Policy) MaySeeHistoryOf(caller Caller, service, group string, contents []string) error {
	return together(caller, group, contents, func(c Caller, key views.Key) error { return p.MaySeeHistory(c, service, key) })
}

// together passes a caller who may see the whole service, the group, or else each of the contents.
func together(caller Caller, group string, contents []string, maySee func(Caller, views.Key) error) error {
	whole := caller
	if g := caller.grant; g != nil && g.groups != nil && allows(g.groups, group) {
		unconfined := *g
		unconfined.groups, whole.grant = nil, &unconfined
	}
	err := maySee(whole, views.Key{})
	if err == nil {
		return nil
	}
	for _, content := range contents {
		if err = maySee(caller, views.Key{Content: content}); err != nil {
			break
		}
	}
	return err
}

// MayDescribe guards the description of an episode, or of a content if key.Episode is "". Groups decide what
// other tokens reach, so only one that covers the whole service may change them.
func (p *Policy) MayDescribe(caller Caller, service string, key views.Key, changesGroups bool) error {
	need := "describe needs the server's --write-token or --admin-token, or a writer's or an admin's signed token"
	if changesGroups {
		key, need = views.Key{}, need+", which must cover the whole service to change groups"
	}
	if caller = p.toward(caller, service, key); caller.Role != Writer && caller.Role != Admin {
		return caller.refusal(need)
	}
	return nil
}
