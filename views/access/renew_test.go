package access

import (
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

func tokenFor(t *testing.T, role, sub, episode string, left time.Duration) string {
	t.Helper()
	return withSecret(t, jwt.MapClaims{"role": role, "sub": sub, "episodes": []string{episode}, "exp": noon.Add(left).Unix()})
}

func TestOnlyTheSameViewersCurrentTokenRenewsAnExpiredOne(t *testing.T) {
	ring, policy := NewKeyring(Keys{Secrets: []string{secret}, Writer: []string{"a~b"}}, atNoon), New(Options{RequireToken: true})
	earlier, current := tokenFor(t, "viewer", "kim", "1", -time.Hour), tokenFor(t, "viewer", "kim", "3", time.Minute)
	forged := signed(t, jwt.SigningMethodHS256, []byte("another secret"), "", jwt.MapClaims{"role": "viewer", "sub": "kim"})
	for _, tt := range []struct{ name, token, episode, want string }{
		{"the pair", earlier + "~" + current, "1", ""},
		{"an episode that neither lists", earlier + "~" + current, "2", "out of scope"},
		{"the expired one alone", earlier, "1", "expired"},
		{"the current one alone", current, "1", "out of scope"},
		{"two expired ones", earlier + "~" + tokenFor(t, "viewer", "kim", "3", -time.Minute), "1", "expired"},
		{"a good one with an expired one", current + "~" + earlier, "3", ""},
		{"another viewer's", earlier + "~" + tokenFor(t, "viewer", "lee", "1", time.Minute), "1", "expired"},
		{"another role's", earlier + "~" + tokenFor(t, "analyst", "kim", "1", time.Minute), "1", "expired"},
		{"an expired admin's", tokenFor(t, "admin", "kim", "1", -time.Hour) + "~" + current, "1", "expired"},
		{"a forged current one", earlier + "~" + forged, "1", "expired"},
		{"a forged earlier one", forged + "~" + current, "1", "unknown"},
		{"just within 72 hours", tokenFor(t, "viewer", "kim", "1", time.Second-OfflineAge) + "~" + current, "1", ""},
		{"past 72 hours", tokenFor(t, "viewer", "kim", "1", -OfflineAge) + "~" + current, "1", "expired"},
		{"a fixed token with a tilde", "a~b", "1", ""},
	} {
		_, _, err := policy.Admit(ring.Identify(Caller{}, tt.token), view(tt.episode), noon)
		expect(t, tt.name, err, tt.want)
	}
}

func TestAViewersKeysOutlastItsToken(t *testing.T) {
	ring := NewKeyring(Keys{Secrets: []string{secret}}, atNoon)
	kim := ring.Identify(Caller{}, tokenFor(t, "viewer", "kim", "1", time.Minute))
	for token, want := range map[string]string{
		tokenFor(t, "viewer", "kim", "1", time.Minute): "3:kim",
		tokenFor(t, "viewer", "kim", "1", -time.Hour):  "3:kim",
		tokenFor(t, "viewer", "kim", "2", time.Minute): "3:kim",
		tokenFor(t, "admin", "kim", "1", -time.Hour):   "0",
		"unknown": "0",
	} {
		sender, _, err := New(Options{}).Admit(ring.Identify(kim, token), view("1"), noon)
		if err != nil || sender.KeySpace() != want {
			t.Errorf("got the keys %s and %v, want %s", sender.KeySpace(), err, want)
		}
	}
}
