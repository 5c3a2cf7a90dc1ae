package cli

import (
	"errors"
	"fmt"
	"time"

	"viewcount/internal/transfer"
)

// remoteFlags name a running server.
type remoteFlags struct {
	URL   string     `default:"http://127.0.0.1:8080" help:"The address of a running server."`
	Admin adminFlags `embed:""`
}

func (f *remoteFlags) client(con *console) (*transfer.Client, error) {
	token, err := f.Admin.token()
	if err != nil {
		return nil, err
	}
	if token == "" {
		return nil, errors.New("this command needs the server's admin token: set --admin-token, --admin-token-file or VIEWCOUNT_ADMIN_TOKEN")
	}
	client, err := transfer.NewClient(f.URL, token)
	if err == nil {
		client.Warn = func(text string) { _, _ = fmt.Fprintln(con.err, "Warning:", text) }
	}
	return client, err
}

// loadZone returns nil for no name.
func loadZone(name string) (zone *time.Location, err error) {
	if name == "" {
		return nil, nil
	}
	if zone, err = time.LoadLocation(name); err != nil {
		return nil, fmt.Errorf("--time-zone takes an IANA name, such as UTC or Asia/Seoul: %w", err)
	}
	return zone, nil
}

func rows(n int) string {
	if n == 1 {
		return "1 row"
	}
	return fmt.Sprintf("%d rows", n)
}
