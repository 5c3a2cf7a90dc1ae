package access

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"viewcount/views"
)

// An Issuer says how signed tokens are written. The zero Issuer takes them with a `role`, from anyone who has a key.
type Issuer struct {
	// Audience must be among a token's `aud`, which keeps out what was signed for the issuer's other services.
	// If it is "", a token names "viewcount" or no audience.
	Audience string
	// Name, unless it is "", must be a token's `iss`.
	Name string
	// RoleClaim is the path to the role, with a dot between an object and its member. "" is "role".
	RoleClaim string
}

// claims are the body of a signed token.
type claims struct {
	jwt.RegisteredClaims
	Services, Contents, Episodes, Groups IDs
	Tags                                 tagsClaim

	all map[string]any
}

func (c *claims) UnmarshalJSON(text []byte) error {
	type known claims
	return errors.Join(json.Unmarshal(text, (*known)(c)), json.Unmarshal(text, &c.all))
}

// IDs confine a token. A list that is left out allows all, and an empty one allows none.
type IDs []string

// UnmarshalJSON reads null as empty, since that is how Go and SQL write the titles of a creator who has none.
func (ids *IDs) UnmarshalJSON(text []byte) error {
	var list []string
	err := json.Unmarshal(text, &list)
	*ids = append(IDs{}, list...)
	return err
}

// check returns the role of claims that a server would accept in their time.
func (i Issuer) check(c *claims) (Role, error) {
	path, audience := cmp.Or(i.RoleClaim, "role"), cmp.Or(i.Audience, "viewcount")
	switch role := roleIn(member(c.all, path)); {
	case i.Name != "" && c.Issuer != i.Name:
		return 0, fmt.Errorf("its iss is not %q (--jwt-issuer)", i.Name)
	case (i.Audience != "" || len(c.Audience) > 0) && !slices.Contains(c.Audience, audience):
		return 0, fmt.Errorf("its aud is not %q (--jwt-audience)", audience)
	case role == Anonymous:
		return 0, fmt.Errorf("its %s is not viewer, analyst, writer or admin, nor a list with one of them (--jwt-role-claim)", path)
	case c.ExpiresAt == nil:
		return 0, errors.New("it has no exp")
	case role == Viewer || c.Subject != "":
		return role, views.CheckID("its sub", c.Subject)
	default:
		return role, nil
	}
}

// member follows a path. A name may hold dots itself, as a URL does, so the longest that leads somewhere is taken.
func member(value any, path string) any {
	object, _ := value.(map[string]any)
	found := object[path]
	for dot := strings.LastIndexByte(path, '.'); found == nil && object != nil && dot > 0; dot = strings.LastIndexByte(path[:dot], '.') {
		found = member(object[path[:dot]], path[dot+1:])
	}
	return found
}

// roleIn returns the role that a claim names, or the most trusted one in its list.
func roleIn(claim any) Role {
	list, _ := claim.([]any)
	for _, role := range []Role{Admin, Writer, Analyst, Viewer} {
		if name := any(role.String()); claim == name || slices.Contains(list, name) {
			return role
		}
	}
	return Anonymous
}

// A Scope is what a token is confined to. A nil list allows every id, and an empty one none. The lists
// are sorted, and must not be changed.
type Scope struct{ Services, Contents, Episodes []string }

func sorted(ids []string) []string {
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (c *claims) scope() Scope {
	return Scope{sorted(c.Services), sorted(c.Contents), sorted(c.Episodes)}
}

// Covers takes an empty id for all the ids in its place, which no list covers.
func (s Scope) Covers(service string, key views.Key) bool {
	return allows(s.Services, service) && allows(s.Contents, key.Content) && allows(s.Episodes, key.Episode)
}

func allows(list []string, id string) bool {
	_, listed := slices.BinarySearch(list, id)
	return list == nil || listed && id != ""
}
