package transfer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/url"
)

const (
	// StatementType is the media type of a statement.
	StatementType = "text/csv; charset=utf-8"
	// StatementDigest is the header that has a statement's digest, if all of its lines follow.
	StatementDigest = "Viewcount-Digest"
)

// Statement writes a statement's CSV, or the lines of one group unless that is nil. If that is the whole
// statement, it checks the digest and returns it.
func (c *Client) Statement(ctx context.Context, out io.Writer, service, name string, group *string) (digest string, err error) {
	query := url.Values{"service": {service}, "name": {name}}
	if group != nil {
		query.Set("group", *group)
	}
	resp, err := c.send(ctx, http.MethodGet, "statement", query, nil)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.Header.Get("Content-Type") != StatementType {
		return "", c.stranger("with something other than a statement")
	}
	sum, digest := sha256.New(), resp.Header.Get(StatementDigest)
	_, err = io.Copy(io.MultiWriter(out, sum), resp.Body)
	if got := hex.EncodeToString(sum.Sum(nil)); err == nil && digest != "" && got != digest {
		err = fmt.Errorf("its SHA-256 is %s, and it was closed with %s", got, digest)
	}
	if err != nil {
		_, _ = io.WriteString(out, "\nTHIS STATEMENT IS NOT WHOLE\n")
		return "", fmt.Errorf("the statement did not arrive whole, so discard the output: %w", err)
	}
	return digest, nil
}
