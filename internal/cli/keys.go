package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"time"

	"viewcount/views/access"
)

// jwtFlags are shared by a server and the token command, so that one accepts what the other signs.
type jwtFlags struct {
	JWTSecret     string `name:"jwt-secret" placeholder:"SECRET" help:"The secret of tokens signed with HS256: 32 bytes or more."`
	JWTSecretFile string `name:"jwt-secret-file" placeholder:"FILE" help:"A file of such secrets, one on each line."`
	Audience      string `name:"jwt-audience" placeholder:"AUD" help:"The aud that every signed token has. The default is viewcount, or none."`
	Issuer        string `name:"jwt-issuer" placeholder:"ISS" help:"The iss that every signed token has. The default is any."`
	RoleClaim     string `name:"jwt-role-claim" default:"role" placeholder:"PATH" help:"The claim that holds a role or a list of them, such as realm_access.roles."`
}

func (f jwtFlags) secrets() ([]string, error) {
	secrets, err := secrets("--jwt-secret", f.JWTSecret, f.JWTSecretFile)
	// Every viewer holds a signed token, against which a short secret could be guessed offline.
	if slices.ContainsFunc(secrets, func(s string) bool { return len(s) < 32 }) {
		return nil, errors.New("--jwt-secret must have 32 bytes or more; `openssl rand -hex 32` makes a good one")
	}
	return secrets, err
}

// keyFlags name what a server checks tokens against.
type keyFlags struct {
	Admin          adminFlags `embed:""`
	WriteToken     string     `placeholder:"TOKEN" help:"If set, every view needs this token, the admin's or a signed one. For sites that count from their backend."`
	WriteTokenFile string     `placeholder:"FILE" help:"A file of write tokens, one on each line."`
	JWT            jwtFlags   `embed:""`
	JWTKeyFile     string     `name:"jwt-key-file" placeholder:"FILE" help:"The public keys of signed tokens, as PEM or JWKS."`
}

// read returns the keys. With old ones, it reads only what can have changed, and a file that is wrong
// keeps its old keys without holding back the other files.
func (f keyFlags) read(old *access.Keys) (keys access.Keys, err error) {
	if old != nil {
		keys = *old
	}
	keys.Issuer = access.Issuer{Audience: f.JWT.Audience, Name: f.JWT.Issuer, RoleClaim: f.JWT.RoleClaim}
	again := old != nil
	err = errors.Join(
		reread(&keys.Admin, again, f.Admin.AdminTokenFile, f.Admin.tokens),
		reread(&keys.Writer, again, f.WriteTokenFile, func() ([]string, error) { return tokens("--write-token", f.WriteToken, f.WriteTokenFile) }),
		reread(&keys.Secrets, again, f.JWT.JWTSecretFile, f.JWT.secrets),
		reread(&keys.Public, again, f.JWTKeyFile, func() ([]access.PublicKey, error) { return readPublicKeys(f.JWTKeyFile) }),
	)
	return keys, err
}

func reread[T any](into *[]T, again bool, file string, read func() ([]T, error)) error {
	if info, err := os.Stat(file); again && err == nil && !info.Mode().IsRegular() {
		return nil // a pipe can be read only once
	}
	values, err := read()
	if err == nil {
		*into = values
	}
	return err
}

// watch keeps the keyring up with the files until ctx ends. Polling follows a file however it is replaced,
// by a swapped symbolic link too.
func (f keyFlags) watch(ctx context.Context, keyring *access.Keyring, hangUps <-chan os.Signal, log *slog.Logger) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	keys, lastProblem := keyring.Keys(), ""
	warnOfShortTokens(keys, log)
	for {
		asked := false
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		case <-hangUps:
			asked = true
		}
		fresh, err := f.read(&keys)
		changed := !reflect.DeepEqual(fresh, keys)
		if keys = fresh; changed {
			keyring.Rotate(keys)
			warnOfShortTokens(keys, log)
		}
		if changed || asked {
			log.Info("read the tokens and keys again", "changed", changed,
				"admin", len(keys.Admin), "write", len(keys.Writer), "secrets", len(keys.Secrets), "public", len(keys.Public))
		}
		if problem := fmt.Sprint(err); err != nil && (asked || problem != lastProblem) {
			log.Error("a file of tokens or keys cannot be used, so its old ones still hold", "cause", err)
		}
		lastProblem = fmt.Sprint(err)
	}
}

// warnOfShortTokens catches a one-word heading in a file. It cannot be refused: it may be a weak token
// that is being replaced.
func warnOfShortTokens(keys access.Keys, log *slog.Logger) {
	for flag, tokens := range map[string][]string{"--admin-token-file": keys.Admin, "--write-token-file": keys.Writer} {
		if i := slices.IndexFunc(tokens, func(token string) bool { return len(token) < 16 }); i >= 0 && len(tokens) > 1 {
			log.Warn("a token of under 16 characters is accepted; if it is a heading, start its line with #", "file", flag, "position", i+1)
		}
	}
}
