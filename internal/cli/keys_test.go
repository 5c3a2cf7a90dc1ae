package cli

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"

	"viewcount/internal/testkit/apptest"
	"viewcount/internal/testkit/storetest"
)

const jwtSecret = "0123456789abcdef0123456789abcdef"

// refusal returns why a token may not correct a count, or "" if it may.
func refusal(t *testing.T, s *apptest.Server, token string) string {
	t.Helper()
	response, err := s.Post(t.Context(), apptest.Request{Token: token, Query: `mutation { decrementView(serviceId: "s", contentId: "c", episodeId: "e") { outcome } }`})
	storetest.Equal(t, "posting", err, nil)
	if response.Errors == nil {
		return ""
	}
	return response.Errors[0].Message
}

func TestTokensAreRotatedWithoutARestart(t *testing.T) {
	admins, secrets := file(t, "old\n"), file(t, jwtSecret)
	s := apptest.Serve(t, "--admin-token-file", admins, "--jwt-secret-file", secrets)
	rewrite := func(path, text string) { storetest.Equal(t, "replacing", os.Rename(file(t, text), path), nil) }
	await := func(token, want string) {
		t.Helper()
		apptest.Eventually(t, token+" gets "+want, func() bool {
			got := refusal(t, s, token)
			return strings.Contains(got, want) && (got == "") == (want == "")
		})
	}
	signedBefore := token(t, "--jwt-secret-file", secrets, "--role", "admin")

	rewrite(secrets, "newer-"+jwtSecret+"\n"+jwtSecret+"\n")
	rewrite(admins, "# since March\nnew\n\nold\n")
	signedAfter := token(t, "--jwt-secret-file", secrets, "--role", "admin")
	for _, token := range []string{"new", signedAfter, "old", signedBefore} {
		await(token, "")
	}

	// A file that is wrong keeps its own tokens, and holds back no other file.
	rewrite(admins, "")
	rewrite(secrets, "newer-"+jwtSecret)
	await(signedBefore, "unknown")
	await("old", "")
	apptest.Eventually(t, "the empty file is logged", func() bool { return strings.Contains(s.Logs(), "its old ones still hold") })
	rewrite(admins, "new")
	await("old", "unknown")

	process, err := os.FindProcess(s.Pid())
	storetest.Equal(t, "finding the server", err, nil)
	const unchanged = `"changed":false`
	storetest.Equal(t, "read again unasked", strings.Contains(s.Logs(), unchanged), false)
	storetest.Equal(t, "sending SIGHUP", process.Signal(syscall.SIGHUP), nil)
	apptest.Eventually(t, "the files are read again", func() bool { return strings.Contains(s.Logs(), unchanged) })
	storetest.Equal(t, "after SIGHUP", []string{refusal(t, s, "new"), refusal(t, s, signedAfter)}, []string{"", ""})
	storetest.Equal(t, "stopping", s.Stop(), nil)
	storetest.Equal(t, "a secret is in the log", strings.Contains(s.Logs(), jwtSecret), false)
}

