// Package apptest builds the viewcount program and runs it as a user would: as a process.
// Each helper that takes a test has a form that returns an error instead, for tools.
package apptest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// A Program is the path of a built viewcount.
type Program string

// Command returns a command that takes no VIEWCOUNT_ setting from this process's environment. It accepts
// drift, since most test nodes have Cassandra's defaults. A release ignores that variable, and a flag overrules it.
func (p Program) Command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, string(p), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "VIEWCOUNT_") })
	cmd.Env = append(cmd.Env, "VIEWCOUNT_CASSANDRA_ACCEPT_DRIFT=true")
	return cmd
}

// A Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs a command to its end. An exit code other than 0 is not an error.
func (p Program) Run(ctx context.Context, args ...string) (Result, error) {
	var stdout, stderr strings.Builder
	cmd := p.Command(ctx, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		err = ctx.Err()
	}
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}, err
}

// Migrate runs migrate with the flags of a Cassandra store. It is patient whatever their timeout, since
// a node makes all its clients' schema changes one at a time.
func (p Program) Migrate(ctx context.Context, flags ...string) error {
	result, err := p.Run(ctx, slices.Concat([]string{"migrate"}, flags, []string{"--cassandra-timeout", "2m"})...)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("migrate exited with %d: %s", result.Code, result.Stderr)
	}
	return err
}
