package access

import (
	"testing"

	"github.com/golang-jwt/jwt/v5"
)

func TestTheRoleClaim(t *testing.T) {
	type object = map[string]any
	for _, tt := range []struct {
		path   string
		claims jwt.MapClaims
		want   Role
	}{
		{"", object{"role": []string{"viewer", "analyst"}}, Analyst},
		{"", object{"role": []any{7, "writer", "analyst"}}, Writer},
		{"", object{"role": []string{"Admin", "administrator", "anonymous"}}, Anonymous},
		{"", object{"role": []string{}}, Anonymous},
		{"cognito:groups", object{"cognito:groups": []string{"viewer"}}, Viewer},
		{"https://example.com/roles", object{"https://example.com/roles": []string{"analyst"}}, Analyst},
		{"app_metadata.role", object{"role": "authenticated", "app_metadata": object{"role": "writer"}}, Writer},
		{"access.views.example.com.roles", object{"access": object{"views": object{}, "views.example.com": object{"roles": []string{"viewer", "admin"}}}}, Admin},
		{"realm.roles", object{"realm": "admin", "roles": "admin"}, Anonymous},
		{"realm", object{"realm": object{"roles": "admin"}}, Anonymous},
	} {
		tt.claims["sub"] = "kim"
		ring := NewKeyring(Keys{Secrets: []string{secret}, Issuer: Issuer{RoleClaim: tt.path}}, atNoon)
		if got := ring.Identify(Caller{}, withSecret(t, tt.claims)).Role; got != tt.want {
			t.Errorf("%q in %v: got %s, want %s", tt.path, tt.claims, got, tt.want)
		}
	}
}
