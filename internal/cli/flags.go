package cli

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText drops the byte-order mark that an editor may leave.
func readText(file string) (string, error) {
	text, err := os.ReadFile(file)
	if err == nil {
		text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	}
	return string(text), err
}

// lines returns a setting that is given as a value, or as a file's lines without the space round them.
func lines(flag, value, file string) ([]string, error) {
	switch {
	case file == "" && value == "":
		return nil, nil
	case file == "":
		return []string{value}, nil
	case value != "":
		return nil, fmt.Errorf("%s and %[1]s-file are both set, by flag or by variable; keep one", flag)
	}
	text, err := readText(file)
	if err != nil {
		return nil, fmt.Errorf("%s-file: %w", flag, err)
	}
	values := entries(strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }))
	if len(values) == 0 {
		return nil, fmt.Errorf("%s-file: %s must hold the secret alone, on a line of its own, and is empty", flag, file)
	}
	return values, nil
}

// secret returns a setting that has one value.
func secret(flag, value, file string) (string, error) {
	values, err := lines(flag, value, file)
	if len(values) > 1 {
		return "", fmt.Errorf("%s-file: %s must hold the secret alone, on one line", flag, file)
	}
	return cmp.Or(values...), err
}

// secrets returns a setting whose file may hold several values, and comments among them. A title or a note
// that is not marked as a comment would become a secret that anyone could guess, so a space is refused.
func secrets(flag, value, file string) ([]string, error) {
	values, err := lines(flag, value, file)
	spaced := func(line string) bool { return strings.ContainsAny(line, " \t") }
	switch {
	case err != nil || file == "":
		return values, err
	case len(values) == 1 && (!spaced(values[0]) || values[0][0] != '#'): // a lone secret may start with #, or be a phrase
		return values, nil
	}
	values = slices.DeleteFunc(values, func(line string) bool { return line[0] == '#' })
	if len(values) == 0 || slices.ContainsFunc(values, spaced) {
		return nil, fmt.Errorf("%s-file: %s must hold each secret alone on a line, with no space in it; start any other line with #", flag, file)
	}
	return values, nil
}

// tokens are secrets that have to travel in a header.
func tokens(flag, value, file string) ([]string, error) {
	values, err := secrets(flag, value, file)
	if strings.ContainsFunc(strings.Join(values, ""), func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, fmt.Errorf("%s holds a space or a character outside ASCII, which clients cannot send in a header; `openssl rand -hex 32` makes a good token", flag)
	}
	return values, err
}

type adminFlags struct {
	AdminToken     string `placeholder:"TOKEN" help:"The token that allows corrections, backfills, import, export and backup."`
	AdminTokenFile string `placeholder:"FILE" help:"A file of admin tokens, one on each line. A server accepts them all, and a command sends the first."`
}

func (f adminFlags) tokens() ([]string, error) {
	return tokens("--admin-token", f.AdminToken, f.AdminTokenFile)
}

func (f adminFlags) token() (string, error) {
	values, err := f.tokens()
	return cmp.Or(values...), err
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
