package access

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"
)

// A PublicKey verifies signed tokens.
type PublicKey struct {
	Key crypto.PublicKey
	// ID and Algorithm, where a JWKS gives them, are the only `kid` and `alg` that the key is for.
	ID, Algorithm string
}

// Check refuses a key that is weak, or that no token could match.
func (p PublicKey) Check() error {
	switch key, isRSA := p.Key.(*rsa.PublicKey); {
	case isRSA && key.N.BitLen() < 2048:
		return fmt.Errorf("it has %d bits; make an RSA key of 2048 or more", key.N.BitLen())
	case p.algorithms() == nil:
		return errors.New("it cannot verify a JWT; use RSA, Ed25519, or ECDSA on P-256, P-384 or P-521")
	case p.Algorithm != "" && !p.verifies(p.Algorithm):
		return fmt.Errorf(`its "alg" is %q, and the key is for %s; correct that member or remove it`, p.Algorithm, strings.Join(p.algorithms(), ", "))
	default:
		return nil
	}
}

// algorithms are those that fit the key's type.
func (p PublicKey) algorithms() []string {
	switch key := p.Key.(type) {
	case *rsa.PublicKey:
		return []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512"}
	case *ecdsa.PublicKey:
		return map[string][]string{"P-256": {"ES256"}, "P-384": {"ES384"}, "P-521": {"ES512"}}[key.Params().Name]
	case ed25519.PublicKey:
		return edwards
	default:
		return nil
	}
}

func (p PublicKey) verifies(algorithm string) bool {
	return slices.Contains(p.algorithms(), algorithm) &&
		(p.Algorithm == "" || p.Algorithm == algorithm || slices.Contains(edwards, algorithm) && slices.Contains(edwards, p.Algorithm))
}

// edwards are two names for one algorithm. The library lacks the second, from RFC 9864, which WebCrypto writes.
var edwards = []string{"EdDSA", "Ed25519"}

func init() {
	jwt.RegisterSigningMethod("Ed25519", func() jwt.SigningMethod { return jwt.SigningMethodEdDSA })
}

// keysFor never offers a public key as a secret, and offers nothing for the algorithm "none".
func (s *keySet) keysFor(token *jwt.Token) (any, error) {
	var keys jwt.VerificationKeySet
	algorithm := token.Method.Alg()
	for _, secret := range s.Secrets {
		if algorithm == "HS256" {
			keys.Keys = append(keys.Keys, []byte(secret))
		}
	}
	id, _ := token.Header["kid"].(string)
	for _, p := range s.Public {
		if (p.ID == "" || id == "" || p.ID == id) && p.verifies(algorithm) {
			keys.Keys = append(keys.Keys, p.Key)
		}
	}
	return keys, nil
}
