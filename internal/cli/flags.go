package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// secret returns a setting that is given as a value or in a file. A file may have a byte-order mark,
// and space round its one line, as editors leave them.
func secret(flag, value, file string) (string, error) {
	if file == "" {
		return value, nil
	}
	if value != "" {
		return "", fmt.Errorf("%s and %[1]s-file are both set, by flag or by variable; keep one", flag)
	}
	text, err := os.ReadFile(file)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	if err != nil {
		return "", fmt.Errorf("%s-file: %w", flag, err)
	}
	if value = strings.TrimSpace(string(text)); value == "" || strings.ContainsAny(value, "\r\n") {
		return "", fmt.Errorf("%s-file: %s must hold the secret alone, on one line", flag, file)
	}
	return value, nil
}

// token is a secret that has to travel in a header.
func token(flag, value, file string) (string, error) {
	value, err := secret(flag, value, file)
	if strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s holds a space or a character outside ASCII, which clients cannot send in a header; `openssl rand -hex 32` makes a good token", flag)
	}
	return value, err
}

type adminFlags struct {
	AdminToken     string `placeholder:"TOKEN" help:"The token that allows decrements, backfills, import and export."`
	AdminTokenFile string `placeholder:"FILE" help:"A file that holds the admin token."`
}

func (f adminFlags) token() (string, error) {
	return token("--admin-token", f.AdminToken, f.AdminTokenFile)
}

type logFlags struct {
	LogLevel  slog.Level `default:"info" placeholder:"info" help:"debug, info, warn or error."`
	LogFormat string     `default:"text" enum:"text,json" help:"text or json."`
}

func (f logFlags) logger(w io.Writer) *slog.Logger {
	opts := &slog.HandlerOptions{Level: f.LogLevel}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(w, opts))
	}
	return slog.New(slog.NewTextHandler(w, opts))
}

// entries drops the spaces and the empty entries that a typed list tends to have.
func entries(list []string) (kept []string) {
	for _, entry := range list {
		if entry = strings.TrimSpace(entry); entry != "" {
			kept = append(kept, entry)
		}
	}
	return kept
}
