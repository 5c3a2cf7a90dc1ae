package access

import (
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"viewcount/internal/ground/memo"
)

// Keys are what tokens are checked against. Several of a kind are all good, so that one can replace another.
type Keys struct {
	Admin, Writer []string // fixed tokens
	Secrets       []string // of tokens signed with HS256
	Public        []PublicKey
	Issuer        Issuer
}

// A Keyring tells who holds a token. It is safe for concurrent use.
type Keyring struct {
	now     func() time.Time
	current atomic.Pointer[keySet]
}

// A keySet is the keys between two rotations, and what they have verified.
type keySet struct {
	Keys
	// Both are found by digest, which keeps a token's text and length out of the timing.
	fixed  map[digest]*grant
	signed *memo.Cache[digest, *grant]
}

type digest = [sha256.Size]byte

// A grant is an accepted token.
type grant struct {
	role    Role
	subject string
	scope   Scope
	groups  []string // confine it further, as a list of its scope does
	tags    tagsClaim
	expires time.Time // zero for a fixed token

	token string
	ring  *Keyring
	keys  *keySet // that accepted it
}

// NewKeyring returns a keyring that holds keys, and ends signed tokens by the clock now.
func NewKeyring(keys Keys, now func() time.Time) *Keyring {
	k := &Keyring{now: now}
	k.Rotate(keys)
	return k
}

// Keys returns the keys in force.
func (k *Keyring) Keys() Keys { return k.current.Load().Keys }

// Rotate replaces the keys. A caller whose token they do not accept loses its rights at once.
func (k *Keyring) Rotate(keys Keys) {
	set := &keySet{Keys: keys, fixed: map[digest]*grant{}, signed: memo.New(memo.Options[digest, *grant]{
		MaximumWeight: 8 << 20,
		Weigher:       func(_ digest, g *grant) uint32 { return uint32(300 + 4*len(g.token)) },
	})}
	add := func(role Role, tokens []string) {
		for _, token := range tokens {
			set.fixed[sha256.Sum256([]byte(token))] = &grant{role: role, subject: fingerprint(token), token: token, ring: k, keys: set}
		}
	}
	add(Writer, keys.Writer)
	add(Admin, keys.Admin)
	k.current.Store(set)
}

// fingerprint is kept in records. It is slow to compute, so that a record is little help in guessing the token.
func fingerprint(token string) string {
	sum, _ := pbkdf2.Key(sha256.New, token, []byte("viewcount fingerprint"), 10_000, 16) // it fails only for other sizes
	return fmt.Sprintf("token:%.4x", sum)
}

// Identify returns caller with the rights of token, which may be "". A token that is not accepted leaves
// it anonymous, since a frontend may send its own site's token everywhere.
func (k *Keyring) Identify(caller Caller, token string) Caller {
	g, why := k.verify(token)
	if earlier, current, paired := strings.Cut(token, "~"); g == nil && paired {
		g, why = k.renew(earlier, current)
	}
	caller = Caller{Addr: caller.Addr, Robot: caller.Robot, ProxyTags: caller.ProxyTags, Trace: caller.Trace}
	if g == nil {
		return caller.anonymous(why)
	}
	caller.Role, caller.Subject, caller.grant = g.role, g.subject, g
	if g.role == Viewer {
		caller.viewer = g.subject
	}
	if why := g.lapse(); why != "" {
		return caller.anonymous(why)
	}
	return caller
}

// renew lets a viewer's earlier token last as long as the same viewer's current one, up to [OfflineAge]
// past its own end. Views made offline then count, and an expired token alone still opens nothing.
func (k *Keyring) renew(earlier, current string) (*grant, flaw) {
	g, why := k.verify(earlier)
	next, _ := k.verify(current)
	if g == nil || next == nil || g.role != Viewer || next.role != Viewer || g.subject != next.subject || !next.expires.After(g.expires) {
		return g, why
	}
	renewed := *g
	renewed.expires = g.expires.Add(min(next.expires.Sub(g.expires), OfflineAge))
	return &renewed, ""
}

// lapse returns why g holds no longer, or "".
func (g *grant) lapse() flaw {
	if !g.expires.IsZero() && !g.ring.now().Before(g.expires) {
		return expired
	}
	if g.keys != g.ring.current.Load() {
		if again, _ := g.ring.verify(g.token); again == nil || again.role != g.role {
			return "unknown: it has been withdrawn"
		}
	}
	return ""
}

// verify returns a token's grant, expired or not, or else its flaw.
func (k *Keyring) verify(token string) (*grant, flaw) {
	if token == "" {
		return nil, missing
	}
	set, sum := k.current.Load(), sha256.Sum256([]byte(token))
	if g := set.fixed[sum]; g != nil {
		return g, ""
	}
	if g, ok := set.signed.GetIfPresent(sum); ok {
		return g, ""
	}
	if len(set.Secrets)+len(set.Public) == 0 || strings.Count(token, ".") != 2 {
		return nil, "unknown"
	}

	var claims claims
	_, err := jwt.ParseWithClaims(token, &claims, set.keysFor, jwt.WithoutClaimsValidation())
	if errors.Is(err, jwt.ErrTokenMalformed) {
		return nil, "unknown: it cannot be read as a JWT whose exp is a number, and whose iss, aud, sub and ids are strings"
	} else if err != nil {
		return nil, "unknown: no key of this server's verifies it with its algorithm"
	}
	role, err := set.Issuer.check(&claims)
	if err != nil {
		return nil, flaw("unknown: " + err.Error())
	}
	// An issuer's clock may be a little ahead of ours.
	if claims.NotBefore != nil && claims.NotBefore.After(k.now().Add(time.Minute)) {
		return nil, "unknown: its nbf is in the future"
	}
	g := &grant{role: role, subject: claims.Subject, scope: claims.scope(), groups: sorted(claims.Groups), tags: claims.Tags, expires: claims.ExpiresAt.Time, token: strings.Clone(token), ring: k, keys: set}
	set.signed.Set(sum, g)
	return g, ""
}
