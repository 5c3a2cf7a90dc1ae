package transfer

import (
	"context"
	"io"
	"net/http"
)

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
