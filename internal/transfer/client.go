// Package transfer moves counts between CSV files and a running server.
package transfer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"viewcount/views"
)

const (
	// parallel is how many requests an import keeps in flight: few, to leave room for live views.
	parallel    = 4
	callTimeout = time.Minute
)

// A Client calls one server's admin routes.
type Client struct {
	// Patience is how long a step of an import is sent again before the import gives up.
	Patience time.Duration
	// Warn is told of what does not stop a command.
	Warn func(string)

	base  *url.URL
	token string
	http  *http.Client
	waits sync.Once
}

// NewClient returns a client of the server at address.
func NewClient(address, token string) (*Client, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("--url must be the address of a server, such as http://127.0.0.1:8080")
	}
	return &Client{Warn: func(string) {}, base: base, token: token, http: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: parallel, IdleConnTimeout: callTimeout},
		// Following a redirect would turn a POST into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// send returns the response if it is a 200, and otherwise its error.
func (c *Client) send(ctx context.Context, method, path string, query url.Values, body []byte) (*http.Response, error) {
	target := c.base.JoinPath(path)
	target.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("building the request: %w", err)
	}
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, views.Errorf(views.OutcomeUnknown, "no answer from the server; check --url and that it is running: %v", err)
	}
	if resp.StatusCode == http.StatusOK {
		return resp, nil
	}
	defer func() { _ = resp.Body.Close() }()
	return nil, c.refusal(resp)
}

// refusals are the errors of a reply, as GraphQL writes them.
type refusals struct {
	Errors []struct {
		Message    string
		Extensions struct{ Code views.Code }
	}
}

func (r refusals) first() error {
	return &views.Error{Code: r.Errors[0].Extensions.Code, Message: r.Errors[0].Message}
}

func (c *Client) refusal(resp *http.Response) error {
	var body refusals
	switch {
	case json.NewDecoder(resp.Body).Decode(&body) == nil && len(body.Errors) > 0:
		return body.first()
	case resp.StatusCode >= 500 || resp.StatusCode == http.StatusTooManyRequests:
		return views.Errorf(views.OutcomeUnknown, "%s answered %s", c.base.Redacted(), resp.Status)
	case resp.Header.Get("Location") != "":
		return fmt.Errorf("%s redirects to %q; give the final address as --url", c.base.Redacted(), resp.Header.Get("Location"))
	}
	return c.stranger(resp.Status)
}

func (c *Client) stranger(answer string) error {
	return fmt.Errorf("%s answered %s; --url must be the root of a viewcount server, without /graphql", c.base.Redacted(), answer)
}

// call takes one step of an import, once.
func (c *Client) call(ctx context.Context, step string, question, answer any) error {
	return c.post(ctx, "import", step, question, answer)
}

// askFeed takes a step of the feed until it has an answer.
func (c *Client) askFeed(ctx context.Context, step string, question, answer any) error {
	return c.retry(ctx, func() error { return c.post(ctx, "export", step, question, answer) })
}

func (c *Client) post(ctx context.Context, path, step string, question, answer any) error {
	body, err := json.Marshal(question)
	if err != nil {
		return fmt.Errorf("encoding the request: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	resp, err := c.send(ctx, http.MethodPost, path, url.Values{"step": {step}}, body)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	err = json.NewDecoder(resp.Body).Decode(answer)
	if _, ok := errors.AsType[*json.SyntaxError](err); ok {
		return c.stranger("with something other than JSON")
	}
	if err != nil {
		return views.Errorf(views.OutcomeUnknown, "the server's answer broke off: %v", err)
	}
	return nil
}

// ask takes a step until it has an answer.
func (c *Client) ask(ctx context.Context, step string, question, answer any) error {
	return c.retry(ctx, func() error { return c.call(ctx, step, question, answer) })
}

// retry runs try, which must be safe to repeat, until it passes, is refused or outlasts the patience.
func (c *Client) retry(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(c.Patience)
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := try()
		if code := views.CodeOf(err); code != views.Unavailable && code != views.OutcomeUnknown {
			return err
		}
		if pause > time.Second { // or a wrong address would look like a hang
			c.waits.Do(func() { c.Warn(fmt.Sprintf("trying again for up to %s (--retry-for): %v", c.Patience, err)) })
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(pause, time.Until(deadline))):
		}
		if !time.Now().Before(deadline) {
			return fmt.Errorf("gave up after %s: %w", c.Patience, err)
		}
	}
}

// BackupWarning is the header of a backup that says what it lacks.
const BackupWarning = "Viewcount-Warning"

// Backup returns the archive of the server's embedded store, as it arrives.
func (c *Client) Backup(ctx context.Context) (io.ReadCloser, error) {
	resp, err := c.send(ctx, http.MethodGet, "backup", nil, nil)
	if err != nil {
		return nil, err
	}
	if resp.Header.Get("Content-Type") != "application/gzip" {
		_ = resp.Body.Close()
		return nil, c.stranger("with something other than a backup")
	}
	if warning := resp.Header.Get(BackupWarning); warning != "" {
		c.Warn(warning)
	}
	return resp.Body, nil
}
