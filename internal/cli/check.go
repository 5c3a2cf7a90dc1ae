package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"viewcount/cassandra"
	"viewcount/cassandra/admin"
	"viewcount/embedded"
	"viewcount/views/check"
)

type checkCmd struct {
	DataDir string `default:"./data" help:"The embedded store's folder, which no server may have open."`
	Repair  bool   `help:"Mend each running total that differs from the sum of its episodes, and each count that a correction left below its history."`
	storeFlags
}

func (*checkCmd) Help() string {
	return `It exits with 1 if anything fails, or could not be looked at.

Examples:

	viewcount check --cassandra-hosts db1,db2
	viewcount check --cassandra-hosts db1,db2 --repair
	viewcount check --data-dir /backups/monday`
}

func (c *checkCmd) Run(ctx context.Context, con *console) error {
	cfg, err := c.config(con, nil)
	if err != nil {
		return err
	}
	list, bar := &checklist{out: con.out}, newProgress(con.err)
	opts := check.Options{Repair: c.Repair, Progress: bar.show, Now: time.Now, Log: cfg.Log}
	if len(cfg.Hosts) == 0 {
		err = c.checkEmbedded(ctx, opts, bar, list)
	} else {
		err = c.checkCassandra(ctx, cfg, opts, bar, list)
	}
	if err != nil {
		return err
	}
	return list.conclude()
}

func (c *checkCmd) checkCassandra(ctx context.Context, cfg cassandra.Config, opts check.Options, bar *progress, list *checklist) error {
	findings, err := admin.CheckCluster(ctx, cfg)
	for _, f := range findings {
		list.add(f.Subject, f.Verdict, "%s", f.Text)
	}
	if err != nil {
		return err
	}
	report, err := cassandra.Check(ctx, cfg, opts)
	bar.clear()
	c.listCounts(report, err, list)
	return nil
}

func (c *checkCmd) listCounts(report check.Report, err error, list *checklist) {
	const subject = "running totals"
	// A repair that was asked for, and could not be tried, must not pass.
	if errors.Is(err, cassandra.ErrNoTotals) || errors.Is(err, admin.ErrNotMigrated) && !c.Repair || errors.Is(err, embedded.ErrFormat1) {
		list.add(subject, admin.Note, "none to compare: %v", err)
		return
	}
	sound := true
	for _, d := range report.Drifts {
		name, gap := fmt.Sprintf("service %q", d.Service), fmt.Sprintf("%d below its sum", d.Missing)
		if d.Content != "" {
			name = fmt.Sprintf("content %q of %s", d.Content, name)
		}
		if d.Missing < 0 {
			gap = fmt.Sprintf("%d above its sum", -d.Missing)
		}
		if d.Episode != "" {
			name, gap = fmt.Sprintf("episode %q of %s", d.Episode, name), fmt.Sprintf("%d below its history", d.Missing)
		}
		switch sound = sound && d.Unexplained; {
		case d.Unexplained:
			list.add(subject, admin.Note, "%s is %s, as after an import of negative rows without dates; no clearing or move can have caused it, so it is left", name, gap)
		case c.Repair:
			list.add(subject, admin.OK, "%s was %s, and is mended", name, gap)
		default:
			list.add(subject, admin.Fail, "%s is %s; mend it with --repair", name, gap)
		}
	}
	if report.Busy > 0 {
		list.add(subject, admin.Note, "%d contents had open writes or never stood still, and could not be read exactly; run this again", report.Busy)
	}
	if err != nil {
		list.add(subject, admin.Unknown, "%v", err)
	} else if sound {
		list.add(subject, admin.OK, "all %d contents equal the sums of their episodes, and no correction left a count below its history", report.Contents-report.Busy)
	}
}

func (c *checkCmd) checkEmbedded(ctx context.Context, opts check.Options, bar *progress, list *checklist) error {
	subject := "store " + c.DataDir
	records, err := embedded.Verify(ctx, c.DataDir, opts.Log)
	if errors.Is(err, embedded.ErrDamaged) {
		list.add(subject, admin.Fail, "%v", err)
		return nil
	}
	if err != nil {
		return err
	}
	list.add(subject, admin.OK, "all %d records can be read", records)

	if err := embedded.CheckRoom(c.DataDir); err != nil {
		list.add(subject, admin.Fail, "it would refuse writes (%v)", errors.Unwrap(err))
	} else {
		list.add(subject, admin.OK, "its disk has room for writes")
	}
	report, err := embedded.Check(ctx, c.DataDir, opts)
	bar.clear()
	c.listCounts(report, err, list)
	return nil
}

// A checklist prints findings under their subjects, as they are made.
type checklist struct {
	out           io.Writer
	subject       string
	count, failed int
}

func (l *checklist) add(subject string, verdict admin.Verdict, format string, args ...any) {
	if subject != l.subject {
		l.subject = subject
		_, _ = fmt.Fprintln(l.out, subject)
	}
	_, _ = fmt.Fprintf(l.out, "  %-8s%s\n", verdict, fmt.Sprintf(format, args...))
	l.count++
	if !verdict.Passes() {
		l.failed++
	}
}

func (l *checklist) conclude() error {
	if l.failed > 0 {
		return fmt.Errorf("%d of %d checks did not pass", l.failed, l.count)
	}
	_, err := fmt.Fprintf(l.out, "All %d checks pass.\n", l.count)
	return err
}