func asPEM(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func publicPEM(key any) string {
	der, _ := x509.MarshalPKIXPublicKey(key)
	return asPEM("PUBLIC KEY", der)
}

func asJWKS(keys ...jose.JSONWebKey) string {
	text, _ := json.Marshal(jose.JSONWebKeySet{Keys: keys})
	return string(text)
}

func TestPublicKeysAsPEMAndJWKS(t *testing.T) {
	edPublic, ed, _ := ed25519.GenerateKey(nil)
	ec, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	large, _ := rsa.GenerateKey(rand.Reader, 2048)
	for _, text := range []string{
		publicPEM(edPublic) + publicPEM(&ec.PublicKey) + asPEM("RSA PUBLIC KEY", x509.MarshalPKCS1PublicKey(&large.PublicKey)),
		asJWKS(jose.JSONWebKey{Key: edPublic}, jose.JSONWebKey{Key: &ec.PublicKey, KeyID: "k"}, jose.JSONWebKey{Key: &large.PublicKey, Algorithm: "RS256"}),
	} {
		s := apptest.Serve(t, "--jwt-key-file", file(t, text))
		for method, key := range map[jwt.SigningMethod]any{jwt.SigningMethodEdDSA: ed, jwt.SigningMethodES256: ec, jwt.SigningMethodRS256: large, jwt.SigningMethodHS256: []byte(text)} {
			token, err := jwt.NewWithClaims(method, jwt.MapClaims{"role": "admin", "exp": time.Now().Add(time.Hour).Unix()}).SignedString(key)
			storetest.Equal(t, method.Alg()+" is accepted", []any{err, refusal(t, s, token) == ""}, []any{nil, method != jwt.SigningMethodHS256})
		}
	}

	small, _ := rsa.GenerateKey(rand.Reader, 1024)
	p224, _ := ecdsa.GenerateKey(elliptic.P224(), rand.Reader)
	jwk := func(members string) string { return `{"keys": [{` + members + `}]}` }
	private, _ := x509.MarshalPKCS8PrivateKey(ed)
	for text, want := range map[string]string{
		asPEM("PRIVATE KEY", private):                                       "private or secret key",
		asJWKS(jose.JSONWebKey{Key: ec}):                                    "private or secret key",
		asJWKS(jose.JSONWebKey{Key: []byte(jwtSecret)}):                     "private or secret key",
		asJWKS(jose.JSONWebKey{Key: ec.Public(), Use: "enc"}):               "no signing key",
		publicPEM(&small.PublicKey):                                         "1024 bits",
		publicPEM(edPublic) + publicPEM(&large.PublicKey)[:90]:              "only 1 of its 2",
		"ssh-ed25519 AAAA":                                                  "no signing key",
		`{"jwks_uri": "https://id.example/keys"}`:                           `"jwks_uri"`,
		jwk(`"kty": "RSA", "kid": "k1", "n": "A Q!", "e": "AQAB"`):          `key 1 ("k1"): its "n" is not base64url`,
		jwk(`"kty": "RSA", "n": "AQAB", "e": 65537`):                        `its "e" is not a string`,
		jwk(`"kty": "RSA", "e": "AQAB"`):                                    `missing n/e values; copy`,
		jwk(`"n": "AQAB", "e": "AQAB"`):                                     `no "kty"`,
		jwk(`"kty": "EC", "crv": "secp256k1", "x": "AA", "y": "AA"`):        `its "crv" is "secp256k1"`,
		asJWKS(jose.JSONWebKey{Key: ec.Public(), Algorithm: "ES384"}):       `its "alg" is "ES384", and the key is for ES256`,
		asJWKS(jose.JSONWebKey{Key: large.Public(), Algorithm: "RSA-OAEP"}): `its "alg" is "RSA-OAEP"`,
		publicPEM(&p224.PublicKey):                                          "P-256, P-384 or P-521",
		asPEM("PUBLIC KEY", private):                                        `block 1 ("PUBLIC KEY")`,
		`{"keys": [`:                                                        "not a JWKS",
	} {
		if _, err := readPublicKeys(file(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// signEd25519 writes a token by hand, since the library knows only one of the algorithm's two names.
func signEd25519(key ed25519.PrivateKey, algorithm, claims string) string {
	encode := base64.RawURLEncoding.EncodeToString
	text := encode([]byte(`{"alg": "`+algorithm+`"}`)) + "." + encode([]byte(`{"exp": 4102444800, `+claims+`}`))
	return text + "." + encode(ed25519.Sign(key, []byte(text)))
}

func TestKeysAsOtherToolsWriteThem(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	members := `"kty": "OKP", "crv": "Ed25519", "x": "` + base64.RawURLEncoding.EncodeToString(public) + `"`
	for name, text := range map[string]string{
		"WebCrypto's, in a set":          `{"keys": [{"key_ops": ["verify"], "ext": true, "alg": "Ed25519", ` + members + `}]}`,
		"a key alone":                    `{"alg": "EdDSA", ` + members + `}`,
		"padded, with an odd thumbprint": fmt.Sprintf(`{"kty": "OKP", "crv": "Ed25519", "x": %q, "x5t": "AB:CD", "kid": null}`, base64.StdEncoding.EncodeToString(public)),
		"among keys of other kinds":      `{"keys": [{"kty": "EC", "crv": "secp256k1"}, {"kty": "RSA", "alg": "RSA-OAEP"}, {"kty": "AKP"}, {` + members + `}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			s := apptest.Serve(t, "--jwt-key-file", file(t, text))
			for _, algorithm := range []string{"EdDSA", "Ed25519"} {
				storetest.Equal(t, algorithm, refusal(t, s, signEd25519(private, algorithm, `"role": "admin"`)), "")
			}
		})
	}
}

func TestAnIdentityProvidersTokens(t *testing.T) {
	public, private, _ := ed25519.GenerateKey(nil)
	flags := []string{"--jwt-secret", jwtSecret, "--jwt-audience", "account", "--jwt-issuer", "https://id.example", "--jwt-role-claim", "realm_access.roles"}
	s := apptest.Serve(t, append(flags, "--jwt-key-file", file(t, publicPEM(public)))...)
	const from, to, admin = `"iss": "https://id.example", `, `"aud": ["shop", "account"], `, `"realm_access": {"roles": ["offline_access", "viewer", "admin"]}`
	for claims, want := range map[string]string{
		from + to + admin:                     "",
		from + admin:                          `its aud is not "account"`,
		from + `"aud": "viewcount", ` + admin: `its aud is not "account"`,
		to + admin:                            `its iss is not "https://id.example"`,
		from + to + `"role": "admin"`:         "its realm_access.roles is not",
	} {
		if got := refusal(t, s, signEd25519(private, "EdDSA", claims)); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: got %q, want %q", claims, got, want)
		}
	}
	storetest.Equal(t, "the token command's, under the same flags", refusal(t, s, token(t, append(flags, "--role", "admin")...)), "")
}
