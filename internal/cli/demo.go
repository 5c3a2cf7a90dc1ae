package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"viewcount/internal/demo"
	"viewcount/views/core"
)

const demoWelcome = `The dashboard, as an admin, who can read the corrections, and clear the spike in "` + demo.Attacked + `":
%s/dashboard#token=%s

As the creator of "` + demo.Studio + `" and three more titles, who sees no others:
%[1]s/dashboard#token=%[3]s

The playground is at %[1]s/. History is private, so put this under its Headers:
{"Authorization": "Bearer %[2]s"}

The generated counts are deleted when you stop it with Ctrl-C.
`

type demoCmd struct {
	Listen      string   `default:"127.0.0.1:8080" help:"The address to serve on."`
	CORSOrigins []string `name:"cors-origins" placeholder:"ORIGIN" help:"The sites whose pages may call the demo, such as http://localhost:3000."`
	Log         logFlags `embed:""`
}

// Run takes no store setting, so that generated traffic can never reach a site's counts.
func (c *demoCmd) Run(ctx context.Context, con *console) (err error) {
	dir, err := os.MkdirTemp("", "viewcount-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	var server serveCmd
	if err := kong.ApplyDefaults(&server); err != nil {
		return err
	}
	server.Listen, server.DataDir, server.CORSOrigins, server.PrivateHistory = c.Listen, dir, c.CORSOrigins, true
	server.UniqueViewers, server.Keys.JWT.JWTSecret = demo.Zone, rand.Text()+rand.Text()
	server.Tags = tagFlags{Tag: demo.Tags(), TrustedTag: []string{demo.TrustedTag}}
	var admin, creator strings.Builder
	for out, token := range map[*strings.Builder]tokenCmd{
		&admin:   {Role: "admin", Sub: "you"},
		&creator: {Role: "analyst", Sub: "creator", Services: []string{demo.Service}, Groups: []string{demo.Creator}},
	} {
		token.Exp, token.JWT = "720h", server.Keys.JWT
		if err := token.Run(&console{out: out, err: con.err}); err != nil {
			return err
		}
	}
	return server.serve(ctx, c.Log.logger(con.err), func(ctx context.Context, domain *core.Core, url string) (func(), error) {
		if err := demo.Seed(ctx, domain, time.Now()); err != nil {
			return nil, err
		}
		_, _ = fmt.Fprintf(con.out, demoWelcome, url, strings.TrimSpace(admin.String()), strings.TrimSpace(creator.String()))
		return func() { demo.Flow(ctx, domain) }, nil
	})
}
