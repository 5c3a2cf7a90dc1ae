// Package cli is the viewcount command: its settings, and the wiring and shutdown of a server.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"
)

// version is set by the linker in a release build.
var version string

type commands struct {
	Serve     serveCmd     `cmd:"" default:"withargs" help:"Run the server. This is the default command."`
	Demo      demoCmd      `cmd:"" help:"Run the server on a temporary store, with two months of generated traffic."`
	Migrate   migrateCmd   `cmd:"" help:"Create the keyspace and tables in Cassandra."`
	Upgrade   upgradeCmd   `cmd:"" help:"Move a store to the newest format."`
	Move      moveCmd      `cmd:"" help:"Take all of a running server's store to another: embedded, another cluster, or more shards."`
	Reshard   reshardCmd   `cmd:"" help:"Move a site on Cassandra to a store with other shards."`
	Check     checkCmd     `cmd:"" help:"Say whether a store is set up to keep counts exact, and its totals are right."`
	Import    importCmd    `cmd:"" help:"Add counts from a CSV file, through a running server."`
	Export    exportCmd    `cmd:"" help:"Write a running server's counts as CSV."`
	Describe  describeCmd  `cmd:"" help:"Load names, groups and positions from a CSV file, through a running server."`
	Statement statementCmd `cmd:"" help:"Write a closed statement as CSV, through a running server."`
	Backup    backupCmd    `cmd:"" help:"Copy a running server's embedded store."`
	Token     tokenCmd     `cmd:"" help:"Print a signed token."`

	Version kong.VersionFlag `env:"-" help:"Print the version."`
}

// A console is the standard streams.
type console struct {
	in       io.Reader
	out, err io.Writer
}

const description = `viewcount counts views of episodes, inside contents, inside services, over GraphQL.

Examples:

	viewcount                  serve on 127.0.0.1:8080, with counts in ./data
	viewcount demo             look around, with generated traffic
	viewcount serve --help     list the server's settings`

// Main runs a command and returns the exit status: 2 for a command line that cannot be read.
func Main(args []string) int {
	con := &console{os.Stdin, os.Stdout, os.Stderr}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the program at once

	command, err := newParser().Parse(args)
	if err != nil {
		_, _ = fmt.Fprintf(con.err, "viewcount: %v\nRun `viewcount --help`, or `viewcount COMMAND --help`, for the settings.\n", err)
		return 2
	}
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(con); err != nil {
		_, _ = fmt.Fprintf(con.err, "viewcount: %v\n", err)
		return 1
	}
	return 0
}

func newParser() *kong.Kong {
	return kong.Must(&commands{},
		kong.Name("viewcount"), kong.Description(description), kong.DefaultEnvars("VIEWCOUNT"),
		kong.Vars{"version": "viewcount " + buildVersion()}, kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
