package cli

import (
	"errors"
	"fmt"

	"viewcount/internal/transfer"
)

// remoteFlags name a running server.
type remoteFlags struct {
	URL   string     `default:"http://127.0.0.1:8080" help:"The address of a running server."`
	Admin adminFlags `embed:""`
}

func (f *remoteFlags) client() (*transfer.Client, error) {
	token, err := f.Admin.token()
	if err != nil {
		return nil, err
	}
	if token == "" {
		return nil, errors.New("this command needs the server's admin token: set --admin-token, --admin-token-file or VIEWCOUNT_ADMIN_TOKEN")
	}
	return transfer.NewClient(f.URL, token)
}

func rows(n int) string {
	if n == 1 {
		return "1 row"
	}
	return fmt.Sprintf("%d rows", n)
}
