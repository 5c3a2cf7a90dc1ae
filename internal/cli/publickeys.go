package cli

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"viewcount/views/access"
)

// readPublicKeys reads --jwt-key-file, if it is set.
func readPublicKeys(file string) (keys []access.PublicKey, err error) {
	if file == "" {
		return nil, nil
	}
	text, err := readText(file)
	if err != nil {
		return nil, fmt.Errorf("--jwt-key-file: %w", err)
	}
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		keys, err = parseJWKS(text)
	} else {
		keys, err = parsePEM(text)
	}
	if len(keys) == 0 {
		err = cmp.Or(err, errNoKey)
	}
	if err != nil {
		return nil, fmt.Errorf("--jwt-key-file: %s: %w", file, err)
	}
	return keys, nil
}

var (
	errNoKey      = errors.New(`it holds no signing key; give PEM, starting with -----BEGIN PUBLIC KEY-----, or a JWKS, as {"keys": [...]}`)
	errPrivateKey = errors.New("it holds a private or secret key; give the public half alone, as from `openssl pkey -pubout`, or a secret in --jwt-secret")
	errForeignKey = errors.New("which verifies no token here")
)

// parseJWKS reads a set, or one key alone. It passes over the keys that an issuer lists for other purposes.
func parseJWKS(text string) (keys []access.PublicKey, err error) {
	var set struct {
		Keys []map[string]any
		Kty  any
		URI  string `json:"jwks_uri"`
	}
	switch err := json.Unmarshal([]byte(text), &set); {
	case err != nil:
		return nil, fmt.Errorf(`it is not a JWKS, which is JSON of the form {"keys": [{...}]}: %w`, err)
	case set.Keys == nil && set.URI != "":
		return nil, fmt.Errorf(`it only describes an issuer; save the file that its "jwks_uri" names, %s`, set.URI)
	case set.Keys == nil && set.Kty != nil:
		return parseJWKS(`{"keys": [` + text + `]}`)
	}
	passed := errNoKey
	for i, members := range set.Keys {
		key, err := parseJWK(members)
		if err == nil {
			keys = append(keys, key)
			continue
		}
		name := fmt.Sprint("key ", i+1)
		if id, ok := members["kid"].(string); ok {
			name += fmt.Sprintf(" (%q)", id)
		}
		if err = fmt.Errorf("%s: %w", name, err); !errors.Is(err, errForeignKey) {
			return nil, err
		}
		passed = errors.Join(passed, err)
	}
	if len(keys) == 0 {
		return nil, passed
	}
	return keys, nil
}

// jwkMembers are all that is read of a key, so a flaw in a certificate or a thumbprint beside them does no harm.
// Those with a pattern tell a signing key from a foreign one, and the others are numbers in base64.
var jwkMembers = []struct {
	name string
	ours *regexp.Regexp
}{
	{"kid", regexp.MustCompile(``)}, {"kty", regexp.MustCompile(`^(RSA|EC|OKP)$`)},
	{"crv", regexp.MustCompile(`^(P-(256|384|521)|Ed25519)$`)}, {"alg", regexp.MustCompile(`^([RPEH]S\d+|EdDSA|Ed25519)$`)},
	{name: "n"}, {name: "e"}, {name: "x"}, {name: "y"},
}

func parseJWK(members map[string]any) (key access.PublicKey, err error) {
	const cure = "copy the key again from its issuer"
	if members["use"] == "enc" {
		return key, fmt.Errorf(`its "use" is "enc", %w`, errForeignKey)
	}
	if members["d"] != nil || members["k"] != nil {
		return key, errPrivateKey
	}
	kept := map[string]string{}
	for _, m := range jwkMembers {
		switch text, isText := members[m.name].(string); {
		case !isText && members[m.name] != nil:
			return key, fmt.Errorf("its %q is not a string; %s", m.name, cure)
		case text == "":
		case m.ours == nil: // some tools pad it, or use the standard alphabet
			kept[m.name] = strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(text)
			if _, err := base64.RawURLEncoding.DecodeString(kept[m.name]); err != nil {
				return key, fmt.Errorf("its %q is not base64url; %s", m.name, cure)
			}
		case m.ours.MatchString(text):
			kept[m.name] = text
		default:
			return key, fmt.Errorf("its %q is %q, %w", m.name, text, errForeignKey)
		}
	}
	if kept["kty"] == "" || kept["kty"] != "RSA" && kept["crv"] == "" {
		return key, errors.New(`it has no "kty", or no "crv" for a curve; ` + cure)
	}
	var parsed jose.JSONWebKey
	text, _ := json.Marshal(kept) // of strings
	if err := parsed.UnmarshalJSON(text); err != nil {
		return key, fmt.Errorf("%w; %s", err, cure)
	}
	key = access.PublicKey{Key: parsed.Key, ID: parsed.KeyID, Algorithm: parsed.Algorithm}
	return key, key.Check()
}

func parsePEM(text string) (keys []access.PublicKey, err error) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		var key access.PublicKey
		switch {
		case strings.Contains(block.Type, "PRIVATE"):
			return nil, errPrivateKey
		case block.Type == "RSA PUBLIC KEY":
			key.Key, err = x509.ParsePKCS1PublicKey(block.Bytes)
		case block.Type == "CERTIFICATE":
			var certificate *x509.Certificate
			if certificate, err = x509.ParseCertificate(block.Bytes); err == nil {
				key.Key = certificate.PublicKey
			}
		default:
			key.Key, err = x509.ParsePKIXPublicKey(block.Bytes)
		}
		if err != nil {
			err = fmt.Errorf("it is no public key or certificate of that kind (%.80s); write it again with `openssl pkey -pubout`", err.Error())
		} else {
			err = key.Check()
		}
		if err != nil {
			return nil, fmt.Errorf("block %d (%q): %w", len(keys)+1, block.Type, err)
		}
		keys = append(keys, key)
	}
	// The decoder passes over a block that it cannot read.
	if begun := strings.Count(text, "-----BEGIN"); begun != len(keys) {
		return nil, fmt.Errorf("only %d of its %d PEM blocks can be read; one is cut short, indented or has lost its line breaks", len(keys), begun)
	}
	return keys, nil
}
